package extract

import (
	"context"
	"os"
	"sync"
	"time"

	"freshet/core/osm/cut"
	"freshet/core/osm/pbf"
	"freshet/core/osm/replication"
)

// memory is what this process knows about an extract's current file. It is a
// cache: the file itself gives it back.
type memory struct {
	selection *cut.Selection
	layout    pbf.Layout

	// It is valid only for this version, basis and planet diff.
	version string
	basis   string
	state   replication.State
}

// recall takes an extract's memory away, since an update that fails spoils it.
func (r *round) recall(ctx context.Context, e Extract) (*memory, error) {
	if held, ok := r.memories.LoadAndDelete(e.ID); ok {
		if m := held.(*memory); m.version == e.Current.name && m.basis == e.basis && m.state.Sequence == e.Sequence && m.state.Time.Equal(e.DataTime) {
			return m, nil
		}
	}
	a, err := r.Area(ctx, e.ID)
	if err != nil {
		return nil, err
	}
	file, err := pbf.Open(r.filePath(e.ID, e.Current))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	selection := cut.NewSelection(a, e.Strategy)
	err = selection.Restore(ctx, file)
	return &memory{selection: selection, layout: file.Layout()}, err
}

// fileIsWhole goes by size, since a file that has lost whole blocks is still valid PBF.
func (r *round) fileIsWhole(e Extract) bool {
	info, err := os.Stat(r.filePath(e.ID, e.Current))
	return err == nil && info.Size() == e.Current.Size
}

// each works on the extracts side by side, within the service's limit. spent is
// the time that they have shared before.
func (r *round) each(ctx context.Context, extracts []Extract, spent time.Duration, work func(i int, o *outcome) error) {
	var running sync.WaitGroup
	defer running.Wait()
	for i, e := range extracts {
		if r.workers.Acquire(ctx, 1) != nil {
			return
		}
		running.Go(func() {
			defer r.workers.Release(1)
			began, o := time.Now(), outcome{Extract: e}
			o.err = guard(func() error { return work(i, &o) })
			o.took = spent + time.Since(began)
			r.report(ctx, o)
		})
	}
}

func (r *round) patchAll(ctx context.Context, extracts []Extract) {
	if len(extracts) == 0 {
		return
	}
	r.finder = r.sources.GapFinder(ctx, r.standing)
	r.each(ctx, extracts, r.shared, func(_ int, o *outcome) error {
		err := guard(func() error { return r.patch(ctx, o) })
		if err != nil {
			o.basis = "" // in case the file is at fault
		}
		return err
	})
}

// patch re-encodes the blocks that changed, if any did, and copies the rest.
func (r *round) patch(ctx context.Context, o *outcome) (err error) {
	if o.memory, err = r.recall(ctx, o.Extract); err != nil {
		return err
	}
	changes, err := o.memory.selection.Update(ctx, r.finder.View, r.standing.ChangedSince(o.planetState()))
	if err != nil {
		return err
	}
	arrivals, err := storedArrivals(ctx, r.db, o.Extract)
	if err != nil {
		return err
	}
	if err := r.findGaps(ctx, o, arrivals.Union(changes.Crossed)); err != nil || changes.Edits.Len() == 0 {
		return err
	}
	return r.applyEdits(ctx, changes.Edits, o)
}
