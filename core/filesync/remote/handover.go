package remote

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"freshet/core/db"
	"freshet/core/deadline"
	"freshet/core/fault"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/plan"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/jobmanager"
	"freshet/core/retry"
)

// After so many failures in a row the Job Manager is taken to be down.
const maxErrorsInARow = 10

// handover is one attempt to post a job and its batches to the Job Manager.
type handover struct {
	attempt   *plan.Attempt
	client    *jobmanager.Client
	db        *db.DB
	submitter submitter
	follower  follower
	lateness  time.Duration
}

func (h handover) run(ctx context.Context) error {
	for _, step := range []func(context.Context) error{h.ensureRemote, h.ensureBatches, h.postBatches, h.release} {
		if err := h.attempt.Reload(ctx); err != nil {
			return err
		}
		if err := permanentIfRefused(step(ctx)); err != nil {
			if !syncjob.IsPermanent(err) && ctx.Err() == nil {
				// This shows why the job has not started. The error is logged either way.
				_ = h.attempt.Set(ctx, `reason = $2`, db.Text("trying again: "+err.Error()))
			}
			return err
		}
	}
	return nil
}

func (h handover) ensureRemote(ctx context.Context) error {
	if h.attempt.Job.RemoteID != "" {
		return nil
	}
	return h.submitter.submit(ctx, h.attempt.Job, h.attempt.Spec)
}

// ensureBatches fixes the batches before any is posted, so that a number means
// the same files however often the job is interrupted.
func (h handover) ensureBatches(ctx context.Context) error {
	if h.attempt.Job.Deletion {
		return nil
	}
	if h.attempt.Job.StoredStage == syncjob.Posting {
		h.awaitLateRequests(ctx)
		return ctx.Err()
	}
	if err := h.attempt.ListAndBatch(ctx); err != nil {
		return err
	}
	if err := h.dropTasks(ctx); err != nil {
		return err
	}
	return h.attempt.Set(ctx, `stage = $2`, syncjob.Posting)
}

// dropTasks removes the tasks of earlier generations. Their paths are out of date, and
// the job could not complete while one of them had not.
func (h handover) dropTasks(ctx context.Context) error {
	if h.attempt.Job.Generation == 1 {
		return nil
	}
	tasks, err := h.client.Tasks(ctx, h.attempt.Job.RemoteID)
	if err != nil {
		return err
	}
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(h.attempt.Job.MaxConcurrency)
	var running bool
	for _, task := range tasks {
		if syncjob.Status(task.Status) == syncjob.InProgress {
			running = true
			continue
		}
		requests.Go(func() (err error) {
			defer fault.Recover(&err)
			if err := h.client.DeleteTask(ctx, h.attempt.Job.RemoteID, task.ID); jobmanager.Status(err) != http.StatusNotFound {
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

// postBatches asks which tasks exist before each pass, because a request whose
// reply was lost may have made one. A task's description holds its number.
func (h handover) postBatches(ctx context.Context) error {
	for before := -1; !h.attempt.Job.Deletion; {
		if _, err := h.checkActive(ctx); err != nil {
			return err
		}
		tasks, err := h.client.Tasks(ctx, h.attempt.Job.RemoteID)
		if err != nil {
			return err
		}
		err = h.postMissing(ctx, byNumber(tasks))
		if err == nil || jobmanager.Final(err) || len(tasks) == before || !h.awaitLateRequests(ctx) {
			return err
		}
		before = len(tasks)
	}
	return nil
}

// awaitLateRequests gives the Job Manager time to finish the requests whose replies will
// never come. Nothing can tell whether it has.
func (h handover) awaitLateRequests(ctx context.Context) bool { return retry.Sleep(ctx, h.lateness) }

func byNumber(tasks []jobmanager.Task) map[int64]jobmanager.Task {
	numbered := make(map[int64]jobmanager.Task, len(tasks))
	for _, task := range tasks {
		if number, err := strconv.ParseInt(task.Description, 10, 64); err == nil {
			numbered[number] = task
		}
	}
	return numbered
}

// postMissing tries each batch once, and returns the worst error.
func (h handover) postMissing(ctx context.Context, posted map[int64]jobmanager.Task) error {
	var (
		requests errgroup.Group
		inARow   atomic.Int64
		mu       sync.Mutex
		worst    error
	)
	requests.SetLimit(h.attempt.Job.MaxConcurrency)
	for number := int64(1); number <= h.attempt.Job.Batches.Total && inARow.Load() < maxErrorsInARow; number++ {
		if _, there := posted[number]; there {
			continue
		}
		requests.Go(func() error {
			err := fault.Guard(func() error { return h.post(ctx, number) })()
			if err == nil {
				inARow.Store(0)
				return nil
			}
			inARow.Add(1)
			mu.Lock()
			defer mu.Unlock()
			if !jobmanager.Final(worst) {
				worst = err
			}
			return nil
		})
	}
	_ = requests.Wait() // errors are kept in worst
	return worst
}

func (h handover) post(ctx context.Context, number int64) error {
	batch, err := db.One[struct {
		Files    []byte
		WaitsFor int64
	}](ctx, h.db, `
		SELECT f.files, b.waits_for FROM sync_batches b JOIN sync_batch_files f ON f.sync = b.sync AND f.batch = b.number
		WHERE b.sync = $1 AND b.number = $2`, h.attempt.Job.Number, number)
	if err != nil {
		return err
	}
	var status string
	if batch.WaitsFor > 0 {
		status = suspended
	}
	files, err := listing.Unpack(batch.Files)
	if err != nil {
		return err
	}
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.Path
	}
	// A request that is given up may still arrive, after we have looked.
	ctx, stop := deadline.WithGrace(ctx, 3*time.Second)
	defer stop()
	return h.client.AddTask(ctx, h.attempt.Job.RemoteID, jobmanager.NewTask{
		Type: h.submitter.types.CopyTask, Description: strconv.FormatInt(number, 10), Status: status,
		Parameters: map[string]any{"paths": paths, "modelId": h.attempt.Job.Model, "lastIndexError": -1},
	})
}

// checkActive ends the job if it has been ended at the Job Manager, which would
// otherwise take our tasks and let us revive it.
func (h handover) checkActive(ctx context.Context) (jobmanager.Job, error) {
	remote, err := h.client.Job(ctx, h.attempt.Job.RemoteID)
	if _, ended := endOf(remote); err != nil || !ended {
		return remote, err
	}
	if err := h.follower.saveProgress(ctx, h.attempt.Job, remote); err != nil {
		return remote, err
	}
	return remote, syncjob.ErrSuperseded
}

// release lets the Job Manager's side finish the job, now that every task exists.
func (h handover) release(ctx context.Context) error {
	if !h.attempt.Job.Deletion {
		remote, err := h.checkActive(ctx)
		if err != nil {
			return err
		}
		parameters := map[string]any{}
		for name, value := range remote.Parameters {
			parameters[name] = value
		}
		parameters["filesCount"] = h.attempt.Job.Files.Total - h.attempt.Job.Files.Failed
		if err := h.client.Update(ctx, h.attempt.Job.RemoteID, jobmanager.Change{Status: string(syncjob.InProgress), Parameters: parameters}); err != nil {
			return err
		}
	}
	return h.attempt.Change(ctx, func(tx *db.Tx, j syncjob.Job) error {
		if _, err := tx.Exec(ctx, `DELETE FROM sync_batch_files WHERE sync = $1`, j.Number); err != nil {
			return err
		}
		return syncjob.Update(ctx, tx, j, `status = $2, stage = $3, started_at = $4, reason = ''`, syncjob.InProgress, syncjob.Copying, time.Now())
	})
}
