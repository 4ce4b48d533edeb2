package extract

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"freshet/core/osm/cut"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// cutAll cuts extracts afresh, many in each pass over the data.
func (r *round) cutAll(ctx context.Context, extracts []Extract) {
	for some := range slices.Chunk(extracts, cut.PerPass) {
		r.cutTogether(ctx, some)
	}
}

func (r *round) cutTogether(ctx context.Context, candidates []Extract) {
	began := time.Now()
	var extracts []Extract
	var drafts []*draft
	var orders []cut.Order
	for _, e := range candidates {
		d, order, err := r.order(ctx, &e)
		if err != nil {
			r.report(ctx, outcome{Extract: e, err: err})
			continue
		}
		defer d.discard()
		extracts, drafts, orders = append(extracts, e), append(drafts, d), append(orders, order)
	}
	if len(orders) == 0 {
		return
	}
	if err := cut.Cut(ctx, layer.Files(r.standing.Layers), orders...); err != nil {
		r.reportAll(ctx, extracts, outcome{err: err})
		return
	}
	r.each(ctx, extracts, r.shared+time.Since(began), func(i int, o *outcome) error {
		o.memory = &memory{selection: orders[i].Selection}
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
	d, err := r.newDraft(*e, a.Bounds())
	if err != nil {
		return nil, cut.Order{}, err
	}
	return d, cut.Order{Selection: cut.NewSelection(a, e.Strategy), Out: d.out}, nil
}

// finishCut publishes a fresh cut with the diff that leads to it, unless the
// current file already says the same.
func (r *round) finishCut(ctx context.Context, d *draft, o *outcome) (err error) {
	if o.memory.layout, err = d.out.Close(); err != nil {
		return err
	}
	old, err := r.readable(ctx, o.Extract)
	if err != nil {
		return err
	} else if old != nil {
		defer old.Close()
		if err := d.compareWith(ctx, old, o.memory.layout); err != nil {
			return err
		}
		if !d.differs() && old.Header.Bounds == d.header.Bounds && old.Header.FeedURL == d.header.FeedURL {
			o.memory.layout = old.Layout()
			return nil
		}
	}
	d.version.Objects = d.out.Added()
	if old == nil {
		d.version.Created = d.version.Total()
	}
	// Some clients replay from before their file, so the first version has an empty
	// diff. A later one without a predecessor has none, which stops its followers.
	if d.version.Number == 1 {
		if err := d.startDiff(); err != nil {
			return err
		}
	}
	return d.keep(o)
}

// readable opens the current file. It returns nil if there is none, or if that
// is lost or damaged.
func (r *round) readable(ctx context.Context, e Extract) (*pbf.File, error) {
	if !e.HasFile() {
		return nil, nil
	}
	file, err := pbf.Open(r.filePath(e.ID, e.Current))
	if err == nil {
		if err = file.Survey(ctx); err == nil {
			return file, nil
		}
		_ = file.Close() // only read from
	}
	if _, damaged := errors.AsType[*pbf.FormatError](err); !damaged && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	r.log.Warn("replacing a lost file; those who follow its feed must download it again", "task", e.ID, "error", err)
	return nil, nil
}
