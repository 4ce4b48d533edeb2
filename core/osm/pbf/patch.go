package pbf

import (
	"context"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/internal/parallel"
)

// Report is told of each object that differs between two files, in file order.
// The blocks are valid only during the call.
type Report func(Change) error

// Change is an object as it was and as it is. Before is empty if it was created, and
// After if it was deleted.
type Change struct {
	Action        osm.Action
	Before, After osm.Span
}

// Object returns the object as it is, or as it last was.
func (c Change) Object() (block *osm.Block, i int) {
	if c.Action == osm.Delete {
		return c.Before.Block, c.Before.From
	}
	return c.After.Block, c.After.From
}

// Patch writes base with the edits applied: a tombstone removes an object, and
// anything else replaces or adds one, whatever its version. Edits are sorted,
// with no id twice. Blocks that end up the same are copied still compressed.
//
// One Patch at a time may read base. The caller closes out.
func Patch(ctx context.Context, base *File, edits osm.Batch, out *Writer, report Report) error {
	return patch{base: base, out: out, report: report}.run(ctx, edits)
}

// Rewrite is Patch that encodes every block again, for a base that an older
// encoder wrote.
func Rewrite(ctx context.Context, base *File, edits osm.Batch, out *Writer, report Report) error {
	return patch{base: base, out: out, report: report, rewrite: true}.run(ctx, edits)
}

func (p patch) run(ctx context.Context, edits osm.Batch) error {
	if err := p.base.Survey(ctx); err != nil {
		return err
	}
	for _, kind := range osm.Kinds {
		p.kind, p.next = kind, 0
		pieces := p.divide(edits[kind])
		err := parallel.Run(ctx, len(pieces), func() parallel.Work {
			return func(i int) (parallel.Finish, error) { return p.apply(pieces[i]) }
		})
		if err != nil {
			return err
		}
		p.copyUpTo(len(p.base.layout[kind]))
	}
	return p.out.err
}

// patch is the work on one kind.
type patch struct {
	base    *File
	kind    osm.Kind
	out     *Writer
	report  Report
	rewrite bool
	next    int // the first block of base that is not dealt with
}

// piece is the edits that fall to one block, or to none if there are no blocks.
type piece struct {
	block int
	edits osm.Span
}

// divide gives each edit to the last block that starts at or before its id.
func (p *patch) divide(edits *osm.Block) []piece {
	extents := p.base.layout[p.kind]
	if len(extents) == 0 {
		return []piece{{-1, edits.All()}}
	}
	var pieces []piece
	for i, from := 0, 0; i < len(extents); i++ {
		to := edits.Len()
		if i+1 < len(extents) {
			to, _ = slices.BinarySearch(edits.IDs, extents[i+1].First)
		}
		if to > from || !p.copyable(i) {
			pieces = append(pieces, piece{i, osm.Span{Block: edits, From: from, To: to}})
		}
		from = to
	}
	return pieces
}

func (p *patch) copyable(block int) bool { return !p.rewrite && !p.shared(block) }

// shared reports whether a block also holds another kind.
func (p *patch) shared(block int) bool {
	frame := p.base.layout[p.kind][block].Frame
	for kind, extents := range p.base.layout {
		if kind != int(p.kind) && len(extents) > 0 && (extents[0].Frame == frame || extents[len(extents)-1].Frame == frame) {
			return true
		}
	}
	return false
}

func (p *patch) apply(piece piece) (parallel.Finish, error) {
	old := &osm.Block{Kind: p.kind}
	if piece.block >= 0 {
		if err := p.base.Read(p.kind, p.base.layout[p.kind][piece.block].Frame, Whole, old); err != nil {
			return nil, err
		}
	}
	merged, changes := merge(old, piece.edits)
	if len(changes) == 0 && (piece.block < 0 || p.copyable(piece.block)) {
		return nil, nil
	}
	blocks := encodeEvenly(merged)
	return func() error {
		p.copyUpTo(piece.block)
		p.next = piece.block + 1
		for _, block := range blocks {
			p.out.put(block)
		}
		for _, c := range changes {
			if err := p.report(c); err != nil {
				return err
			}
		}
		return p.out.err
	}, nil
}

func (p *patch) copyUpTo(block int) {
	for ; p.next < block; p.next++ {
		p.out.copy(p.base, p.kind, p.base.layout[p.kind][p.next])
	}
}

// merge applies edits to a block, and lists those that made a difference.
func merge(old *osm.Block, edits osm.Span) (merged osm.Spans, changes []Change) {
	kept := 0
	for j, news := edits.From, edits.Block; j < edits.To; j++ {
		i, found := slices.BinarySearch(old.IDs, news.IDs[j])
		if !found && news.Deleted[j] || found && old.Same(i, news, j) {
			continue
		}
		merged.Add(old, kept, i)
		kept = i
		c := Change{Action: osm.Create, After: news.At(j)}
		if found {
			kept, c.Action, c.Before = i+1, osm.Modify, old.At(i)
		}
		if news.Deleted[j] {
			c.Action, c.After = osm.Delete, osm.Span{}
		} else {
			merged.Add(news, j, j+1)
		}
		changes = append(changes, c)
	}
	merged.Add(old, kept, old.Len())
	return merged, changes
}

// encodeEvenly splits an overfull block into equal parts. Splitting off only
// the excess would leave a tiny block behind after every insertion.
func encodeEvenly(spans osm.Spans) []encoded {
	total, last := 0, 0
	for _, span := range spans {
		for i := span.From; i < span.To; i++ {
			last = weight(span.Block, i)
			total += last
		}
	}
	// A block closes on the object that fills it, so the last one is not counted.
	parts := (total-last)/full + 1
	var blocks []encoded
	emit := func(spans osm.Spans) { blocks = append(blocks, encodeBlock(spans)) }
	p := packer{limit: (total + parts - 1) / parts}
	for _, span := range spans {
		p.add(span, emit)
	}
	p.flush(emit)
	return blocks
}
