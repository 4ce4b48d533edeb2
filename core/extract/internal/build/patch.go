package build

import (
	"cmp"
	"context"
	"errors"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/source"
	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/cut"
	"freshet/core/osm/replication"
)

// errCutAgain ends an update that a fresh cut must replace. It is no failure.
var errCutAgain = errors.New("the extract must be cut again")

// builder brings extracts to one snapshot of their sources.
type builder struct {
	db         *db.DB
	catalog    *catalog.Catalog
	writer     *artifact.Writer
	selections *selections
	slots      *slots
	report     func(context.Context, outcome)
	shared     time.Duration // that the round has spent on the feed

	snapshot *source.Snapshot
	deltas   *deltas
	finder   *source.GapFinder
}

// each works on the extracts side by side, and reports each as brought to the snapshot
// unless that fails. spent is the time that they have shared before.
func (b *builder) each(ctx context.Context, extracts []catalog.Extract, spent time.Duration, work func(i int, o *outcome) error) {
	b.slots.each(ctx, extracts, func(i int) {
		began, o := time.Now(), outcome{Extract: extracts[i]}
		switch err := fault.Guard(func() error { return work(i, &o) })(); {
		case err == nil:
			o.Fingerprint, o.Sequence, o.DataTime = b.deltas.fingerprint, b.snapshot.Sequence, b.snapshot.Time
		case errors.Is(err, errCutAgain):
			o.selection, o.again = nil, true
		default:
			o.err = err
		}
		o.took = spent + time.Since(began)
		b.report(ctx, o)
	})
}

// next describes the version that follows an extract's current one.
func (b *builder) next(e catalog.Extract) artifact.Next {
	earlier, whole := b.snapshot.Earlier(e.PlanetState())
	return artifact.Next{
		Earlier: earlier, EarlierTime: e.DataTime, EarlierIsWhole: whole,
		ID: e.ID, Previous: e.Current, Number: e.LastNumber + 1, FeedURL: e.FeedURL, Data: b.finder.View,
		Planet: replication.State{Sequence: b.snapshot.Sequence, Time: b.snapshot.Time},
	}
}

func (b *builder) patchAll(ctx context.Context, extracts []catalog.Extract) {
	b.each(ctx, extracts, b.shared, func(i int, o *outcome) error {
		o.Fingerprint = "" // a failure has it cut again, in case the file is at fault
		return b.patch(ctx, extracts[i], o)
	})
}

// patch re-encodes the blocks that changed, if any did.
func (b *builder) patch(ctx context.Context, e catalog.Extract, o *outcome) (err error) {
	if !b.writer.IsWhole(e.ID, e.Current) {
		return errCutAgain
	}
	if o.selection, err = b.selections.take(ctx, e); err != nil {
		return err
	}
	delta := b.deltas.of(ctx, e)
	changes, err := b.update(ctx, e, o.selection, delta)
	if err != nil {
		return err
	}
	if delta.Moved {
		if whole, err := o.selection.EdgeIsIn(ctx, b.finder.View); !whole {
			return cmp.Or(err, errCutAgain)
		}
	}
	arrivals, err := storedArrivals(ctx, b.db, e)
	if err != nil {
		return err
	}
	if err := b.findGaps(ctx, o, arrivals.Union(changes.Crossed)); err != nil || changes.Edits.Len() == 0 {
		return err
	}
	o.version, err = b.writer.Patch(ctx, b.next(e), changes.Edits)
	return err
}

// update brings an extract's selection to the snapshot.
func (b *builder) update(ctx context.Context, e catalog.Extract, s *cut.Selection, d *delta) (cut.Changes, error) {
	if affects, err := d.mayAffect(s); !affects {
		return cut.Changes{Edits: osm.NewBatch()}, err
	} else if !s.IsFiltered() {
		return s.Update(ctx, b.finder.View, d.Changed, nil)
	}
	previous, err := b.writer.OpenPBF(ctx, e.ID, e.Current)
	if err != nil {
		return cut.Changes{}, err
	}
	defer previous.Close()
	return s.Update(ctx, b.finder.View, d.Changed, previous)
}
