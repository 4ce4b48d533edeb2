package filesync

import (
	"context"
	"errors"
	"net/http"

	"golang.org/x/sync/errgroup"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/jobmanager"
)

// suspended is the status in which a batch that waits for others is posted. The
// Job Manager counts such a task, and gives it to no worker.
const suspended = "Suspended"

// resumeTasks lets the workers have each suspended task once all that it waits
// for are complete.
func (s *Service) resumeTasks(ctx context.Context, j Job, tasks map[int64]jobmanager.Task) error {
	var complete int64
	for Status(tasks[complete+1].Status) == Completed {
		complete++
	}
	due, err := db.All[int64](ctx, s.db, `
		SELECT number FROM sync_batches WHERE sync = $1 AND number > $2 AND waits_for BETWEEN 1 AND $2 ORDER BY number`, j.number, complete)
	for _, number := range due {
		if task := tasks[number]; err == nil && task.Status == suspended {
			err = s.manager.UpdateTask(ctx, j.RemoteID, task.ID, jobmanager.Change{Status: string(Pending)})
		}
	}
	return err
}

// dropTasks removes the tasks of earlier rounds. Their paths are out of date, and
// the job could not complete while one of them had not.
func (p *plan) dropTasks(ctx context.Context) error {
	if p.job.round == 1 {
		return nil
	}
	tasks, err := p.manager.Tasks(ctx, p.job.RemoteID)
	if err != nil {
		return err
	}
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(p.job.MaxConcurrency)
	var running bool
	for _, task := range tasks {
		if Status(task.Status) == InProgress {
			running = true
			continue
		}
		requests.Go(func() (err error) {
			defer fault.Recover(&err)
			if err := p.manager.DeleteTask(ctx, p.job.RemoteID, task.ID); jobmanager.Status(err) != http.StatusNotFound {
				return err
			}
			return nil
		})
	}
	if err := requests.Wait(); err != nil || !running {
		return err
	}
	return errors.New("a worker is still running a task from before the retry")
}
