package filesync

import (
	"context"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/retry"
	"freshet/core/store"
)

// Cancel aborts a job, unless it has ended. What has been copied stays.
func (s *Service) Cancel(ctx context.Context, id string) (Job, error) {
	j, err := s.Get(ctx, id)
	if err != nil {
		return j, err
	}
	if err := s.rows.Change(ctx, j.Number, func(tx *db.Tx, j Job) error { return s.rows.End(ctx, tx, j, Aborted, "it was cancelled") }); err != nil {
		return j, err
	}
	return s.rows.Load(ctx, j.Number)
}

// Again starts a new job with the settings of an earlier one, as a dry run or for real.
func (s *Service) Again(ctx context.Context, earlier Job, dryRun bool) (Job, error) {
	if earlier.Deletion {
		return Job{}, fault.New(fault.Conflict, "a deletion is not run again, since the model may be back; ask for a new one")
	}
	asked, err := s.rows.Spec(ctx, earlier)
	if err != nil {
		return Job{}, err
	}
	r := requestOf(earlier, asked)
	r.DryRun = dryRun
	j, spec, err := s.prepare(ctx, r)
	if err != nil {
		return Job{}, err
	}
	j.Saved, j.IntoFolder, spec.Filter, spec.Tileset = earlier.Saved, earlier.IntoFolder, asked.Filter, asked.Tileset
	if earlier.Product != "" && !dryRun {
		j.Model, j.Product, spec = earlier.Model, earlier.Product, asked
	}
	return s.rows.Insert(ctx, j, spec)
}

// Await returns a job once it has ended.
func (s *Service) Await(ctx context.Context, id string) (Job, error) {
	for began := time.Now(); ; {
		j, err := s.rows.Get(ctx, id)
		if err != nil || !j.Active() {
			return j, err
		}
		// Looking less often as time passes delays the answer by a fiftieth at most.
		if !retry.Sleep(ctx, min(max(time.Since(began)/50, 5*time.Millisecond), syncjob.WatchInterval)) {
			return j, ctx.Err()
		}
	}
}

// Retry plans a job afresh, so that it ends equal to the source as that is now. A
// job that is active, or that completed with nothing missing, is returned as it is.
func (s *Service) Retry(ctx context.Context, id string) (Job, error) {
	j, err := s.Get(ctx, id)
	if err != nil || j.Active() || j.Status == Completed && !j.Retryable() {
		return j, err
	}
	if err := s.stores.CheckEnds(j, store.Store.URL); err != nil {
		return j, err
	}
	if !j.Retryable() {
		return j, fault.New(fault.Conflict, "the Job Manager does not take up an aborted job; start a new sync")
	}
	if err := s.executorOf(j).Reopen(ctx, j); err != nil {
		return j, err
	}
	if err := s.rows.Reopen(ctx, j.Number); err != nil {
		return j, err
	}
	return s.rows.Load(ctx, j.Number)
}

// AwaitWorkers returns once no worker holds a batch, and so none has a temporary file.
func (s *Service) AwaitWorkers(ctx context.Context) error { return s.rows.AwaitLeases(ctx, `TRUE`) }
