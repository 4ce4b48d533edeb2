package filesync

import (
	"context"
	"errors"
	"maps"
	"slices"

	"freshet/core/db"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/store"
)

var errFailedEarlier = errors.New("it could not be copied")

// dueFile is a file to copy, and where to note its outcome.
type dueFile struct {
	store.File
	outcome *store.Outcome
}

// due returns the files to copy, by level. Those that the listing found fault with
// get their outcomes at once.
func (g *group) due() map[int64][]dueFile {
	levels := map[int64][]dueFile{}
	for _, b := range g.batches {
		for i, f := range b.files {
			switch {
			case f.FailedIn == g.job.Generation:
			case f.Problem != "":
				b.outcomes[i].Err = errors.New(f.Problem)
			default:
				// A tileset that has changed may name files that were never listed.
				due := store.File{Path: f.Path, Target: g.job.Target(f.Path), Listed: f.Listed(), Exact: f.Level > 0}
				levels[f.Level] = append(levels[f.Level], dueFile{due, &b.outcomes[i]})
			}
		}
	}
	return levels
}

// copy has each level on disk before it begins the next.
func (g *group) copy(ctx context.Context, q db.Querier, stores *syncjob.Stores) {
	levels := g.due()
	for _, level := range slices.Sorted(maps.Keys(levels)) {
		files := levels[level]
		from, to, err := stores.Ends(g.job)
		if err == nil && level > 0 {
			files, err = g.withoutHeldBack(ctx, q, from, files)
		}
		if err == nil {
			g.copyLevel(ctx, from, to, files)
		} else {
			for _, f := range levels[level] {
				f.outcome.Err = err
			}
		}
		if g.interrupted = ctx.Err() != nil || g.diskFull != nil; g.interrupted {
			return
		}
	}
}

func (g *group) copyLevel(ctx context.Context, from, to store.Store, due []dueFile) {
	files := make([]store.File, len(due))
	for i, f := range due {
		files[i] = f.File
	}
	run := store.Copy{From: from, To: to, Tag: g.lease, DryRun: g.job.DryRun, Fresh: g.job.Fresh && g.job.Generation == 1}
	for i, outcome := range run.Run(ctx, files) {
		*due[i].outcome = outcome
		if g.diskFull == nil && outcome.Err != nil && store.DiskFull(outcome.Err) {
			g.diskFull = outcome.Err
		}
	}
}

// withoutHeldBack gives an outcome to each tileset that names a failed file, and
// returns the others.
func (g *group) withoutHeldBack(ctx context.Context, q db.Querier, from store.Store, tilesets []dueFile) (ready []dueFile, err error) {
	failed, err := g.failedSoFar(ctx, q)
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(tilesets))
	for i, f := range tilesets {
		paths[i] = f.Path
	}
	for i, err := range failed.HoldBack(ctx, from, paths...) {
		if err != nil {
			tilesets[i].outcome.Err = err
		} else {
			ready = append(ready, tilesets[i])
		}
	}
	return ready, nil
}

// failedSoFar returns the job's failures, and the files that this group has tried in vain.
func (g *group) failedSoFar(ctx context.Context, q db.Querier) (listing.Failed, error) {
	paths, err := db.All[[]byte](ctx, q, `SELECT path FROM sync_failures WHERE sync = $1 AND batch > 0`, g.job.Number)
	failed := make(listing.Failed, len(paths))
	for _, path := range paths {
		failed[string(path)] = errFailedEarlier
	}
	for _, b := range g.batches {
		for i, f := range b.files {
			if err := b.outcomes[i].Err; err != nil && !errors.Is(err, errNotTried) {
				failed[f.Path] = err
			}
		}
	}
	return failed, err
}
