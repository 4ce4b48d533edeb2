package pbf

import (
	"context"
	"errors"
	"fmt"

	"freshet/core/osm"
	"freshet/core/osm/internal/parallel"
)

// errNextKind ends the survey of one kind at the first block with a later one.
var errNextKind = errors.New("next kind")

// Survey learns the whole layout, and so checks the order of the whole file.
func (f *File) Survey(ctx context.Context) error {
	if f.surveyed == len(f.layout) {
		return nil
	}
	return f.survey(ctx, osm.Relation, IDs, ignore)
}

func ignore(*osm.Block) func() error { return nil }

// survey is the first scan of a kind. What a block holds shows only once it is
// inflated, so learning that on the way saves a pass over the file.
func (f *File) survey(ctx context.Context, kind osm.Kind, columns Columns, visit Visit) error {
	if err := f.reach(ctx, kind); err != nil {
		return err
	}
	var extents []Extent
	frames, passed := f.pending, 0
	err := parallel.Run(ctx, len(frames), func() parallel.Work {
		var block osm.Block
		return func(i int) (parallel.Finish, error) {
			held, err := f.read(kind, frames[i], columns, nil, &block)
			if err != nil {
				return nil, err
			}
			// Only the block in which the previous kind ended may hold earlier kinds.
			if i > 0 && held&(1<<kind-1) != 0 {
				return nil, f.refuse(errKindOrder)
			}
			finish, err := f.surveyBlock(&block, frames[i], &extents, visit)
			return func() error {
				if err := finish(); err != nil {
					return err
				}
				if held>>kind > 1 {
					return errNextKind
				}
				passed++
				return nil
			}, err
		}
	})
	if err != nil && !errors.Is(err, errNextKind) {
		return err
	}
	f.layout[kind], f.pending, f.surveyed = extents, frames[passed:], int(kind)+1
	return nil
}

// reach brings the survey to the point where kind is next.
func (f *File) reach(ctx context.Context, kind osm.Kind) error {
	if kind == osm.Node {
		return f.findFrames()
	}
	if f.surveyed < int(kind) {
		return f.survey(ctx, kind-1, IDs, ignore)
	}
	return nil
}

func (f *File) findFrames() error {
	f.pending = nil
	for offset := f.start; offset < f.size; {
		frame, kind, err := readFrame(f.data, offset)
		if err != nil {
			return f.refuse(err)
		}
		if offset = frame.end(); offset > f.size {
			return f.refuse(errCutOff)
		}
		if kind == typeData {
			f.pending = append(f.pending, frame)
		}
	}
	return nil
}

// surveyBlock checks and visits a block. What it returns adds it to extents.
func (f *File) surveyBlock(block *osm.Block, frame Frame, extents *[]Extent, visit Visit) (parallel.Finish, error) {
	kind, ids := block.Kind, block.IDs
	if len(ids) == 0 {
		return func() error { return nil }, nil
	}
	for i := 1; i < len(ids); i++ {
		if ids[i-1] >= ids[i] {
			return nil, f.disorder(kind, ids[i-1], ids[i])
		}
	}
	extent, inOrder := Extent{frame, ids[0], ids[len(ids)-1]}, visit(block)
	return func() error {
		if n := len(*extents); n > 0 && (*extents)[n-1].Last >= extent.First {
			return f.disorder(kind, (*extents)[n-1].Last, extent.First)
		}
		*extents = append(*extents, extent)
		if inOrder == nil {
			return nil
		}
		return inOrder()
	}, nil
}

func (f *File) disorder(kind osm.Kind, previous, id int64) error {
	switch {
	case previous == id:
		return f.refuse(fmt.Errorf("it holds %s %d more than once, as a history file does; keep one version with `osmium time-filter`", kind, id))
	case min(previous, id) < 0:
		return f.refuse(fmt.Errorf("it has negative ids, such as %s %d; replace them with `osmium renumber`", kind, min(previous, id)))
	}
	return f.refuse(fmt.Errorf("it is not sorted: %s %d follows %d%s", kind, id, previous, sortAdvice))
}
