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
	file     File
	excerpts *Excerpts
	pause    func(context.Context) error
	undone   osm.Batch // these count instead of the file's

	decoded   map[pbf.Extent]*osm.Block
	footprint int
}

// NewState returns the state of a file. It calls pause between small pieces of work, and
// gives up if that fails.
func NewState(file File, excerpts *Excerpts, pause func(context.Context) error) *State {
	return &State{file: file, excerpts: excerpts, pause: pause, undone: osm.NewBatch(), decoded: map[pbf.Extent]*osm.Block{}}
}

// Undo makes this the state that a step leads back to.
func (s *State) Undo(step Step) { s.undone = osm.MergeInOrder(s.undone, step.Before) }

// lookup returns those of the sorted ids that are there.
func (s *State) lookup(ctx context.Context, kind osm.Kind, ids []int64) (*osm.Block, error) {
	var spans osm.Spans
	for n, extent := range s.file.Layout()[kind] {
		from, _ := slices.BinarySearch(ids, extent.First)
		to, _ := slices.BinarySearch(ids, extent.Last+1)
		if from == to {
			continue
		}
		key := blockKey{kind, extent.First, extent.Last, extent.Size, s.file.Checksums[kind][n]}
		block, err := s.excerpts.of(key, ids[from:to], func() (*osm.Block, error) { return s.read(ctx, kind, extent) })
		if err != nil {
			return nil, err
		}
		spans = append(spans, pick(block, ids[from:to])...)
	}
	found := spans.Gather(kind)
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

// parentsIn returns the ids of the ways that have one of the sorted nodes, or of the areas that
// have one of the sorted ways.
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
	block := new(osm.Block)
	if err := cmp.Or(s.pause(ctx), s.file.Read(kind, extent.Frame, pbf.Whole, block)); err != nil {
		return nil, err
	}
	if s.footprint += block.Footprint(); s.footprint > decodedBytes {
		clear(s.decoded)
		s.footprint = block.Footprint()
	}
	s.decoded[extent] = block
	return block, nil
}

// pick returns those of the sorted ids that a sorted block holds.
func pick(block *osm.Block, ids []int64) (spans osm.Spans) {
	block.All().Find(ids, func(i int) { spans.Add(block, i, i+1) })
	return spans
}

func has(sorted []int64, id int64) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}
