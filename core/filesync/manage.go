package filesync

import (
	"context"
	"time"

	"freshet/core/db"
)

// end is the only way in which a job ends. It leaves the batches alone, so that it
// writes little however large the job: a cancel must work on a full disk.
func (s *Service) end(ctx context.Context, tx *db.Tx, j Job, status Status, reason string) error {
	j.Status, j.Reason, j.Ended = status, db.Text(reason), time.Now()
	if err := update(ctx, tx, j, `status = $2, reason = $3, ended_at = $4, planner = ''`, j.Status, j.Reason, j.Ended); err != nil {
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
