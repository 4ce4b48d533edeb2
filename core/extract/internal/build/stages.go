package build

import (
	"context"
	"errors"
	"slices"
	"time"

	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/quota"
	"freshet/core/extract/internal/source"
	"freshet/core/osm/cut"
	"freshet/core/retry"
)

func (r *round) plan(ctx context.Context) {
	r.again = true
	for _, e := range r.extracts {
		a, err := r.worker.catalog.Area(ctx, e.ID)
		if err == nil {
			e.Sources, err = r.sources.Regions.Choose(ctx, a, e.Choice().Named)
		}
		var sizes quota.Sizes
		if err == nil {
			sizes, err = r.worker.quota.Sizes(ctx, e.OwnerID, e.Sources)
		}
		if err != nil {
			e.Sources = ""
		}
		r.report(ctx, outcome{Extract: e, sizes: sizes, err: err})
	}
}

func (r *round) fetch(ctx context.Context) {
	r.again = true
	showing, done := context.WithCancel(ctx)
	defer done()
	go r.showProgress(showing)
	results := map[source.Choice]error{} // they differ in what their users named
	for _, e := range r.extracts {
		if err := r.worker.quota.Check(ctx, e, e.Sources); err != nil {
			e.Sources = "" // so that they count against nobody
			r.report(ctx, outcome{Extract: e, err: err})
			continue
		}
		err, tried := results[e.Choice()]
		if !tried {
			err = r.sources.Downloader.Fetch(ctx, e.Choice(), r.asked())
			results[e.Choice()] = err
		}
		if errors.Is(err, source.ErrRegionGone) {
			e.Sources = ""
		}
		r.report(ctx, outcome{Extract: e, err: err})
	}
}

// showProgress puts a download's progress where every node can see it. One runs at a time,
// so any other that is marked as begun was interrupted, and waits again.
func (r *round) showProgress(ctx context.Context) {
	_, _ = r.worker.db.Exec(ctx, `UPDATE task_progress SET downloading = (claim = $1) WHERE claim = $1 OR downloading`, r.claim) // it is only shown
	for shown := int64(0); retry.Sleep(ctx, dispatchEvery); {
		if have, size := r.sources.Downloader.Progress(r.set); have != shown {
			shown = have
			_, _ = r.worker.db.Exec(ctx, `UPDATE task_progress SET fetched = $2, fetch_size = $3 WHERE claim = $1`, r.claim, have, size) // it is only shown
		}
	}
}

// build cuts afresh. A first cut is of what is on disk, with its true age, and
// leaves catching up to an update; only sources of different days need the feed.
func (r *round) build(ctx context.Context) {
	err := r.takeSnapshot(ctx)
	if err == nil && (len(r.snapshot.Layers) == 0 || slices.ContainsFunc(r.extracts, r.isAhead)) {
		r.follow(ctx)
		err = r.takeSnapshot(ctx)
	} else {
		r.again = true
	}
	for some := range slices.Chunk(r.outdated(ctx, err), cut.PerPass) {
		r.builder(ctx).cut(ctx, some)
	}
}

// update patches what it can, and leaves the rest to a build.
func (r *round) update(ctx context.Context) {
	r.follow(ctx)
	extracts := r.outdated(ctx, r.takeSnapshot(ctx))
	extracts = slices.DeleteFunc(extracts, func(e catalog.Extract) bool {
		if r.isPatchable(ctx, e) {
			return false
		}
		e.Fingerprint = ""
		r.report(ctx, outcome{Extract: e, again: true})
		return true
	})
	if len(extracts) > 0 {
		r.builder(ctx).patchAll(ctx, extracts)
	}
}

func (r *round) takeSnapshot(ctx context.Context) (err error) {
	if r.snapshot, err = r.sources.Reader.Snapshot(ctx, r.set); err == nil {
		r.deltas = newDeltas(r.snapshot, r.worker.catalog.PublicURL)
	}
	return err
}

// follow accepts a recent answer of the feed, so that it is not asked for each
// of many rounds.
func (r *round) follow(ctx context.Context) {
	shortest := slices.MinFunc(r.extracts, func(a, b catalog.Extract) int { return int(a.Interval - b.Interval) }).Interval
	since := r.began.Add(-min(shortest, time.Minute) / 10)
	if r.again, r.feedErr = r.sources.Follower.Follow(ctx, r.set, since, r.asked()); r.feedErr == nil {
		r.checked = time.Now()
	}
	r.shared = time.Since(r.began)
}
