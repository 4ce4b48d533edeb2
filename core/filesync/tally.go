package filesync

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"freshet/core/db"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/retry"
	"freshet/core/store"
)

const maxAttempts = 5

// tally adds a group's outcomes to its job, in one transaction.
type tally struct {
	rows    *syncjob.Rows
	backoff retry.Backoff
	tx      *db.Tx
	group   *group
	job     Job // as it will be
}

// record counts a group and gives up its lease, unless that was lost already.
func (w copyWorker) record(ctx context.Context, g *group) error {
	return w.rows.Change(ctx, g.job.Number, func(tx *db.Tx, j Job) error {
		held, err := db.One[int](ctx, tx, `SELECT COUNT(*) FROM sync_batches WHERE `+underLease, j.Number, InProgress, g.lease)
		if err != nil || held == 0 {
			return err
		}
		t := tally{w.rows, w.backoff, tx, g, j}
		for _, b := range g.batches {
			if err := t.batch(ctx, b); err != nil {
				return err
			}
		}
		if err := t.completeRest(ctx); err != nil {
			return err
		}
		tx.AfterCommit(func() { w.totals.add(j, t.job) })
		return t.save(ctx)
	})
}

// totals counts what this process has done since it started.
type totals struct{ copied, skipped, failed, bytes atomic.Int64 }

func (t *totals) add(before, after Job) {
	if !after.DryRun {
		t.copied.Add(after.Files.Copied - before.Files.Copied)
		t.skipped.Add(after.Files.Skipped - before.Files.Skipped)
		t.failed.Add(after.Files.Failed - before.Files.Failed)
		t.bytes.Add(after.Bytes.Copied - before.Bytes.Copied)
	}
}

const underLease = `sync = $1 AND status = $2 AND claim = $3`

// batch counts a batch's files, and updates its rows unless all of them arrived.
func (t *tally) batch(ctx context.Context, b leasedBatch) error {
	var left []listing.File
	var failures []Failure
	var failed int
	for i, f := range b.files {
		switch outcome := b.outcomes[i]; {
		case f.FailedIn == t.job.Generation:
			failed++
		case outcome.Err == nil:
			t.count(f, outcome)
			continue
		case t.givesUp(b, outcome.Err):
			f.FailedIn, failed = t.job.Generation, failed+1
			failures = append(failures, Failure{Path: f.Path, Reason: outcome.Err.Error()})
		}
		left = append(left, f)
	}
	if len(left) == 0 {
		return nil
	}
	t.job.Files.Failed += int64(len(failures))
	if err := syncjob.AddFailures(ctx, t.tx, t.job, b.Number, failures); err != nil {
		return err
	}
	return t.release(ctx, b, left, failed)
}

func (t *tally) givesUp(b leasedBatch, err error) bool {
	if t.group.interrupted || t.group.job.Generation != t.job.Generation {
		return false
	}
	return b.Attempts+1 >= maxAttempts || !store.Transient(err)
}

func (t *tally) count(f listing.File, outcome store.Outcome) {
	t.job.Bytes.Total += outcome.Size - f.Size // it was named, or has changed since the listing
	if outcome.Skipped {
		t.job.Files.Skipped++
		t.job.Bytes.Skipped += outcome.Size
	} else {
		t.job.Files.Copied++
		t.job.Bytes.Copied += outcome.Size
	}
}

// release keeps the files that are left, of which so many have failed.
func (t *tally) release(ctx context.Context, b leasedBatch, left []listing.File, failed int) error {
	status, due := Pending, time.Time{}
	if !t.group.interrupted {
		b.Attempts++
		due = time.Now().Add(t.backoff.After(b.Attempts))
	}
	if failed == len(left) {
		status = Failed
		t.job.Batches.Failed++
	}
	if _, err := t.tx.Exec(ctx, `UPDATE sync_batch_files SET files = $3 WHERE sync = $1 AND batch = $2`, t.job.Number, b.Number, listing.Pack(left)); err != nil {
		return err
	}
	_, err := t.tx.Exec(ctx, `
		UPDATE sync_batches SET status = $3, files_failed = $4, attempts = $5, due_at = $6, lane = '', claim = ''
		WHERE sync = $1 AND number = $2`, t.job.Number, b.Number, status, failed, b.Attempts, due)
	return err
}

// completeRest completes the batches that are still under the lease.
func (t *tally) completeRest(ctx context.Context) error {
	_, err := t.tx.Exec(ctx, `DELETE FROM sync_batch_files WHERE sync = $1 AND batch IN (SELECT number FROM sync_batches WHERE `+underLease+`)`,
		t.job.Number, InProgress, t.group.lease)
	if err != nil {
		return err
	}
	done, err := t.tx.Exec(ctx, `UPDATE sync_batches SET status = $4, attempts = attempts + 1, lane = '', claim = '' WHERE `+underLease,
		t.job.Number, InProgress, t.group.lease, Completed)
	t.job.Batches.Done += done
	return err
}

// save writes the job's counts, and ends it if no batch is left to try.
func (t *tally) save(ctx context.Context) error {
	j := t.job
	if j.StoredStage != syncjob.Copying {
		return nil // a retry is planning afresh, and counts from zero
	}
	err := syncjob.Update(ctx, t.tx, j, `batches_done = $2, batches_failed = $3, files_copied = $4, files_skipped = $5, files_failed = $6,
		bytes_total = $7, bytes_copied = $8, bytes_skipped = $9`,
		j.Batches.Done, j.Batches.Failed, j.Files.Copied, j.Files.Skipped, j.Files.Failed, j.Bytes.Total, j.Bytes.Copied, j.Bytes.Skipped)
	switch {
	case err != nil || !j.Active():
		return err
	case t.group.diskFull != nil:
		// Every other file would fail too, and each failure takes a row.
		return t.rows.End(ctx, t.tx, j, Failed, syncjob.OutOfSpace(t.group.diskFull).Error())
	case j.Batches.Done+j.Batches.Failed < j.Batches.Total:
		return nil
	case j.Files.Failed == 0:
		return t.rows.End(ctx, t.tx, j, Completed, "")
	}
	first, err := db.One[Failure](ctx, t.tx, `SELECT path, reason FROM sync_failures WHERE sync = $1 AND batch > 0 ORDER BY batch, path LIMIT 1`, j.Number)
	if err != nil {
		return err
	}
	return t.rows.End(ctx, t.tx, j, Failed, fmt.Sprintf("%s could not be copied, such as %q: %s", listing.CountFiles(j.Files.Failed), first.Path, first.Reason))
}
