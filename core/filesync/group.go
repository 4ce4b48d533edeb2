package filesync

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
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
	finalErr    error // what interrupted the final batch

	limit    *store.Limit
	progress store.Progress
	reported syncjob.Step // all of the progress so far, and when that was
}

func (g *group) isFinal() bool { return len(g.batches) == 1 && len(g.batches[0].files) == 0 }

// step returns the progress since it was last asked for.
func (g *group) step() syncjob.Step {
	before := g.reported
	g.reported = syncjob.Step{Since: time.Now(), Files: g.progress.Files.Load(), Bytes: g.progress.Bytes.Load(), Moved: g.progress.Moved.Load()}
	return syncjob.Step{Since: before.Since, Files: g.reported.Files - before.Files, Bytes: g.reported.Bytes - before.Bytes, Moved: g.reported.Moved - before.Moved}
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
		if j.BandwidthLimit > 0 { // so that the first group is short too
			files = min(files, 1+int(float64(j.BandwidthLimit)*float64(j.Files.Total)/float64(max(1, j.Bytes.Total))))
		}
		_, err = tx.Exec(ctx, `
			UPDATE sync_batches SET status = $2, lane = $3, claim = $4, files_under_way = 0, bytes_under_way = 0 WHERE sync = $1 AND number IN (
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
	*listing.File
	outcome *store.Outcome
}

// due returns the files to copy, by rank. Those that the listing found fault with
// get their outcomes at once.
func (g *group) due() map[int64][]dueFile {
	ranks := map[int64][]dueFile{}
	for _, b := range g.batches {
		for i := range b.files {
			switch f := &b.files[i]; {
			case f.FailedIn == g.job.Generation:
			case f.Problem != "":
				b.outcomes[i].Err = errors.New(f.Problem)
			default:
				ranks[f.Rank()] = append(ranks[f.Rank()], dueFile{f, &b.outcomes[i]})
			}
		}
	}
	return ranks
}

// copy has each rank on disk before it begins the next.
func (g *group) copy(ctx context.Context, q db.Querier, stores *syncjob.Stores, changes changer) {
	ranks := g.due()
	for _, rank := range slices.Sorted(maps.Keys(ranks)) {
		files := ranks[rank]
		from, to, err := stores.Ends(g.job)
		if err == nil && files[0].Blocked {
			err = g.makeWay(ctx, q, changes)
		}
		if err == nil && files[0].Level > 0 {
			files, err = g.withoutHeldBack(ctx, q, from, files)
		}
		if err == nil {
			g.copyRank(ctx, from, to, files)
		} else {
			for _, f := range ranks[rank] {
				f.outcome.Err = err
			}
		}
		if g.interrupted = ctx.Err() != nil || g.diskFull != nil; g.interrupted {
			return
		}
	}
}

// fileLists are reused, since making them anew takes a twentieth of an unchanged resync.
var fileLists = sync.Pool{New: func() any { return new([]store.File) }}

func (g *group) copyRank(ctx context.Context, from, to store.Store, due []dueFile) {
	list := fileLists.Get().(*[]store.File)
	defer fileLists.Put(list)
	files := slices.Grow((*list)[:0], len(due))[:len(due)]
	*list = files
	for i, f := range due {
		files[i] = store.File{
			Path: f.Path, Target: g.job.Target(f.Path), Listed: f.Listed(), There: f.There.Stored(), Absent: f.Absent, Blocked: f.Blocked,
			Exact: f.Level > 0, // a tileset that has changed may name files that were never listed
		}
	}
	run := store.Copy{
		From: from, To: to, Tag: g.lease, DryRun: g.job.DryRun, Verify: g.job.Verify, Fresh: g.job.Fresh && g.job.Generation == 1,
		Limit: g.limit, Progress: &g.progress,
	}
	for i, outcome := range run.Run(ctx, files) {
		*due[i].outcome = outcome
		if g.diskFull == nil && outcome.Err != nil && store.DiskFull(outcome.Err) {
			g.diskFull = outcome.Err
		}
	}
}

// notMadeWay is why a blocked file was not copied. It is as transient as its cause.
type notMadeWay struct{ error }

func (notMadeWay) Error() string {
	return "something else is in its place at the destination, and nothing is deleted while other files fail"
}

func (n notMadeWay) Unwrap() error { return n.error }

// makeWay deletes what is in the way of blocked files, unless a file has failed. That cannot
// wait for the end, as the other deletions do.
func (g *group) makeWay(ctx context.Context, q db.Querier, changes changer) error {
	failed, err := g.failedSoFar(ctx, q)
	if err != nil {
		return err
	}
	var cause error
	for _, err := range failed {
		if cause == nil || store.Transient(cause) {
			cause = err
		}
	}
	if cause != nil {
		return notMadeWay{cause}
	}
	return changes.deleteInTheWay(ctx)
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
