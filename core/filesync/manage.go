package filesync

import (
	"context"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/store"
)

// end is the only way in which a job ends. Batches that a lane holds are left to it.
func (s *Service) end(ctx context.Context, tx *db.Tx, j Job, status Status, reason string) error {
	j.Status, j.Reason, j.Ended = status, db.Text(reason), time.Now()
	if err := update(ctx, tx, j, `status = $2, reason = $3, ended_at = $4, planner = ''`, j.Status, j.Reason, j.Ended); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `UPDATE sync_batches SET status = $3 WHERE sync = $1 AND status = $2`, j.number, Pending, Aborted); err != nil {
		return err
	}
	tx.AfterCommit(func() {
		s.log.Info("sync ended", "sync", j.ID, "status", j.Status, "reason", j.Reason,
			"copied", j.Files.Copied, "skipped", j.Files.Skipped, "failed", j.Files.Failed)
	})
	if j.offered && status != Completed {
		if err := s.closings.Enqueue(ctx, tx, ref{j.number}); err != nil {
			return err
		}
	}
	return s.announce(ctx, tx, j)
}

// Cancel aborts a job, unless it has ended. What has been copied stays.
func (s *Service) Cancel(ctx context.Context, id string) (Job, error) {
	j, err := s.Get(ctx, id)
	if err != nil {
		return j, err
	}
	err = s.change(ctx, j.number, func(tx *db.Tx, j Job) error {
		if !j.Active() {
			return nil
		}
		return s.end(ctx, tx, j, Aborted, "it was cancelled")
	})
	if err != nil {
		return j, err
	}
	return load(ctx, s.db, j.number)
}

// Retry takes up a failed or aborted job, and does only what is left of it.
// Any other job is returned as it is.
func (s *Service) Retry(ctx context.Context, id string) (Job, error) {
	j, err := s.Get(ctx, id)
	if err != nil || j.Active() || j.Status == Completed {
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
	if j.Active() {
		return nil
	}
	if err := checkRivals(ctx, tx, j); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `
		UPDATE sync_batches SET status = $2, files_failed = 0, attempts = 0, due_at = NULL
		WHERE sync = $1 AND status IN ($3, $4)`, j.number, Pending, Failed, Aborted)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `DELETE FROM sync_failures WHERE sync = $1 AND batch > 0`, j.number); err != nil {
		return err
	}
	if j.Status, j.Ended = InProgress, (time.Time{}); j.Started.IsZero() && !j.Deletion {
		j.Status = Pending
	}
	if j.Batches.Failed = 0; !j.external {
		j.Files.Failed = 0
	}
	err = update(ctx, tx, j, `status = $2, reason = '', ended_at = NULL, round = round + 1, batches_failed = 0, files_failed = $3,
		offered = (remote_id <> '')`, j.Status, j.Files.Failed)
	switch {
	case err != nil:
		return err
	case j.Started.IsZero():
		return s.plans.Enqueue(ctx, tx, ref{j.number})
	case j.external:
		return nil
	}
	if err := s.beginCopying(ctx, tx, j); err != nil {
		return err
	}
	return s.endIfSettled(ctx, tx, j) // its last group may have arrived after a cancel
}
