package filesync

import (
	"context"
	"fmt"
	"time"

	"freshet/core/db"
	"freshet/core/store"
)

const maxAttempts = 5

// settlement adds a group's outcomes to its job.
type settlement struct {
	*Service
	tx    *db.Tx
	group *group
	job   Job // as it will be
}

// settle counts a group and gives up its claim, unless that was lost already.
func (s *Service) settle(ctx context.Context, g *group) error {
	return s.change(ctx, g.job.number, func(tx *db.Tx, j Job) error {
		held, err := db.One[int](ctx, tx, `SELECT COUNT(*) FROM sync_batches WHERE `+underClaim, j.number, InProgress, g.claim)
		if err != nil || held == 0 {
			return err
		}
		st := settlement{s, tx, g, j}
		for _, b := range g.batches {
			if err := st.batch(ctx, b); err != nil {
				return err
			}
		}
		if err := st.completeRest(ctx); err != nil {
			return err
		}
		tx.AfterCommit(func() { s.addToTotals(j, st.job) })
		return st.save(ctx)
	})
}

func (s *Service) addToTotals(before, after Job) {
	if !after.DryRun {
		s.totals.copied.Add(after.Files.Copied - before.Files.Copied)
		s.totals.skipped.Add(after.Files.Skipped - before.Files.Skipped)
		s.totals.failed.Add(after.Files.Failed - before.Files.Failed)
		s.totals.bytes.Add(after.Bytes.Copied - before.Bytes.Copied)
	}
}

const underClaim = `sync = $1 AND status = $2 AND claim = $3`

// batch counts a batch's files, and updates its rows unless all of them arrived.
func (st *settlement) batch(ctx context.Context, b claimed) error {
	var left []file
	var failures []Failure
	var failed int
	for i, f := range b.files {
		switch outcome := b.outcomes[i]; {
		case f.FailedIn == st.job.round:
			failed++
		case outcome.Err == nil:
			st.count(f, outcome)
			continue
		case st.givesUp(b, outcome.Err):
			f.FailedIn, failed = st.job.round, failed+1
			failures = append(failures, Failure{f.Path, outcome.Err.Error()})
		}
		left = append(left, f)
	}
	if len(left) == 0 {
		return nil
	}
	st.job.Files.Failed += int64(len(failures))
	if err := addFailures(ctx, st.tx, st.job, b.number, failures); err != nil {
		return err
	}
	return st.release(ctx, b, left, failed)
}

func (st *settlement) givesUp(b claimed, err error) bool {
	if st.group.interrupted || st.group.job.round != st.job.round {
		return false
	}
	return b.attempts+1 >= maxAttempts || !store.Transient(err)
}

func (st *settlement) count(f file, outcome store.Outcome) {
	st.job.Bytes.Total += outcome.Size - f.Size // it was named, or has changed since the listing
	if outcome.Skipped {
		st.job.Files.Skipped++
		st.job.Bytes.Skipped += outcome.Size
	} else {
		st.job.Files.Copied++
		st.job.Bytes.Copied += outcome.Size
	}
}

// release keeps the files that are left, of which so many have failed.
func (st *settlement) release(ctx context.Context, b claimed, left []file, failed int) error {
	status, due := Pending, time.Time{}
	if !st.group.interrupted {
		b.attempts++
		due = time.Now().Add(st.backoff(b.attempts))
	}
	if failed == len(left) {
		status = Failed
		st.job.Batches.Failed++
	}
	if _, err := st.tx.Exec(ctx, `UPDATE sync_batch_files SET files = $3 WHERE sync = $1 AND batch = $2`, st.job.number, b.number, packFiles(left)); err != nil {
		return err
	}
	_, err := st.tx.Exec(ctx, `
		UPDATE sync_batches SET status = $3, files_failed = $4, attempts = $5, due_at = $6, lane = '', claim = ''
		WHERE sync = $1 AND number = $2`, st.job.number, b.number, status, failed, b.attempts, due)
	return err
}

// completeRest completes the batches that are still under the claim.
func (st *settlement) completeRest(ctx context.Context) error {
	_, err := st.tx.Exec(ctx, `DELETE FROM sync_batch_files WHERE sync = $1 AND batch IN (SELECT number FROM sync_batches WHERE `+underClaim+`)`,
		st.job.number, InProgress, st.group.claim)
	if err != nil {
		return err
	}
	done, err := st.tx.Exec(ctx, `UPDATE sync_batches SET status = $4, attempts = attempts + 1, lane = '', claim = '' WHERE `+underClaim,
		st.job.number, InProgress, st.group.claim, Completed)
	st.job.Batches.Done += done
	return err
}

func (st *settlement) save(ctx context.Context) error {
	j := st.job
	if j.stage != copying {
		return nil // a retry is planning afresh, and counts from zero
	}
	err := update(ctx, st.tx, j, `batches_done = $2, batches_failed = $3, files_copied = $4, files_skipped = $5, files_failed = $6,
		bytes_total = $7, bytes_copied = $8, bytes_skipped = $9`,
		j.Batches.Done, j.Batches.Failed, j.Files.Copied, j.Files.Skipped, j.Files.Failed, j.Bytes.Total, j.Bytes.Copied, j.Bytes.Skipped)
	if err != nil {
		return err
	}
	if full := st.group.diskFull; full != nil && j.Active() {
		// Every other file would fail too, and each failure takes a row.
		return st.end(ctx, st.tx, j, Failed, outOfSpace(full).Error())
	}
	return st.endIfSettled(ctx, st.tx, j)
}

// endIfSettled ends an active job that has no batch left to try.
func (s *Service) endIfSettled(ctx context.Context, tx *db.Tx, j Job) error {
	switch {
	case !j.Active() || j.Batches.Done+j.Batches.Failed < j.Batches.Total:
		return nil
	case j.Files.Failed == 0:
		return s.end(ctx, tx, j, Completed, "")
	}
	first, err := db.OneFunc(ctx, tx, func(row db.Scanner) (f Failure, err error) {
		err = row.Scan(&f.Path, &f.Reason)
		return f, err
	}, `SELECT path, reason FROM sync_failures WHERE sync = $1 AND batch > 0 ORDER BY batch, path LIMIT 1`, j.number)
	if err != nil {
		return err
	}
	return s.end(ctx, tx, j, Failed, fmt.Sprintf("%s could not be copied, such as %q: %s", files(j.Files.Failed), first.Path, first.Reason))
}
