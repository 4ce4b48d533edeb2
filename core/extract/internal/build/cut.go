package build

import (
	"cmp"
	"context"
	"slices"
	"time"

	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/osm"
	"freshet/core/osm/cut"
	"freshet/core/osm/filter"
)

// cut cuts extracts afresh, in one pass over the data.
func (b *builder) cut(ctx context.Context, candidates []catalog.Extract) {
	began := time.Now()
	var extracts []catalog.Extract
	var drafts []*artifact.Draft
	var outputs []cut.Output
	var selections []*cut.Selection
	for _, e := range candidates {
		draft, selection, err := b.startCut(ctx, &e)
		if err != nil {
			b.report(ctx, outcome{Extract: e, err: err})
			continue
		}
		defer draft.Close()
		extracts, drafts, selections = append(extracts, e), append(drafts, draft), append(selections, selection)
		outputs = append(outputs, cut.Output{Selection: selection, Out: draft.Out})
	}
	if len(outputs) == 0 {
		return
	}
	var suspects []osm.IDs
	cutErr := cut.FromLayers(ctx, b.snapshot.Layers, outputs...)
	if cutErr == nil {
		suspects, cutErr = b.finder.Suspects(ctx, selections...)
	}
	b.each(ctx, extracts, b.shared+time.Since(began), func(i int, o *outcome) (err error) {
		if cutErr != nil {
			return cutErr
		}
		o.selection = selections[i]
		if err = b.findGaps(ctx, o, suspects[i]); err == nil {
			o.version, err = drafts[i].FinishCut(ctx)
		}
		return err
	})
}

// startCut also notes how the extract's area lies to the sources.
func (b *builder) startCut(ctx context.Context, e *catalog.Extract) (*artifact.Draft, *cut.Selection, error) {
	b.selections.byID.Delete(e.ID)
	a, err := b.catalog.Area(ctx, e.ID)
	if err != nil {
		return nil, nil, err
	}
	e.Outside = !slices.ContainsFunc(a.Boxes(), b.snapshot.Bounds.Meets)
	e.Gaps.Uncovered = ""
	if p := b.finder.Uncovered(a); p != nil {
		e.Gaps.Uncovered = p.String()
	}
	next := b.next(*e)
	next.OtherSources = e.Superseded || e.Outside || e.Gaps.Uncovered != ""
	// A source that has moved past the extract keeps no tombstones of what was deleted on the way.
	if b.snapshot.SourceTime().After(e.DataTime) {
		next.Complete = func(p osm.Point) bool { return b.snapshot.Bounds.Contains(p) && a.Contains(p) }
	}
	f, parseErr := filter.Parse(e.Filter)
	former, err := b.writer.FilterOf(ctx, e.ID, e.Current.Number)
	if err = cmp.Or(parseErr, err); err != nil {
		return nil, nil, err
	}
	next.Refiltered = former != e.Filter
	selection := cut.NewSelection(a, e.Strategy)
	selection.SetFilter(f)
	draft, err := b.writer.NewDraft(next, a.Bounds())
	return draft, selection, err
}
