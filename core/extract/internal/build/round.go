package build

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/quota"
	"freshet/core/extract/internal/source"
	"freshet/core/fault"
	"freshet/core/jobs"
	"freshet/core/osm/layer"
)

// Past this many changes a fresh cut needs less memory than an update.
const maxPatchChanges = 2_000_000

// worker runs rounds.
type worker struct {
	db         *db.DB
	catalog    *catalog.Catalog
	sources    *source.Manager
	writer     *artifact.Writer
	selections *selections
	recorder   *recorder
	running    *sync.Map // the dispatcher's
	slots      *slots
	quota      quota.Sources

	dispatch *jobs.Tick
}

// round is one piece of work on the extracts that carry its claim. They all
// have the same sources.
type round struct {
	worker   *worker
	sources  *source.Manager
	claim    claim
	extracts []catalog.Extract
	set      source.Set
	outcomes chan outcome

	began    time.Time
	shared   time.Duration // spent on the feed, for all of them
	checked  time.Time     // when the feed answered
	feedErr  error         // what did arrive is still applied
	again    bool          // there is more to do at once
	snapshot *source.Snapshot
	deltas   *deltas // of the snapshot
}

// run records an outcome for each extract, or else leaves it due in a second.
func (w *worker) run(ctx context.Context, token claim, work func(*round, context.Context)) error {
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	w.running.Store(token, cancel)
	defer w.running.Delete(token)

	began := time.Now()
	extracts, err := w.catalog.Where(ctx, `claim = $1 AND NOT revoked`, token)
	if err == nil && len(extracts) > 0 {
		r := &round{worker: w, sources: w.sources, claim: token, extracts: extracts, set: extracts[0].Sources, began: began}
		err = r.run(working, work)
	}
	if err != nil {
		return err
	}
	defer w.dispatch.Wake()
	// The pause keeps a round that can do nothing from being started over and over.
	_, err = w.db.Exec(ctx, `
		UPDATE task_progress SET claim = '', stage = '', next_run_at = CASE WHEN revoked THEN next_run_at ELSE COALESCE(next_run_at, $2) END
		WHERE claim = $1`, token, time.Now().Add(time.Second))
	return err
}

func (r *round) run(ctx context.Context, work func(*round, context.Context)) (err error) {
	r.outcomes = make(chan outcome, len(r.extracts))
	recorded := make(chan error)
	go func() { recorded <- r.worker.recorder.record(context.WithoutCancel(ctx), r.outcomes) }()
	defer func() {
		close(r.outcomes)
		err = <-recorded
	}()
	if err := fault.Guard(func() error { work(r, ctx); return nil })(); err != nil {
		r.reportAll(ctx, r.extracts, outcome{err: err}) // of two outcomes the first counts
	}
	return nil
}

// report hands in an extract's outcome. Being cancelled is none, and nor is
// whatever came of a source that changed while it was read.
func (r *round) report(ctx context.Context, o outcome) {
	if r.snapshot != nil && r.sources.Reader.Verify(r.snapshot) != nil {
		if o.version != nil {
			r.worker.writer.Discard(o.version)
		}
		return
	}
	r.sources.Reader.DropDamaged(o.err)
	if o.err == nil || ctx.Err() == nil {
		o.claim, o.checked, o.feedErr, o.again = r.claim, r.checked, r.feedErr, o.again || r.again && cmp.Or(o.err, r.feedErr) == nil
		r.outcomes <- o
	}
}

func (r *round) reportAll(ctx context.Context, extracts []catalog.Extract, o outcome) {
	for _, o.Extract = range extracts {
		r.report(ctx, o)
	}
}

// asked returns when an update of one of the extracts was last asked for.
func (r *round) asked() time.Time {
	return slices.MaxFunc(r.extracts, func(a, b catalog.Extract) int { return a.Lease.Asked.Compare(b.Lease.Asked) }).Lease.Asked
}

// outdated returns the extracts older than the snapshot, and reports on the others.
// err is that of taking the snapshot.
func (r *round) outdated(ctx context.Context, err error) []catalog.Extract {
	if errors.Is(err, source.ErrNotReady) || ctx.Err() != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.extracts), func(e catalog.Extract) bool {
		done := err != nil || len(r.snapshot.Layers) == 0 || r.isAhead(e) || r.isCurrent(e)
		if done {
			r.report(ctx, outcome{Extract: e, err: err})
		}
		return done
	})
}

// isAhead keeps a file from going back in time.
func (r *round) isAhead(e catalog.Extract) bool {
	return e.HasFile() && r.snapshot.Time.Before(e.PlanetState().Time)
}

// isCurrent allows for a diff that was published again, with a later time and more edits.
func (r *round) isCurrent(e catalog.Extract) bool {
	at := e.PlanetState()
	hasNews := r.snapshot.Sequence > at.Sequence || r.snapshot.Sequence == at.Sequence && r.snapshot.Time.After(at.Time)
	return !hasNews && e.Fingerprint == r.deltas.fingerprint && r.worker.writer.IsWhole(e.ID, e.Current)
}

// isPatchable reports whether there is a way from an extract's file to the snapshot, and a short one.
func (r *round) isPatchable(ctx context.Context, e catalog.Extract) bool {
	delta := r.deltas.of(ctx, e)
	return delta != nil && layer.Objects(delta.Changed) <= maxPatchChanges
}

func (r *round) builder(ctx context.Context) *builder {
	w := r.worker
	return &builder{
		db: w.db, catalog: w.catalog, writer: w.writer, selections: w.selections, slots: w.slots, report: r.report, shared: r.shared,
		snapshot: r.snapshot, deltas: r.deltas, finder: r.sources.Reader.GapFinder(ctx, r.snapshot),
	}
}
