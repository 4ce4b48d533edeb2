package layer

import (
	"context"
	"math"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/internal/parallel"
	"freshet/core/osm/pbf"
)

// stretchesPerPiece weighs blocks that two workers both decode against results
// that wait for their turn.
const stretchesPerPiece = 6

// Stack is files that read as one, lowest first. Scanning needs no index, but
// the files of a stack of several must know their layouts.
type Stack []*pbf.File

// Visit looks at objects, in order of id, that are valid only during the call.
// Calls overlap; what they return, unless nil, runs alone and in order.
type Visit func(osm.Spans) (inOrder func() error)

// Scan visits the live objects of one kind. It may skip those not wanted, or
// show them in a version that does not win.
func (s Stack) Scan(ctx context.Context, kind osm.Kind, columns pbf.Columns, want pbf.Want, visit Visit) error {
	if len(s) == 1 && !s[0].Header.Tombstones {
		return s[0].Scan(ctx, kind, columns, want, func(block *osm.Block) func() error {
			return visit(osm.Spans{block.All()})
		})
	}
	return s.scan(ctx, kind, columns|pbf.Meta, want, false, visit)
}

// Flatten writes the stack as one file, with or without its tombstones. The
// caller closes out.
func (s Stack) Flatten(ctx context.Context, out *pbf.Writer, tombstones bool) error {
	for _, kind := range osm.Kinds {
		err := s.scan(ctx, kind, pbf.Whole, nil, tombstones, func(spans osm.Spans) func() error {
			block := spans.Gather(kind)
			return func() error { return out.Add(block) }
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Stack) scan(ctx context.Context, kind osm.Kind, columns pbf.Columns, want pbf.Want, tombstones bool, visit Visit) error {
	wanted := make([][]pbf.Extent, len(s))
	for i, file := range s {
		wanted[i] = file.Wanted(kind, want)
	}
	pieces := slices.Collect(slices.Chunk(stretches(wanted, want), stretchesPerPiece))
	return parallel.Run(ctx, len(pieces), func() parallel.Work {
		cursors := make([]cursor, len(s))
		for i, file := range s {
			cursors[i] = cursor{file: file, kind: kind, columns: columns, rest: wanted[i]}
		}
		return func(i int) (parallel.Finish, error) {
			var finishes parallel.Steps
			for _, stretch := range pieces[i] {
				var err error
				parts := s.parts(func(file int) osm.Span { return cursors[file].read(stretch, &err) })
				if err != nil {
					return nil, err
				}
				finishes = append(finishes, visit(newest(parts, tombstones)))
			}
			return finishes.Run, nil
		}
	})
}

// stretch is a range of ids that falls in at most one block of each file.
type stretch struct{ first, last int64 }

func stretches(blocksByFile [][]pbf.Extent, want pbf.Want) []stretch {
	var starts []int64
	for _, extents := range blocksByFile {
		for _, extent := range extents {
			starts = append(starts, extent.First)
		}
	}
	starts = distinct(starts)
	var stretches []stretch
	for i, first := range starts {
		last := int64(math.MaxInt64)
		if i+1 < len(starts) {
			last = starts[i+1] - 1
		}
		if want == nil || want(first, last) {
			stretches = append(stretches, stretch{first, last})
		}
	}
	return stretches
}

// cursor reads rising stretches of one file, and keeps its current block.
type cursor struct {
	file    *pbf.File
	kind    osm.Kind
	columns pbf.Columns
	rest    []pbf.Extent
	block   osm.Block
	loaded  bool // block is rest[0]
}

// read returns the file's objects in the stretch, or sets err.
func (c *cursor) read(s stretch, err *error) osm.Span {
	for len(c.rest) > 0 && c.rest[0].Last < s.first {
		c.rest, c.loaded = c.rest[1:], false
	}
	if len(c.rest) == 0 || c.rest[0].First > s.last || *err != nil {
		return osm.Span{}
	}
	if !c.loaded {
		*err = c.file.Read(c.kind, c.rest[0].Frame, c.columns, &c.block)
		c.loaded = *err == nil
	}
	return c.block.All().Between(s.first, s.last)
}
