package change

import (
	"cmp"
	"context"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// decodedBytes bounds the blocks that a State keeps, since a comparison asks for each several times.
const decodedBytes = 32 << 20

// File is a PBF file whose layout is known.
type File struct {
	*pbf.File
	Checksums [3][]uint32 // of each block of the layout
}

// State is the objects of a file, or of an earlier state of it. It is for one goroutine.
type State struct {
	file       File
	references *References
	pause      func(context.Context) error
	undone     osm.Batch // these count instead of the file's

	decoded   map[pbf.Extent]*osm.Block
	footprint int
}

// NewState returns the state of a file. It calls pause between small pieces of work, and
// gives up if that fails.
func NewState(file File, references *References, pause func(context.Context) error) *State {
	return &State{file: file, references: references, pause: pause, undone: osm.NewBatch(), decoded: map[pbf.Extent]*osm.Block{}}
}

// Undo makes this the state that a step leads back to.
func (s *State) Undo(step Step) { s.undone = osm.MergeInOrder(s.undone, step.Before) }

// lookup returns those of the sorted ids that are there.
func (s *State) lookup(ctx context.Context, kind osm.Kind, ids []int64) (*osm.Block, error) {
	found := &osm.Block{Kind: kind}
	for _, extent := range s.file.Wanted(kind, func(first, last int64) bool { return anyBetween(ids, first, last) }) {
		block, err := s.read(ctx, kind, extent)
		if err != nil {
			return nil, err
		}
		found.Gather(pick(block, ids))
	}
	if s.undone[kind].Len() == 0 {
		return found, nil
	}
	var live osm.Spans
	for _, span := range osm.Last(found, pick(s.undone[kind], ids).Gather(kind)) {
		for i := span.From; i < span.To; i++ {
			if !span.Block.Deleted[i] {
				live.Add(span.Block, i, i+1)
			}
		}
	}
	return live.Gather(kind), nil
}

// parents returns the sorted ids of the ways that have one of the sorted nodes, or of the
// areas that have one of the sorted ways.
func (s *State) parents(ctx context.Context, kind osm.Kind, members []int64) (ids []int64, err error) {
	if len(members) == 0 {
		return nil, nil
	}
	undone, wanted := s.undone[kind], bucketsOf(members)
	for n, extent := range s.file.Layout()[kind] {
		named, err := s.references.of(blockKey{kind, extent.First, extent.Last, extent.Size, s.file.Checksums[kind][n]}, func() (*osm.Block, error) {
			return s.decode(ctx, kind, extent, shapeColumns[kind])
		})
		if err != nil {
			return nil, err
		} else if !named.meets(wanted) {
			continue
		}
		block, err := s.read(ctx, kind, extent)
		if err != nil {
			return nil, err
		}
		ids = append(ids, parentsIn(block, members)...)
	}
	ids = slices.DeleteFunc(ids, func(id int64) bool { return has(undone.IDs, id) })
	return osm.Distinct(ids, parentsIn(undone, members)), nil
}

// shapeColumns are those that shapeMembers needs.
var shapeColumns = [...]pbf.Columns{osm.Way: pbf.Shape, osm.Relation: pbf.Shape | pbf.Tags}

func parentsIn(block *osm.Block, members []int64) (ids []int64) {
	for i, id := range block.IDs {
		if slices.ContainsFunc(shapeMembers(block, i), func(member int64) bool { return has(members, member) }) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *State) read(ctx context.Context, kind osm.Kind, extent pbf.Extent) (*osm.Block, error) {
	if block := s.decoded[extent]; block != nil && block.Kind == kind {
		return block, nil
	}
	block, err := s.decode(ctx, kind, extent, pbf.Whole)
	if err != nil {
		return nil, err
	}
	if s.footprint += block.Footprint(); s.footprint > decodedBytes {
		clear(s.decoded)
		s.footprint = block.Footprint()
	}
	s.decoded[extent] = block
	return block, nil
}

func (s *State) decode(ctx context.Context, kind osm.Kind, extent pbf.Extent, columns pbf.Columns) (*osm.Block, error) {
	block := new(osm.Block)
	return block, cmp.Or(s.pause(ctx), s.file.Read(kind, extent.Frame, columns, block))
}

// pick returns those of the sorted ids that a sorted block holds.
func pick(block *osm.Block, ids []int64) (spans osm.Spans) {
	block.All().Find(ids, func(i int) { spans.Add(block, i, i+1) })
	return spans
}

func has(sorted []int64, id int64) bool { return anyBetween(sorted, id, id) }

func anyBetween(sorted []int64, first, last int64) bool {
	i, _ := slices.BinarySearch(sorted, first)
	return i < len(sorted) && sorted[i] <= last
}
