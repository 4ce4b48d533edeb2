package extract

import (
	"context"
	"errors"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/source"
	"freshet/core/fault"
	"freshet/core/osm/layer"
	"freshet/core/retry"
)

// Past this many changes a fresh cut needs less memory than an update.
const maxPatchChanges = 2_000_000

// round is one piece of work on the extracts that carry its claim. They all
// have the same sources.
type round struct {
	*Service
	claim    claim
	extracts []Extract
	set      source.Set
	outcomes chan outcome

	began    time.Time
	shared   time.Duration // spent on the feed, for all of them
	checked  time.Time     // when the feed answered
	trouble  error         // with the feed; what did arrive is still applied
	again    bool          // there is more to do at once
	standing *source.Standing
	finder   *source.GapFinder // of the standing, once there is something to cut or patch
}

// runRound records an outcome for each extract, or else leaves it due in a second.
func (s *Service) runRound(ctx context.Context, token claim, work func(*round, context.Context)) (err error) {
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	s.rounds.Store(token, cancel)
	defer s.rounds.Delete(token)

	r := &round{Service: s, claim: token, began: time.Now()}
	if r.extracts, err = db.AllFunc(ctx, s.db, s.scanExtract, selectExtracts+` WHERE claim = $1 AND NOT revoked ORDER BY t.id`, token); err != nil {
		return err
	}
	if len(r.extracts) > 0 {
		if err := r.run(working, work); err != nil {
			return err
		}
	}
	defer s.dispatcher.Wake()
	defer s.tidy.Wake()
	// The pause keeps a round that can do nothing from being started over and over.
	_, err = s.db.Exec(ctx, `
		UPDATE tasks SET claim = '', stage = '', next_run_at = CASE WHEN revoked THEN next_run_at ELSE COALESCE(next_run_at, $2) END
		WHERE claim = $1`, token, time.Now().Add(time.Second))
	return err
}

func (r *round) run(ctx context.Context, work func(*round, context.Context)) (err error) {
	r.set, r.outcomes = r.extracts[0].sources, make(chan outcome, len(r.extracts))
	recorded := make(chan error)
	go func() { recorded <- r.record(context.WithoutCancel(ctx)) }()
	defer func() {
		close(r.outcomes)
		err = <-recorded
	}()
	if err := guard(func() error { work(r, ctx); return nil }); err != nil {
		r.reportAll(ctx, r.extracts, outcome{err: err}) // of two outcomes the first counts
	}
	return nil
}

// guard turns a panic into an error.
func guard(work func() error) (err error) {
	defer fault.Recover(&err)
	return work()
}

// report hands in an extract's outcome. Being cancelled is none, and nor is
// whatever came of a source that changed while it was read.
func (r *round) report(ctx context.Context, o outcome) {
	if r.standing != nil && r.sources.Verify(r.standing) != nil {
		if o.version != nil {
			r.removeUnpublished(o.ID, *o.version)
		}
		return
	}
	r.sources.Heal(o.err)
	if o.err == nil || ctx.Err() == nil {
		r.outcomes <- o
	}
}

func (r *round) reportAll(ctx context.Context, extracts []Extract, o outcome) {
	for _, o.Extract = range extracts {
		r.report(ctx, o)
	}
}

// asked returns when an update of one of the extracts was last asked for.
func (r *round) asked() time.Time {
	return slices.MaxFunc(r.extracts, func(a, b Extract) int { return a.asked.Compare(b.asked) }).asked
}

func (r *round) plan(ctx context.Context) {
	r.again = true
	for _, e := range r.extracts {
		a, err := r.Area(ctx, e.ID)
		if err == nil {
			e.sources, err = r.sources.Choose(ctx, a, e.choice().Named)
		}
		r.report(ctx, outcome{Extract: e, err: err})
	}
}

func (r *round) fetch(ctx context.Context) {
	r.again = true
	showing, done := context.WithCancel(ctx)
	defer done()
	go r.showProgress(showing)
	results := map[source.Choice]error{} // they differ in what their users named
	for _, e := range r.extracts {
		err, tried := results[e.choice()]
		if !tried {
			err = r.sources.Fetch(ctx, e.choice(), r.asked())
			results[e.choice()] = err
		}
		if errors.Is(err, source.ErrRegionGone) {
			e.sources = ""
		}
		r.report(ctx, outcome{Extract: e, err: err})
	}
}

// showProgress puts a download's progress where every node can see it.
func (r *round) showProgress(ctx context.Context) {
	for shown := int64(0); retry.Sleep(ctx, dispatchEvery); {
		if have, size := r.sources.Progress(r.set); have != shown {
			shown = have
			_, _ = r.db.Exec(ctx, `UPDATE tasks SET fetched = $2, fetch_size = $3 WHERE claim = $1`, r.claim, have, size) // it is only shown
		}
	}
}

// build cuts afresh. A first cut is of what is on disk, with its true age, and
// leaves catching up to an update; only sources of different days need the feed.
func (r *round) build(ctx context.Context) {
	err := r.stand(ctx)
	if err == nil && (len(r.standing.Layers) == 0 || slices.ContainsFunc(r.extracts, r.isAhead)) {
		r.follow(ctx)
		err = r.stand(ctx)
	} else {
		r.again = true
	}
	r.cutAll(ctx, r.behind(ctx, err))
}

// update patches what it can, and leaves the rest to a build.
func (r *round) update(ctx context.Context) {
	r.follow(ctx)
	extracts := r.behind(ctx, r.stand(ctx))
	patchable := !r.cuttingIsCheaper(extracts)
	r.patchAll(ctx, slices.DeleteFunc(extracts, func(e Extract) bool {
		if patchable && r.isIntact(e) {
			return false
		}
		e.basis = ""
		r.report(ctx, outcome{Extract: e, again: true})
		return true
	}))
}

func (r *round) stand(ctx context.Context) (err error) {
	r.standing, err = r.sources.Stand(ctx, r.set)
	return err
}

// follow accepts a recent answer of the feed, so that it is not asked for each
// of many rounds.
func (r *round) follow(ctx context.Context) {
	shortest := slices.MinFunc(r.extracts, func(a, b Extract) int { return int(a.Interval - b.Interval) }).Interval
	since := r.began.Add(-min(shortest, time.Minute) / 10)
	if r.again, r.trouble = r.sources.Follow(ctx, r.set, since, r.asked()); r.trouble == nil {
		r.checked = time.Now()
	}
	r.shared = time.Since(r.began)
}

// behind returns the extracts that the standing has something new for, and
// reports on the others. err is that of finding the standing.
func (r *round) behind(ctx context.Context, err error) []Extract {
	if errors.Is(err, source.ErrNotReady) || ctx.Err() != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.extracts), func(e Extract) bool {
		done := err != nil || len(r.standing.Layers) == 0 || r.isAhead(e) || r.isIntact(e) && !r.hasNews(e)
		if done {
			r.report(ctx, outcome{Extract: e, err: err})
		}
		return done
	})
}

// isAhead keeps a file from going back in time.
func (r *round) isAhead(e Extract) bool {
	return e.HasFile() && r.standing.Time.Before(e.planetState().Time)
}

// hasNews allows for a diff that was published again, with a later time and more edits.
func (r *round) hasNews(e Extract) bool {
	at := e.planetState()
	return r.standing.Sequence > at.Sequence || r.standing.Sequence == at.Sequence && r.standing.Time.After(at.Time)
}

// isIntact reports whether diffs alone lie between the file and the standing.
func (r *round) isIntact(e Extract) bool { return e.basis == r.basis() && r.fileIsWhole(e) }

// cuttingIsCheaper weighs each extract's reading its changes against one cut's
// reading everything twice.
func (r *round) cuttingIsCheaper(extracts []Extract) bool {
	var changes int64
	for _, e := range extracts {
		if r.isIntact(e) {
			changed := layer.Objects(r.standing.ChangedSince(e.planetState()))
			if changes += changed; changed > maxPatchChanges || changes > maxPatchChanges+2*layer.Objects(r.standing.Layers) {
				return true
			}
		}
	}
	return false
}

// basis includes the public URL because each file's header names it.
func (r *round) basis() string { return r.standing.Basis + r.cfg.PublicURL }
