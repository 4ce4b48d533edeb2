// Package jobs runs Freshet's background work: durable jobs, kept in the
// database by River, and ticks, which are loops in this process.
//
// A job runs at least once, so it must be safe to repeat. It has no time limit
// and is never given up: an error or a panic means another try. Features
// therefore keep outcomes, failures too, in their own tables, and return an
// error only when they could not.
package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivermigrate"

	"freshet/core/db"
	"freshet/core/fault"
)

const (
	fetchCooldown = 10 * time.Millisecond
	keepFinished  = 30 * time.Second
	lockCheck     = 5 * time.Second
)

// Runner holds the kinds of job and the ticks. Add them all before Run.
type Runner struct {
	db       *db.DB
	log      *slog.Logger
	driver   driver
	inserter *river.Client[*sql.Tx]

	workers *river.Workers
	queues  map[string]river.QueueConfig
	ticks   []*Tick

	poll time.Duration // finds retries that are due; new jobs ring the bell
}

// New brings the job tables up to date and returns an idle runner.
func New(ctx context.Context, database *db.DB, log *slog.Logger) (*Runner, error) {
	r := &Runner{
		db:      database,
		log:     log,
		driver:  newDriver(database),
		workers: river.NewWorkers(),
		queues:  map[string]river.QueueConfig{},
		poll:    time.Second,
	}
	migrator, err := rivermigrate.New(r.driver, &rivermigrate.Config{Logger: warningsOnly(log)})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, fmt.Errorf("migrate the job tables: %w", err)
	}
	// The working client needs its queues, which are not known yet.
	if r.inserter, err = river.NewClient(r.driver, &river.Config{Logger: warningsOnly(log)}); err != nil {
		return nil, err
	}
	return r, nil
}

// Run works until ctx ends, then cancels the running jobs and ticks, waits for
// them and returns nil. It fails if it cannot start, or if another process has
// taken over the database.
func (r *Runner) Run(ctx context.Context) error {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	client, err := r.startJobs(running)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	var loops sync.WaitGroup
	for _, tick := range r.ticks {
		loops.Go(func() { tick.loop(running) })
	}
	loops.Go(func() { r.lockTick(stop).loop(running) })

	<-running.Done()
	if client != nil {
		err = client.StopAndCancel(context.WithoutCancel(ctx))
	}
	loops.Wait()
	if ctx.Err() == nil {
		return context.Cause(running)
	}
	return err
}

// startJobs returns the working client, or nil if no kind is registered.
func (r *Runner) startJobs(ctx context.Context) (*river.Client[*sql.Tx], error) {
	if len(r.queues) == 0 {
		return nil, nil
	}
	if err := r.requeue(ctx); err != nil {
		return nil, fmt.Errorf("recover interrupted jobs: %w", err)
	}
	client, err := river.NewClient(r.driver, &river.Config{
		CompletedJobRetentionPeriod: keepFinished,
		FetchCooldown:               fetchCooldown,
		FetchOnlyKnownKinds:         true, // others wait instead of failing
		FetchPollInterval:           r.poll,
		JobTimeout:                  -1,
		Logger:                      warningsOnly(r.log),
		Queues:                      r.queues,
		Workers:                     r.workers,
	})
	if err != nil {
		return nil, fmt.Errorf("set up the job queues: %w", err)
	}
	// Only StopAndCancel tells River that an interrupted job has not failed.
	if err := client.Start(context.WithoutCancel(ctx)); err != nil {
		return nil, fmt.Errorf("start the job queues: %w", err)
	}
	return client, nil
}

// requeue takes back what a killed process held, which River would leave for
// an hour or more. The database's lock proves that no other process is alive.
func (r *Runner) requeue(ctx context.Context) error {
	if _, err := r.db.Exec(ctx, `DELETE FROM river_leader`); err != nil {
		return err
	}
	n, err := r.db.Exec(ctx, `UPDATE river_job SET state = 'available', attempt = 0 WHERE state = 'running'`)
	if n > 0 {
		r.log.Info("resuming interrupted jobs", "count", n)
	}
	return err
}

// lockTick keeps the database's lock, and calls stop if it is lost for good.
func (r *Runner) lockTick(stop context.CancelCauseFunc) *Tick {
	return r.newTick("database lock", lockCheck, func(ctx context.Context) error {
		err := r.db.CheckLock(ctx)
		if fault.CodeOf(err) == fault.Conflict {
			stop(err)
		}
		return err
	})
}
