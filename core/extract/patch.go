package extract

import (
	"context"
	"os"
	"sync"
	"time"

	"freshet/core/osm/cut"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// memory is what this process knows about an extract's current file. It is a
// cache: the file itself gives it back.
type memory struct {
	selection *cut.Selection
	layout    pbf.Layout

	version  string // with the next two: what it is true of
	basis    string
	sequence int64
}

// recall takes an extract's memory away, since an update that fails spoils it.
func (r *round) recall(ctx context.Context, e Extract) (*memory, error) {
	if held, ok := r.memories.LoadAndDelete(e.ID); ok {
		if m := held.(*memory); m.version == e.Current.name && m.basis == e.basis && m.sequence == e.Sequence {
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

func (r *round) fileExists(e Extract) bool {
	_, err := os.Stat(r.filePath(e.ID, e.Current))
	return err == nil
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
			o.err = work(i, &o)
			o.took = spent + time.Since(began)
			r.report(ctx, o)
		})
	}
}

func (r *round) patchAll(ctx context.Context, extracts []Extract) {
	if len(extracts) == 0 {
		return
	}
	view := r.sources.View(r.standing)
	r.each(ctx, extracts, r.shared, func(_ int, o *outcome) error {
		err := r.patch(ctx, view, o)
		if err != nil {
			o.basis = "" // in case the file is at fault
		}
		return err
	})
}

// patch re-encodes the blocks that changed, if any did, and copies the rest.
func (r *round) patch(ctx context.Context, view *layer.View, o *outcome) (err error) {
	if o.memory, err = r.recall(ctx, o.Extract); err != nil {
		return err
	}
	edits, err := o.memory.selection.Update(ctx, view, r.standing.ChangedSince(o.Sequence))
	if err != nil || edits.Len() == 0 {
		return err
	}
	return r.applyEdits(ctx, edits, o)
}
