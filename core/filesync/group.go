package filesync

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/store"
)

// group is the batches that a worker holds under one lease.
type group struct {
	job         Job
	lease       string
	batches     []leasedBatch
	interrupted bool  // so a file with an error has not had its chance
	diskFull    error // what interrupted it, if that was a lack of space
}

type leasedBatch struct {
	Number   int64
	Attempts int
	Packed   []byte

	files    []listing.File
	outcomes []store.Outcome // by file
}

var errNotTried = errors.New("the copy was interrupted")

// lease takes the next batches that are due, up to about so many files.
func (w copyWorker) lease(ctx context.Context, id workerID, files int) (*group, error) {
	g := &group{lease: rand.Text()}
	err := w.rows.Change(ctx, id.Sync, func(tx *db.Tx, j Job) error {
		if g.job = j; !j.Copying() {
			return nil
		}
		ended, err := endedUpTo(ctx, tx, j)
		if err != nil {
			return err
		}
		// The last batches are shared out, so that the workers end together.
		share := (j.Batches.Total - j.Batches.Done - j.Batches.Failed) / w.count()
		_, err = tx.Exec(ctx, `
			UPDATE sync_batches SET status = $2, lane = $3, claim = $4 WHERE sync = $1 AND number IN (
				SELECT number FROM sync_batches WHERE sync = $1 AND status = $5 AND (due_at IS NULL OR due_at <= $6) AND waits_for <= $8
				ORDER BY number LIMIT $7)`,
			j.Number, InProgress, id.ID, g.lease, Pending, time.Now(), max(1, min(int64(files/j.BatchSize), share)), ended)
		return err
	})
	if err != nil {
		return nil, err
	}
	return loadGroup(ctx, w.rows.DB, g.job, g.lease)
}

// endedUpTo returns the number up to which every batch has completed or failed.
func endedUpTo(ctx context.Context, q db.Querier, j Job) (int64, error) {
	ended := j.Batches.Total
	for _, status := range []Status{Pending, InProgress} {
		first, err := db.All[int64](ctx, q, `SELECT number FROM sync_batches WHERE sync = $1 AND status = $2 ORDER BY number LIMIT 1`, j.Number, status)
		if err != nil {
			return 0, err
		}
		if len(first) > 0 {
			ended = min(ended, first[0]-1)
		}
	}
	return ended, nil
}

func loadGroup(ctx context.Context, q db.Querier, j Job, lease string) (*group, error) {
	batches, err := db.All[leasedBatch](ctx, q, `
		SELECT b.number, b.attempts, f.files AS packed FROM sync_batches b JOIN sync_batch_files f ON f.sync = b.sync AND f.batch = b.number
		WHERE b.sync = $1 AND b.status = $2 AND b.claim = $3 ORDER BY b.number`, j.Number, InProgress, lease)
	for i := range batches {
		b := &batches[i]
		if b.files, err = listing.Unpack(b.Packed); err != nil {
			return nil, fmt.Errorf("read task %d of sync %s: %w", b.Number, j.ID, err)
		}
		b.outcomes = slices.Repeat([]store.Outcome{{Err: errNotTried}}, len(b.files))
	}
	return &group{job: j, lease: lease, batches: batches}, err
}

func (g *group) size() (files int) {
	for _, b := range g.batches {
		files += len(b.files)
	}
	return files
}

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
