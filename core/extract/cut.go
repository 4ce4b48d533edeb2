package extract

import (
	"context"
	"slices"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/cut"
	"freshet/core/osm/layer"
)

// cutAll cuts extracts afresh, many in each pass over the data.
func (r *round) cutAll(ctx context.Context, extracts []Extract) {
	if len(extracts) == 0 {
		return
	}
	r.finder = r.sources.GapFinder(ctx, r.standing)
	for some := range slices.Chunk(extracts, cut.PerPass) {
		r.cutTogether(ctx, some)
	}
}

func (r *round) cutTogether(ctx context.Context, candidates []Extract) {
	began := time.Now()
	var extracts []Extract
	var drafts []*draft
	var orders []cut.Order
	var selections []*cut.Selection
	for _, e := range candidates {
		d, order, err := r.order(ctx, &e)
		if err != nil {
			r.report(ctx, outcome{Extract: e, err: err})
			continue
		}
		defer d.discard()
		extracts, drafts, orders = append(extracts, e), append(drafts, d), append(orders, order)
		selections = append(selections, order.Selection)
	}
	if len(orders) == 0 {
		return
	}
	var suspects []osm.IDs
	err := cut.Cut(ctx, layer.Files(r.standing.Layers), orders...)
	if err == nil {
		suspects, err = r.finder.Suspects(ctx, selections...)
	}
	if err != nil {
		r.reportAll(ctx, extracts, outcome{err: err})
		return
	}
	r.each(ctx, extracts, r.shared+time.Since(began), func(i int, o *outcome) error {
		o.memory = &memory{selection: selections[i]}
		if err := r.findGaps(ctx, o, suspects[i]); err != nil {
			return err
		}
		return r.finishCut(ctx, drafts[i], o)
	})
}

func (r *round) order(ctx context.Context, e *Extract) (*draft, cut.Order, error) {
	r.memories.Delete(e.ID)
	a, err := r.Area(ctx, e.ID)
	if err != nil {
		return nil, cut.Order{}, err
	}
	e.outside = !slices.ContainsFunc(a.Boxes(), r.standing.Bounds.Meets)
	e.Gaps.Uncovered = ""
	if p := r.finder.Uncovered(a); p != nil {
		e.Gaps.Uncovered = p.String()
	}
	d, err := r.newDraft(*e, a.Bounds())
	if err != nil {
		return nil, cut.Order{}, err
	}
	return d, cut.Order{Selection: cut.NewSelection(a, e.Strategy), Out: d.out}, nil
}
