package feed

import (
	"cmp"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// finder looks up objects in a file, and keeps the last block that it read.
type finder struct {
	file   *pbf.File
	block  osm.Block
	loaded pbf.Extent
}

// find returns an object's block and its place there, or nil if the file lacks it.
func (f *finder) find(kind osm.Kind, id int64) (*osm.Block, int, error) {
	extents := f.file.Layout()[kind]
	n, _ := slices.BinarySearchFunc(extents, id, func(e pbf.Extent, id int64) int { return cmp.Compare(e.Last, id) })
	if n == len(extents) || extents[n].First > id {
		return nil, 0, nil
	}
	if extents[n] != f.loaded || kind != f.block.Kind {
		if err := f.file.Read(kind, extents[n].Frame, pbf.Whole, &f.block); err != nil {
			return nil, 0, err
		}
		f.loaded = extents[n]
	}
	if i, found := slices.BinarySearch(f.block.IDs, id); found {
		return &f.block, i, nil
	}
	return nil, 0, nil
}
