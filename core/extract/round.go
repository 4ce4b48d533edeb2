package extract

import (
	"context"
	"errors"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/source"
	"freshet/core/osm/layer"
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
}

// runRound records an outcome for each extract, or else leaves it due.
func (s *Service) runRound(ctx context.Context, token claim, work func(*round, context.Context)) error {
	extracts, err := db.All(ctx, s.db, s.scanExtract, selectExtracts+` WHERE claim = $1 AND NOT revoked ORDER BY t.id`, token)
	if err != nil {
		return err
	}
	if len(extracts) > 0 {
		r := &round{Service: s, claim: token, extracts: extracts, set: extracts[0].sources, began: time.Now()}
		if err := r.run(ctx, work); err != nil {
			return err
		}
	}
	defer s.dispatcher.Wake()
	defer s.tidy.Wake()
	_, err = s.db.Exec(ctx, `UPDATE tasks SET claim = '', stage = '' WHERE claim = $1`, token)
	return err
}

func (r *round) run(ctx context.Context, work func(*round, context.Context)) (err error) {
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	r.rounds.Store(r.claim, cancel)
	defer r.rounds.Delete(r.claim)

	r.outcomes = make(chan outcome, len(r.extracts))
	recorded := make(chan error)
	go func() { recorded <- r.record(context.WithoutCancel(ctx)) }()
	defer func() {
		close(r.outcomes)
		err = <-recorded
	}()
	work(r, working)
	return nil
}

// report hands in an extract's outcome. Being cancelled is none.
func (r *round) report(ctx context.Context, o outcome) {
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
			e.sources, err = r.sources.Choose(ctx, a, e.Region)
		}
		r.report(ctx, outcome{Extract: e, err: err})
	}
}

func (r *round) fetch(ctx context.Context) {
	r.again = true
	err := r.sources.Fetch(ctx, r.set, r.asked())
	if errors.Is(err, source.ErrRegionGone) {
		for i := range r.extracts {
			r.extracts[i].sources = ""
		}
	}
	r.reportAll(ctx, r.extracts, outcome{err: err})
}

// build publishes what is on disk, with its true age, and leaves catching up to
// an update. Only sources of different days cannot be cut without the feed.
func (r *round) build(ctx context.Context) {
	err := r.stand(ctx)
	if err == nil && len(r.standing.Layers) == 0 {
		r.follow(ctx)
		err = r.stand(ctx)
	}
	r.again = r.again || r.checked.IsZero()
	r.refresh(ctx, err)
}

func (r *round) update(ctx context.Context) {
	r.follow(ctx)
	r.refresh(ctx, r.stand(ctx))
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
	if asked := r.asked(); asked.After(since) {
		since = asked
	}
	if r.again, r.trouble = r.sources.Follow(ctx, r.set, since); r.trouble == nil {
		r.checked = time.Now()
	}
	r.shared = time.Since(r.began)
}

// refresh brings each extract to the standing in the cheapest way.
func (r *round) refresh(ctx context.Context, err error) {
	if errors.Is(err, source.ErrNotReady) || ctx.Err() != nil {
		return
	} else if err != nil {
		r.reportAll(ctx, r.extracts, outcome{err: err})
		return
	}
	var toCut, toPatch []Extract
	var changes, most int64
	for _, e := range r.extracts {
		switch intact := e.basis == r.basis() && r.fileExists(e); {
		case len(r.standing.Layers) == 0, intact && r.standing.Sequence <= e.Sequence, !intact && e.HasFile() && r.standing.Time.Before(e.DataTime):
			r.report(ctx, outcome{Extract: e}) // a file never goes back in time
		case intact:
			changed := layer.Objects(r.standing.ChangedSince(e.Sequence))
			toPatch, changes, most = append(toPatch, e), changes+changed, max(most, changed)
		default:
			toCut = append(toCut, e)
		}
	}
	// Each extract reads its changes, while a cut reads all, twice, for many.
	if most > maxPatchChanges || changes > maxPatchChanges+2*layer.Objects(r.standing.Layers) {
		toCut, toPatch = append(toCut, toPatch...), nil
	}
	r.patchAll(ctx, toPatch)
	r.cutAll(ctx, toCut)
}

// basis includes the public URL because each file's header names it.
func (r *round) basis() string { return r.standing.Basis + r.cfg.PublicURL }
