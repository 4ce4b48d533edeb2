package filesync

import (
	"context"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/retry"
	"freshet/core/store"
)

// Retry plans a job afresh, so that it ends equal to the source as that is now. A
// job that is active, or that completed with nothing missing, is returned as it is.
func (s *Service) Retry(ctx context.Context, id string) (Job, error) {
	j, err := s.Get(ctx, id)
	if err != nil || j.Active() || j.Status == Completed && !j.Retryable() {
		return j, err
	}
	if err := s.checkEnds(j, store.Store.URL); err != nil {
		return j, err
	}
	if !j.Retryable() {
		return j, fault.New(fault.Conflict, "the Job Manager does not take up an aborted job; start a new sync")
	}
	if err := s.reopenRemote(ctx, j); err != nil {
		return j, err
	}
	if err := s.change(ctx, j.number, func(tx *db.Tx, j Job) error { return s.reopen(ctx, tx, j) }); err != nil {
		return j, err
	}
	return load(ctx, s.db, j.number)
}

func (s *Service) reopen(ctx context.Context, tx *db.Tx, j Job) error {
	if !j.Retryable() {
		return nil
	}
	if err := checkRivals(ctx, tx, j); err != nil {
		return err
	}
	status, first, batches := Pending, listing, 0
	if j.Deletion {
		status, first, batches = InProgress, copying, 1
	}
	err := update(ctx, tx, j, `status = $2, stage = $3, batches = $4, round = round + 1, reason = '', warning = '',
		started_at = NULL, ended_at = NULL, offered = (remote_id <> ''), batches_done = 0, batches_failed = 0,
		files_listed = 0, files_excluded = 0, files_total = 0, files_copied = 0, files_skipped = 0, files_failed = 0, files_missing = 0,
		bytes_total = 0, bytes_copied = 0, bytes_skipped = 0`, status, first, batches)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `DELETE FROM sync_failures WHERE sync = $1`, j.number); err != nil {
		return err
	}
	return s.plans.Enqueue(ctx, tx, ref{j.number})
}

// dropBatches removes the rows of earlier rounds and attempts. It first waits for
// their claims to be given up: a claim names temporary files, and its lane could
// otherwise put an old version of a file over a new one.
func (p *plan) dropBatches(ctx context.Context) error {
	for {
		claimed, err := db.One[int](ctx, p.db, `SELECT COUNT(*) FROM sync_batches WHERE sync = $1 AND claim <> ''`, p.job.number)
		if err != nil {
			return err
		}
		if claimed == 0 {
			break
		}
		if !retry.Sleep(ctx, watchInterval) {
			return ctx.Err()
		}
	}
	return p.step(ctx, func(tx *db.Tx, j Job) error {
		for _, table := range []string{"sync_batches", "sync_batch_files", "sync_failures"} {
			if _, err := tx.Exec(ctx, `DELETE FROM `+table+` WHERE sync = $1`, j.number); err != nil {
				return err
			}
		}
		return nil
	})
}
