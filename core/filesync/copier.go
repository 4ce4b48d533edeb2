package filesync

import (
	"context"
	"crypto/rand"
	"time"

	"freshet/core/db"
	"freshet/core/filesync/internal/plan"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/jobs"
	"freshet/core/store"
)

// copier is the built-in plan.Executor. It starts copy workers on a job's batches.
type copier struct {
	rows        *syncjob.Rows
	stores      *syncjob.Stores
	workers     *jobs.Kind[workerID]
	workerCount func() int64
	totals      *totals
}

func (copier) Fit(*Job, *syncjob.Spec) error { return nil }

func (copier) Reopen(context.Context, Job) error { return nil }

func (c copier) Submit(ctx context.Context, j Job, spec syncjob.Spec) (Job, error) {
	return c.rows.Insert(ctx, j, spec)
}

func (c copier) Progress(ctx context.Context, id string) (Status, int, error) {
	j, err := c.rows.Get(ctx, id)
	return j.Status, j.Percentage(), err
}

func (c copier) Run(ctx context.Context, a *plan.Attempt) error {
	if err := c.stores.CheckEnds(a.Job, store.Store.Location); err != nil {
		return syncjob.Failf("%w", err)
	}
	if a.Job.Deletion {
		return c.delete(ctx, a)
	}
	if err := a.ListAndBatch(ctx); err != nil {
		return err
	}
	return a.Change(ctx, func(tx *db.Tx, j Job) error {
		workers := min(c.workerCount(), max(1, j.Batches.Total))
		if j.BandwidthLimit > 0 {
			workers = 1 // so that the limit holds however many nodes there are
		}
		for range workers {
			if err := c.workers.Enqueue(ctx, tx, workerID{j.Number, rand.Text()}); err != nil {
				return err
			}
		}
		tx.AfterCommit(func() { c.totals.add(Job{}, j) }) // what the planner has skipped
		return syncjob.Update(ctx, tx, j, `status = $2, stage = $3, started_at = $4`, InProgress, syncjob.Copying, time.Now())
	})
}

func (c copier) delete(ctx context.Context, a *plan.Attempt) error {
	_, to, err := c.stores.Ends(a.Job)
	if err == nil {
		err = a.Retry(ctx, func() error { return to.RemoveAll(ctx, a.Job.DestinationPath) })
	}
	if err != nil {
		return syncjob.Failf("the model could not be deleted: %w", err)
	}
	return a.Change(ctx, func(tx *db.Tx, j Job) error {
		if err := syncjob.Update(ctx, tx, j, `batches_done = 1`); err != nil {
			return err
		}
		return c.rows.End(ctx, tx, j, Completed, "")
	})
}
