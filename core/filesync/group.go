package filesync

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/filesync/internal/listing"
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
