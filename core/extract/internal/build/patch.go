package build

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/source"
	"freshet/core/fault"
	"freshet/core/osm/replication"
)

// builder brings extracts to one snapshot of their sources.
type builder struct {
	db         *db.DB
	catalog    *catalog.Catalog
	writer     *artifact.Writer
	selections *selections
	slots      *semaphore.Weighted
	report     func(context.Context, outcome)
	shared     time.Duration // that the round has spent on the feed

	snapshot    *source.Snapshot
	fingerprint string
	finder      *source.GapFinder
}

// each works on the extracts side by side, and reports each as brought to the snapshot
// unless that fails. spent is the time that they have shared before.
func (b *builder) each(ctx context.Context, extracts []catalog.Extract, spent time.Duration, work func(i int, o *outcome) error) {
	var running sync.WaitGroup
	defer running.Wait()
	for i, e := range extracts {
		if b.slots.Acquire(ctx, 1) != nil {
			return
		}
		running.Go(func() {
			defer b.slots.Release(1)
			began, o := time.Now(), outcome{Extract: e}
			if o.err = fault.Guard(func() error { return work(i, &o) })(); o.err == nil {
				o.Fingerprint, o.Sequence, o.DataTime = b.fingerprint, b.snapshot.Sequence, b.snapshot.Time
			}
			o.took = spent + time.Since(began)
			b.report(ctx, o)
		})
	}
}

// next describes the version that follows an extract's current one.
func (b *builder) next(e catalog.Extract) artifact.Next {
	return artifact.Next{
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
	if o.selection, err = b.selections.take(ctx, e); err != nil {
		return err
	}
	changes, err := o.selection.Update(ctx, b.finder.View, b.snapshot.ChangedSince(e.PlanetState()))
	if err != nil {
		return err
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
