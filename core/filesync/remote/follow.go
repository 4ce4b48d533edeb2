package remote

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"freshet/core/db"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/jobmanager"
	"freshet/core/retry"
)

// suspended is the status in which a batch that waits for others is posted. The
// Job Manager counts such a task, and gives it to no worker.
const suspended = "Suspended"

// follower keeps the rows of handed-over jobs and the Job Manager's jobs in step.
type follower struct {
	client *jobmanager.Client
	rows   *syncjob.Rows
}

// endOf returns our status for a job that has ended at the Job Manager.
func endOf(remote jobmanager.Job) (status syncjob.Status, ended bool) {
	switch status := syncjob.Status(remote.Status); status {
	case syncjob.Completed, syncjob.Failed, syncjob.Aborted:
		return status, true
	case "Expired":
		return syncjob.Failed, true
	}
	return "", false
}

// follow brings up to date the handed-over jobs that the clause picks.
func (f follower) follow(ctx context.Context, where string, args ...any) error {
	active, err := syncjob.Select(ctx, f.rows.DB, where+` AND remote_id <> ''`, args...)
	for _, j := range active {
		remote, remoteErr := f.client.Job(ctx, j.RemoteID)
		if jobmanager.Status(remoteErr) == http.StatusNotFound {
			remote, remoteErr = jobmanager.Job{Status: string(syncjob.Failed), Reason: "the Job Manager no longer has the job", CompletedTasks: j.Batches.Done}, nil
		}
		if remoteErr == nil {
			remoteErr = f.saveProgress(ctx, j, remote)
		}
		err = cmp.Or(err, remoteErr)
	}
	return err
}

// saveProgress records a job's progress. Workers report by task, so files are counted so too.
func (f follower) saveProgress(ctx context.Context, seen syncjob.Job, remote jobmanager.Job) error {
	status, ended := endOf(remote)
	if !ended && (seen.Started.IsZero() || remote.CompletedTasks == seen.Batches.Done && remote.FailedTasks == seen.Batches.Failed) {
		return nil
	}
	tasks, err := f.client.Tasks(ctx, seen.RemoteID)
	if err != nil {
		return err
	}
	numbered := byNumber(tasks)
	if !ended {
		// First, so that after a failure or a crash the counts still differ.
		if err := f.resumeTasks(ctx, seen, numbered); err != nil {
			return err
		}
	}
	return f.rows.Change(ctx, seen.Number, func(tx *db.Tx, j syncjob.Job) error {
		if !j.Active() || j.Generation != seen.Generation {
			return nil
		}
		if j.Files.Copied, err = saveTasks(ctx, tx, j, numbered); err != nil {
			return err
		}
		j.Batches.Done, j.Batches.Failed = remote.CompletedTasks, remote.FailedTasks
		if status == syncjob.Completed {
			j.Bytes.Copied = j.Bytes.Total
		}
		err := syncjob.Update(ctx, tx, j, `batches_done = $2, batches_failed = $3, files_copied = $4, bytes_copied = $5`,
			j.Batches.Done, j.Batches.Failed, j.Files.Copied, j.Bytes.Copied)
		if err != nil || !ended {
			return err
		}
		if status != syncjob.Completed {
			remote.Reason = cmp.Or(remote.Reason, fmt.Sprintf("the Job Manager has the job as %s, with %d failed tasks", remote.Status, remote.FailedTasks))
		}
		return f.rows.End(ctx, tx, j, status, remote.Reason)
	})
}

// saveTasks gives the batches their tasks' states, and returns the number of files in completed batches.
func saveTasks(ctx context.Context, tx *db.Tx, j syncjob.Job, tasks map[int64]jobmanager.Task) (copied int64, err error) {
	batches, err := db.All[syncjob.Batch](ctx, tx, syncjob.SelectBatches, j.Number)
	for _, b := range batches {
		task, posted := tasks[b.Number]
		if task.Status == suspended {
			task.Status = string(syncjob.Pending)
		}
		if syncjob.Status(task.Status) == syncjob.Completed {
			copied += b.Files
		}
		if posted && err == nil && (syncjob.Status(task.Status) != b.Status || task.Attempts != b.Attempts) {
			_, err = tx.Exec(ctx, `UPDATE sync_batches SET status = $3, attempts = $4 WHERE sync = $1 AND number = $2`,
				j.Number, b.Number, db.Text(task.Status), task.Attempts)
		}
	}
	return copied, err
}

// resumeTasks lets the workers have each suspended task once all that it waits
// for are complete.
func (f follower) resumeTasks(ctx context.Context, j syncjob.Job, tasks map[int64]jobmanager.Task) error {
	var complete int64
	for syncjob.Status(tasks[complete+1].Status) == syncjob.Completed {
		complete++
	}
	due, err := db.All[int64](ctx, f.rows.DB, `
		SELECT number FROM sync_batches WHERE sync = $1 AND number > $2 AND waits_for BETWEEN 1 AND $2 ORDER BY number`, j.Number, complete)
	for _, number := range due {
		if task := tasks[number]; err == nil && task.Status == suspended {
			err = f.client.UpdateTask(ctx, j.RemoteID, task.ID, jobmanager.Change{Status: string(syncjob.Pending)})
		}
	}
	return err
}

// close ends the job at the Job Manager as it ended here.
func (f follower) close(ctx context.Context, j syncjob.Job) error {
	// Requests that were on their way when the job ended get time to land.
	if !retry.Sleep(ctx, 2*syncjob.WatchInterval) {
		return ctx.Err()
	}
	if current, err := f.rows.Load(ctx, j.Number); err != nil || current.Generation != j.Generation {
		return err
	}
	remote, err := f.client.Job(ctx, j.RemoteID)
	status, ended := endOf(remote)
	switch {
	case err != nil:
	case !ended && j.Status == syncjob.Failed:
		err = f.client.Update(ctx, j.RemoteID, jobmanager.Change{Status: string(syncjob.Failed), Reason: &j.Reason})
	case !ended:
		err = f.client.Abort(ctx, j.RemoteID)
	}
	if err != nil {
		return err
	}
	// Its workers would run the tasks that we added before we saw an abort. Nobody
	// will resume the suspended ones, and a reset there takes up only aborted ones.
	tasks, err := f.client.Tasks(ctx, j.RemoteID)
	for _, task := range tasks {
		if err == nil && (task.Status == suspended || status == syncjob.Aborted && syncjob.Status(task.Status) == syncjob.Pending) {
			err = f.client.UpdateTask(ctx, j.RemoteID, task.ID, jobmanager.Change{Status: string(syncjob.Aborted)})
		}
	}
	return err
}
