package filesync

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/jobmanager"
	"freshet/core/retry"
)

// After so many failures in a row the Job Manager is taken to be down.
const maxMisses = 10

// handOver takes a job to the Job Manager, batches and all.
func (p *plan) handOver(ctx context.Context) (err error) {
	if p.manager == nil {
		return failf("the job was meant for a Job Manager, and job-manager-url is no longer set")
	}
	if done, ok := p.offering.Load(p.job.ID); ok {
		<-done.(chan struct{})
	}
	for _, step := range []func(context.Context) error{p.ensureRemote, p.ensureBatches, p.postBatches, p.release} {
		if err := p.reload(ctx); err != nil {
			return err
		}
		if err := step(ctx); err != nil {
			return p.explain(ctx, finalIfRefused(err))
		}
	}
	return nil
}

func (p *plan) reload(ctx context.Context) error {
	j, err := load(ctx, p.db, p.job.number)
	if err == nil && !p.current(j) {
		err = errSuperseded
	}
	if err == nil {
		p.job = j
	}
	return err
}

// explain shows on the job why it is still Pending.
func (p *plan) explain(ctx context.Context, err error) error {
	if !isVerdict(err) && ctx.Err() == nil {
		_ = p.set(ctx, `reason = $2`, db.Text("trying again: "+err.Error())) // err is logged either way
	}
	return err
}

func (p *plan) ensureRemote(ctx context.Context) error {
	if p.job.RemoteID != "" {
		return nil
	}
	return p.offer(ctx, p.job, p.order)
}

// ensureBatches fixes the batches before any is posted, so that a number means
// the same files however often the job is interrupted.
func (p *plan) ensureBatches(ctx context.Context) error {
	if p.job.Deletion {
		return nil
	}
	if p.job.stage == posting {
		p.letLand(ctx)
		return ctx.Err()
	}
	if err := p.listAndBatch(ctx); err != nil {
		return err
	}
	if err := p.dropTasks(ctx); err != nil {
		return err
	}
	return p.set(ctx, `stage = $2`, posting)
}

// postBatches asks which tasks exist before each pass, because a request whose
// reply was lost may have made one. A task's description holds its number.
func (p *plan) postBatches(ctx context.Context) error {
	for before := -1; !p.job.Deletion; {
		if _, err := p.stillWanted(ctx); err != nil {
			return err
		}
		tasks, err := p.manager.Tasks(ctx, p.job.RemoteID)
		if err != nil {
			return err
		}
		err = p.postMissing(ctx, byNumber(tasks))
		if err == nil || jobmanager.Final(err) || len(tasks) == before || !p.letLand(ctx) {
			return err
		}
		before = len(tasks)
	}
	return nil
}

// letLand gives the Job Manager time to finish the requests whose replies will
// never come. Nothing can tell whether it has.
func (p *plan) letLand(ctx context.Context) bool { return retry.Sleep(ctx, 3*p.cfg.Backoff) }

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
func (p *plan) postMissing(ctx context.Context, posted map[int64]jobmanager.Task) error {
	var (
		requests errgroup.Group
		misses   atomic.Int64
		mu       sync.Mutex
		worst    error
	)
	requests.SetLimit(p.job.MaxConcurrency)
	for number := int64(1); number <= p.job.Batches.Total && misses.Load() < maxMisses; number++ {
		if _, there := posted[number]; there {
			continue
		}
		requests.Go(func() error {
			err := fault.Guard(func() error { return p.post(ctx, number) })()
			if err == nil {
				misses.Store(0)
				return nil
			}
			misses.Add(1)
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

func (p *plan) post(ctx context.Context, number int64) error {
	var packed []byte
	var waitsFor int64
	err := p.db.QueryRow(ctx, `
		SELECT f.files, b.waits_for FROM sync_batches b JOIN sync_batch_files f ON f.sync = b.sync AND f.batch = b.number
		WHERE b.sync = $1 AND b.number = $2`, p.job.number, number).Scan(&packed, &waitsFor)
	if err != nil {
		return err
	}
	var status string
	if waitsFor > 0 {
		status = suspended
	}
	batch, err := unpackFiles(packed)
	if err != nil {
		return err
	}
	paths := make([]string, len(batch))
	for i, f := range batch {
		paths[i] = f.Path
	}
	// A request that is given up may still arrive, after we have looked.
	patient, stop := lingering(ctx)
	defer stop()
	return p.manager.AddTask(patient, p.job.RemoteID, jobmanager.NewTask{
		Type: p.cfg.Manager.CopyTask, Description: strconv.FormatInt(number, 10), Status: status,
		Parameters: map[string]any{"paths": paths, "modelId": p.job.model, "lastIndexError": -1},
	})
}

// lingering returns a context that ends a few seconds after ctx does.
func lingering(ctx context.Context) (context.Context, func()) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(3*time.Second, cancel) })
	return later, func() { stop(); cancel() }
}

// stillWanted ends the job if it has been ended at the Job Manager, which would
// otherwise take our tasks and let us revive it.
func (p *plan) stillWanted(ctx context.Context) (jobmanager.Job, error) {
	remote, err := p.manager.Job(ctx, p.job.RemoteID)
	if _, ended := endOf(remote); err != nil || !ended {
		return remote, err
	}
	if err := p.mirror(ctx, p.job, remote); err != nil {
		return remote, err
	}
	return remote, errSuperseded
}

// release lets the Job Manager's side finish the job, now that every task exists.
func (p *plan) release(ctx context.Context) error {
	if !p.job.Deletion {
		remote, err := p.stillWanted(ctx)
		if err != nil {
			return err
		}
		parameters := map[string]any{}
		for name, value := range remote.Parameters {
			parameters[name] = value
		}
		parameters["filesCount"] = p.job.Files.Total - p.job.Files.Failed
		if err := p.manager.Update(ctx, p.job.RemoteID, jobmanager.Change{Status: string(InProgress), Parameters: parameters}); err != nil {
			return err
		}
	}
	return p.step(ctx, func(tx *db.Tx, j Job) error {
		if _, err := tx.Exec(ctx, `DELETE FROM sync_batch_files WHERE sync = $1`, j.number); err != nil {
			return err
		}
		return update(ctx, tx, j, `status = $2, stage = $3, started_at = $4, reason = ''`, InProgress, copying, time.Now())
	})
}
