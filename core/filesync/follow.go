package filesync

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/google/uuid"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/jobmanager"
	"freshet/core/retry"
)

// endOf returns our status for a job that has ended at the Job Manager.
func endOf(remote jobmanager.Job) (status Status, ended bool) {
	switch status := Status(remote.Status); status {
	case Completed, Failed, Aborted:
		return status, true
	case "Expired":
		return Failed, true
	}
	return "", false
}

// followAll brings the rows of handed-over jobs up to date.
func (s *Service) followAll(ctx context.Context) error {
	return s.follow(ctx, `WHERE status IN ($1, $2)`, Pending, InProgress)
}

// followRivals does so for the jobs that would stand in the way of j.
func (s *Service) followRivals(ctx context.Context, j Job) error {
	return managerFault(s.follow(ctx, whereRival, j.model, j.product))
}

func (s *Service) follow(ctx context.Context, where string, args ...any) error {
	active, err := db.AllFunc(ctx, s.db, scanJob, selectJobs+where+` AND remote_id <> ''`, args...)
	for _, j := range active {
		remote, remoteErr := s.manager.Job(ctx, j.RemoteID)
		if jobmanager.Status(remoteErr) == http.StatusNotFound {
			remote, remoteErr = jobmanager.Job{Status: string(Failed), Reason: "the Job Manager no longer has the job", CompletedTasks: j.Batches.Done}, nil
		}
		if remoteErr == nil {
			remoteErr = s.mirror(ctx, j, remote)
		}
		err = cmp.Or(err, remoteErr)
	}
	return err
}

// mirror copies a job's progress. Workers report by task, so files are counted so too.
func (s *Service) mirror(ctx context.Context, seen Job, remote jobmanager.Job) error {
	status, ended := endOf(remote)
	if !ended && (seen.Started.IsZero() || remote.CompletedTasks == seen.Batches.Done && remote.FailedTasks == seen.Batches.Failed) {
		return nil
	}
	tasks, err := s.manager.Tasks(ctx, seen.RemoteID)
	if err != nil {
		return err
	}
	numbered := byNumber(tasks)
	if !ended {
		// First, so that after a failure or a crash the counts still differ.
		if err := s.resumeTasks(ctx, seen, numbered); err != nil {
			return err
		}
	}
	return s.change(ctx, seen.number, func(tx *db.Tx, j Job) error {
		if !j.Active() || j.round != seen.round {
			return nil
		}
		if j.Files.Copied, err = mirrorTasks(ctx, tx, j, numbered); err != nil {
			return err
		}
		if j.Batches.Done, j.Batches.Failed = remote.CompletedTasks, remote.FailedTasks; status == Completed {
			j.Bytes.Copied = j.Bytes.Total
		}
		err := update(ctx, tx, j, `batches_done = $2, batches_failed = $3, files_copied = $4, bytes_copied = $5`,
			j.Batches.Done, j.Batches.Failed, j.Files.Copied, j.Bytes.Copied)
		if err != nil || !ended {
			return err
		}
		if status != Completed {
			remote.Reason = cmp.Or(remote.Reason, fmt.Sprintf("the Job Manager has the job as %s, with %d failed tasks", remote.Status, remote.FailedTasks))
		}
		return s.end(ctx, tx, j, status, remote.Reason)
	})
}

// mirrorTasks returns the number of files in completed batches.
func mirrorTasks(ctx context.Context, tx *db.Tx, j Job, tasks map[int64]jobmanager.Task) (copied int64, err error) {
	batches, err := db.AllFunc(ctx, tx, scanBatch, selectBatches, j.number)
	for _, b := range batches {
		task, posted := tasks[b.Number]
		if task.Status == suspended {
			task.Status = string(Pending)
		}
		if Status(task.Status) == Completed {
			copied += b.Files
		}
		if posted && err == nil && (Status(task.Status) != b.Status || task.Attempts != b.Attempts) {
			_, err = tx.Exec(ctx, `UPDATE sync_batches SET status = $3, attempts = $4 WHERE sync = $1 AND number = $2`,
				j.number, b.Number, db.Text(task.Status), task.Attempts)
		}
	}
	return copied, err
}

// closeRemote tells the Job Manager of a job that ended here.
func (s *Service) closeRemote(ctx context.Context, r ref) error {
	j, err := load(ctx, s.db, r.Sync)
	if err != nil || j.Active() || s.manager == nil {
		return err
	}
	if j.RemoteID == "" {
		var o order
		if o, err = s.orderOf(ctx, j); err == nil {
			_, err = s.adopt(ctx, j, o) // which comes back here if it finds the job
		}
	} else {
		err = s.close(ctx, j)
	}
	if isVerdict(finalIfRefused(err)) {
		s.log.Warn("the Job Manager was not told that a sync ended", "sync", j.ID, "error", err)
		return nil
	}
	return err
}

func (s *Service) close(ctx context.Context, j Job) error {
	// Requests that were on their way when the job ended get time to land.
	if !retry.Sleep(ctx, 2*watchInterval) {
		return ctx.Err()
	}
	if current, err := load(ctx, s.db, j.number); err != nil || current.round != j.round {
		return err
	}
	remote, err := s.manager.Job(ctx, j.RemoteID)
	status, ended := endOf(remote)
	switch {
	case err != nil:
	case !ended && j.Status == Failed:
		err = s.manager.Update(ctx, j.RemoteID, jobmanager.Change{Status: string(Failed), Reason: &j.Reason})
	case !ended:
		err = s.manager.Abort(ctx, j.RemoteID)
	}
	if err != nil {
		return err
	}
	// Its workers would run the tasks that we added before we saw an abort. Nobody
	// will resume the suspended ones, and a reset there takes up only aborted ones.
	tasks, err := s.manager.Tasks(ctx, j.RemoteID)
	for _, task := range tasks {
		if err == nil && (task.Status == suspended || status == Aborted && Status(task.Status) == Pending) {
			err = s.manager.UpdateTask(ctx, j.RemoteID, task.ID, jobmanager.Change{Status: string(Aborted)})
		}
	}
	return err
}

// reopenRemote readies the Job Manager for a retry.
func (s *Service) reopenRemote(ctx context.Context, j Job) error {
	switch {
	case j.RemoteID == "":
		return nil
	case s.manager == nil:
		return fault.New(fault.Conflict, "the job belongs to a Job Manager, and job-manager-url is no longer set")
	case !j.Deletion:
		return managerFault(s.manager.Update(ctx, j.RemoteID, jobmanager.Change{Status: string(Pending), Reason: new("")}))
	}
	return managerFault(s.manager.Reset(ctx, j.RemoteID))
}

// Progress returns a job's status and percentage. A Job Manager is asked afresh,
// also about jobs that Store Trigger made.
func (s *Service) Progress(ctx context.Context, id string) (Status, int, error) {
	j, err := s.Get(ctx, id)
	unknown := fault.CodeOf(err) == fault.NotFound && uuid.Validate(id) == nil
	if s.manager == nil || j.RemoteID == "" && !unknown {
		return j.Status, j.Percentage(), err
	}
	remote, remoteErr := s.manager.Job(ctx, cmp.Or(j.RemoteID, id))
	return Status(remote.Status), remote.Percentage, managerFault(remoteErr)
}
