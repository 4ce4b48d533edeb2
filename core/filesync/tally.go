package filesync

import (
	"context"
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

	wouldCopy []syncjob.Change // in a dry run
}

// record counts a group and gives up its lease, unless that was lost already.
func (w copyWorker) record(ctx context.Context, g *group) error {
	return w.rows.Change(ctx, g.job.Number, func(tx *db.Tx, j Job) error {
		if held, err := holds(ctx, tx, j, g.lease); err != nil || !held {
			return err
		}
		t := tally{rows: w.rows, backoff: w.backoff, tx: tx, group: g, job: j}
		if g.isFinal() {
			return t.finalBatch(ctx)
		}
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

func holds(ctx context.Context, tx *db.Tx, j Job, lease string) (bool, error) {
	return db.One[bool](ctx, tx, `SELECT EXISTS (SELECT 1 FROM sync_batches WHERE `+underLease+`)`, j.Number, InProgress, lease)
}

// finalBatch gives up its lease, and ends the job unless it was interrupted.
func (t *tally) finalBatch(ctx context.Context) error {
	status := Completed
	if t.group.interrupted {
		status = Pending
	}
	_, err := t.tx.Exec(ctx, `UPDATE sync_batches SET status = $4, lane = '', claim = '' WHERE `+underLease, t.job.Number, InProgress, t.group.lease, status)
	if err != nil || status == Pending || !t.job.Copying() {
		return err
	}
	return t.rows.Conclude(ctx, t.tx, t.job)
}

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
		return
	}
	t.job.Files.Copied++
	t.job.Bytes.Copied += outcome.Size
	if t.job.DryRun {
		t.wouldCopy = append(t.wouldCopy, syncjob.Change{Action: syncjob.Copy, Number: t.job.Files.Copied, Path: t.job.Target(f.Path), Size: outcome.Size})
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
	if err := syncjob.AddChanges(ctx, t.tx, j, t.wouldCopy); err != nil {
		return err
	}
	if !t.group.interrupted {
		j.Pace = j.Pace.Add(t.group.step(), time.Now())
	}
	err := syncjob.Update(ctx, t.tx, j, `batches_done = $2, batches_failed = $3, files_copied = $4, files_skipped = $5, files_failed = $6,
		bytes_total = $7, bytes_copied = $8, bytes_skipped = $9, pace = $10`,
		j.Batches.Done, j.Batches.Failed, j.Files.Copied, j.Files.Skipped, j.Files.Failed, j.Bytes.Total, j.Bytes.Copied, j.Bytes.Skipped, j.Pace)
	switch {
	case err != nil || !j.Active():
		return err
	case t.group.diskFull != nil:
		// Every other file would fail too, and each failure takes a row.
		return t.rows.End(ctx, t.tx, j, Failed, syncjob.OutOfSpace(t.group.diskFull).Error())
	case !j.BatchesEnded():
		return nil
	}
	hasFinal, err := db.One[bool](ctx, t.tx, `SELECT EXISTS (SELECT 1 FROM sync_batches WHERE sync = $1 AND number = $2)`, j.Number, j.FinalBatch())
	if err != nil || hasFinal {
		return err
	}
	return t.rows.Conclude(ctx, t.tx, j)
}
