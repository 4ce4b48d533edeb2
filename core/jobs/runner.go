// Package jobs runs Freshet's background work: durable jobs, kept in the
// database by River, and ticks, which are loops in this process.
//
// A job runs at least once, so it must be safe to repeat. It has no time limit
// and is never given up: an error or a panic means another try. Features
// therefore keep outcomes, failures too, in their own tables, and return an
// error only when they could not.
//
// On Postgres several nodes share the work. Whatever a job or a tick writes through
// its context is refused once the others have given its node up.
package jobs

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivermigrate"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/retry"
)

const (
	fetchCooldown = 10 * time.Millisecond
	reserveEvery  = 5 * time.Second
	keepFinished  = 30 * time.Second
)

// Runner holds the kinds of job and the ticks. Add them all before Run.
type Runner struct {
	Node *cluster.Node // on which they run

	db       *db.DB
	log      *slog.Logger
	driver   driver
	inserter *river.Client[*sql.Tx]

	workers *river.Workers
	queues  map[string]river.QueueConfig
	kinds   []string
	ticks   []*Tick

	localKinds  []string
	localSuffix string // of the queues that only this node works on
	joined      chan struct{}
	running     sync.Map // the ids of the jobs under way

	poll time.Duration // finds retries that are due; new jobs are notified
}

// New brings the job tables up to date and returns an idle runner.
func New(ctx context.Context, node *cluster.Node, log *slog.Logger) (*Runner, error) {
	database := node.DB
	r := &Runner{
		Node:    node,
		db:      database,
		log:     log,
		driver:  newDriver(database),
		workers: river.NewWorkers(),
		queues:  map[string]river.QueueConfig{},
		joined:  make(chan struct{}),
		poll:    time.Second,
	}
	if database.IsPostgres() {
		r.localSuffix = "_" + node.Dir.ID
	} else {
		r.Every("keep disk space in reserve", reserveEvery, database.FillReserve)
	}
	migrator, err := rivermigrate.New(r.driver, &rivermigrate.Config{Logger: warningsOnly(log)})
	if err != nil {
		return nil, err
	}
	err = database.Exclusively(ctx, func() error {
		_, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("migrate the job tables: %w", err)
	}
	// The working client needs its queues, which are not known yet.
	if r.inserter, err = river.NewClient(r.driver, &river.Config{Logger: warningsOnly(log)}); err != nil {
		return nil, err
	}
	return r, nil
}

// Run works until ctx ends, then cancels the running jobs and ticks, waits for
// them and returns nil. If the other nodes give this one up, it stops them likewise
// and joins afresh. It fails only if it cannot start.
func (r *Runner) Run(ctx context.Context) error {
	for first := true; ctx.Err() == nil; first = false {
		switch err := r.runAsMember(ctx); {
		case ctx.Err() != nil:
		case db.IsFull(err): // downloads are served meanwhile
			r.log.Error("background work waits for disk space", "error", err)
			retry.Sleep(ctx, reserveEvery)
		case first && !errors.Is(err, cluster.ErrStale):
			return err
		default:
			r.log.Warn("joining the other nodes again", "reason", err)
			retry.Sleep(ctx, r.Node.Heartbeat)
		}
	}
	return nil
}

// Joined is closed once Run has first joined the other nodes.
func (r *Runner) Joined() <-chan struct{} { return r.joined }

// runAsMember works until ctx or the node's membership ends.
func (r *Runner) runAsMember(ctx context.Context) error {
	membership, err := r.Node.Join(ctx, r.log)
	if err != nil {
		return err
	}
	defer membership.Leave(ctx)
	select {
	case <-r.joined:
	default:
		close(r.joined)
	}
	working, end := context.WithCancelCause(db.InBackground(membership.Fence(ctx)))
	var loops sync.WaitGroup
	defer loops.Wait()
	defer end(nil)
	start := func(ticks ...*Tick) {
		for _, tick := range ticks {
			loops.Go(func() { tick.loop(working) })
		}
	}
	if r.Node.Leads() {
		if err := r.adopt(working); err != nil {
			return fmt.Errorf("recover interrupted jobs: %w", err)
		}
	}
	if r.db.IsPostgres() {
		start(r.newTick("heartbeat", r.Node.Heartbeat, func(ctx context.Context) error {
			err := membership.Beat(ctx)
			if errors.Is(err, cluster.ErrStale) {
				end(err)
			}
			return err
		}))
		start(r.newTick("give up silent nodes", r.Node.Heartbeat, membership.EvictSilent))
		start(r.newTick("adopt jobs", r.Node.Heartbeat, r.whileLeading(r.adopt)))
	}
	if len(r.queues) > 0 {
		client, err := r.startJobs(working, membership.ID)
		if err != nil {
			return err
		}
		defer func() { _ = client.StopAndCancel(context.WithoutCancel(ctx)) }() // fails only if its context ends
		start(r.newTick("find lost jobs", 5*r.Node.Heartbeat, r.lostFinder(membership.ID)))
	}
	start(r.ticks...)
	<-working.Done()
	return context.Cause(working)
}

func (r *Runner) startJobs(ctx context.Context, node string) (*river.Client[*sql.Tx], error) {
	client, err := river.NewClient(r.driver, &river.Config{
		CompletedJobRetentionPeriod: keepFinished,
		FetchCooldown:               fetchCooldown,
		FetchOnlyKnownKinds:         true, // others wait instead of failing
		FetchPollInterval:           r.poll,
		ID:                          node,
		JobTimeout:                  -1,
		Logger:                      warningsOnly(r.log),
		Queues:                      r.queues,
		ReindexerSchedule:           river.NeverSchedule(), // the table stays small
		Workers:                     r.workers,
	})
	if err != nil {
		return nil, fmt.Errorf("set up the job queues: %w", err)
	}
	snoozes, _ := client.Subscribe(river.EventKindJobSnoozed) // it ends with the client
	go func() {
		for snooze := range snoozes { // a job that only made way would wait for the next poll
			r.driver.notifier.notify(snooze.Job.Queue)
		}
	}()
	// Only StopAndCancel tells River that an interrupted job has not failed.
	if err := client.Start(context.WithoutCancel(ctx)); err != nil {
		return nil, fmt.Errorf("start the job queues: %w", err)
	}
	return client, nil
}

// warningsOnly keeps River's running commentary out of the log.
func warningsOnly(log *slog.Logger) *slog.Logger { return slog.New(warnHandler{log.Handler()}) }

type warnHandler struct{ slog.Handler }

func (h warnHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
