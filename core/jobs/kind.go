package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/retry"
)

var backoff = retry.Backoff{First: 500 * time.Millisecond, Longest: 30 * time.Second}

// Spec describes a kind of job. Names are stored, so they never change.
type Spec struct {
	Name    string // lower-case letters, digits and _
	Workers int    // jobs that run at once on each node
	Local   bool   // a job runs on the node that added it, for as long as that lives
}

// Kind enqueues jobs whose arguments are a T, which is stored as JSON.
type Kind[T any] struct {
	runner      *Runner
	name, queue string
}

// Register names the function that does a kind of job. When its context ends
// it must return soon, and with an error unless the job is done; the job then
// runs again at the next start. Register panics if the name is taken.
func Register[T any](r *Runner, spec Spec, work func(ctx context.Context, args T) error) *Kind[T] {
	kind := &Kind[T]{runner: r, name: spec.Name, queue: spec.Name}
	if spec.Local {
		kind.queue, r.localKinds = kind.queue+r.localSuffix, append(r.localKinds, spec.Name)
	}
	r.kinds, r.queues[kind.queue] = append(r.kinds, spec.Name), river.QueueConfig{MaxWorkers: max(1, spec.Workers)}
	river.AddWorkerArgs(r.workers, envelope{kind: spec.Name}, &worker{
		runner: r,
		work: func(ctx context.Context, stored string) (err error) {
			defer fault.Recover(&err)
			var args T
			if err := json.Unmarshal([]byte(stored), &args); err != nil {
				return fmt.Errorf("read the arguments: %w", err)
			}
			return work(ctx, args)
		},
	})
	return kind
}

// Enqueue adds a job in the caller's transaction. It starts as soon as that
// commits and a worker is free. Equal jobs are not merged.
func (k *Kind[T]) Enqueue(ctx context.Context, tx *db.Tx, args T) error {
	stored, err := json.Marshal(args)
	if err == nil {
		job := envelope{kind: k.name, Args: string(stored)}
		_, err = k.runner.inserter.InsertTx(ctx, tx.Raw(), job, &river.InsertOpts{Queue: k.queue})
	}
	if err != nil {
		return fmt.Errorf("enqueue %s: %w", k.name, err)
	}
	tx.AfterCommit(func() { k.runner.driver.notifier.notify(k.queue) })
	return nil
}

// Later is what work returns to give up its worker, and run again once the wait
// is over and the jobs now waiting have had their turn.
func Later(wait time.Duration) error { return later(wait) }

type later time.Duration

func (later) Error() string { return "the job is to go on later" }

// envelope gives any arguments the Kind method that River asks for. They travel as
// text, since on its way into Postgres a number would pass through a float.
type envelope struct {
	kind string
	Args string `json:"args"`
}

func (e envelope) Kind() string { return e.kind }

type worker struct {
	river.WorkerDefaults[envelope]
	runner *Runner
	work   func(context.Context, string) error

	failures sync.Map // in a row, by job
}

// Work turns a failure into a snooze, which uses up no attempt and adds nothing
// to the row, however long the trouble lasts.
func (w *worker) Work(ctx context.Context, job *river.Job[envelope]) error {
	w.runner.running.Store(job.ID, true)
	defer w.runner.running.Delete(job.ID)
	err := w.work(ctx, job.Args.Args)
	before, _ := w.failures.LoadAndDelete(job.ID)
	if err == nil {
		return nil
	}
	if wait, ok := errors.AsType[later](err); ok {
		return river.JobSnooze(max(0, time.Duration(wait)))
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	earlier, _ := before.(int)
	w.failures.Store(job.ID, earlier+1)
	wait := backoff.After(earlier + 1)
	w.runner.log.Error("job failed", "kind", job.Kind, "job", job.ID, "retryIn", wait, "error", err)
	return river.JobSnooze(wait)
}
