// Package filesync copies a folder of one store to another, as a durable job of
// batches. The routes call a batch a task.
//
// Service records a job, and the planner gives it to an executor, which has the source
// listed and cut into batch rows. With the built-in copier, copy workers then lease
// batches in groups, and count a group in the transaction that gives up its lease, once
// its files are on disk. Package remote posts the rows to a Job Manager instead.
// Tilesets come last, in batches that wait for those before them. A mirror's
// deletions follow in a final batch. A retry plans afresh.
package filesync

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"time"

	"freshet/core/db"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/plan"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/filesync/remote"
	"freshet/core/jobs"
	"freshet/core/outbox"
	"freshet/core/retry"
	"freshet/core/store"
)

// A listing that waits on a dead server holds a planner, so there are several.
const planners = 8

// Config holds the settings that concern syncs.
type Config struct {
	DataDir     string
	MinFreeDisk int64 // bytes

	Stores              map[string]store.Store // by lower-case name
	Source, Destination string                 // used when a request names none
	Ledger              store.Store            // where no sync may write; nil if there is none
	Outbox              *outbox.Outbox         // nil announces nothing

	BatchSize, MaxConcurrency int
	Workers                   int           // groups of batches copied at once
	Backoff                   time.Duration // before a second attempt; it doubles for each further one
	Keep                      time.Duration // how long an ended job is remembered
	Blacklist                 []string      // extensions that an ingestion leaves out

	Manager ManagerConfig
}

// ManagerConfig names a Job Manager.
type ManagerConfig = remote.Config

// Service takes requests for syncs, and answers questions about them.
type Service struct {
	Trigger remote.Trigger // takes Store Trigger's requests
	Stores  Stores
	Saved   SavedSyncs

	rows            *syncjob.Rows
	stores          *syncjob.Stores
	defaults        Job // what a copy has unless its request says otherwise
	keep            time.Duration
	copier, manager plan.Executor
	planner         *plan.Planner
	worker          copyWorker
}

// New adds the service's work to the runner. It touches no store until there is a job.
func New(cfg Config, database *db.DB, runner *jobs.Runner, log *slog.Logger) (*Service, error) {
	node, minFree := runner.Node, store.MinFree{Dir: cfg.DataDir, MinFree: cfg.MinFreeDisk}
	rows := &syncjob.Rows{DB: database, Log: log, Outbox: cfg.Outbox}
	data, err := store.OpenFolder(cfg.DataDir)
	if err != nil {
		return nil, err
	}
	stores := &syncjob.Stores{ByName: map[string]store.Store{}, Ledger: cfg.Ledger, Data: data}
	for name, unguarded := range cfg.Stores {
		stores.ByName[name] = minFree.Guard(unguarded)
	}
	s := &Service{rows: rows, stores: stores, keep: cfg.Keep, defaults: Job{
		Source: cfg.Source, Destination: cfg.Destination, BatchSize: cfg.BatchSize, MaxConcurrency: cfg.MaxConcurrency, External: cfg.Manager.URL != "",
	}}
	// A single call is tried again sooner than a whole batch.
	callBackoff := retry.Backoff{First: cfg.Backoff / 4, Longest: cfg.Backoff}
	batchBackoff := retry.Backoff{First: cfg.Backoff, Longest: cfg.Backoff << maxAttempts}

	s.planner = &plan.Planner{Rows: rows, Stores: stores, ExecutorOf: s.executorOf, SpoolDir: node.Dir.Path("spool"), MinFree: minFree, Backoff: callBackoff}
	rows.Plans = jobs.Register(runner, jobs.Spec{Name: "sync_plan", Workers: planners, Local: true}, unlessPruned(s.planner.Plan))

	workerCount := func() int64 { return int64(cfg.Workers * max(1, len(node.Members()))) }
	s.worker = copyWorker{rows, stores, workerCount, batchBackoff, new(totals), callBackoff}
	workers := jobs.Register(runner, jobs.Spec{Name: "sync_copy", Workers: cfg.Workers}, unlessPruned(s.worker.run))

	manager := remote.NewManager(cfg.Manager, rows, cfg.Destination, callBackoff, 3*cfg.Backoff)
	rows.Closings = jobs.Register(runner, jobs.Spec{Name: "sync_close"}, unlessPruned(manager.Close))
	if s.defaults.External {
		runner.OnLeader("follow the Job Manager", time.Second, manager.Follow)
	}

	s.copier, s.manager = copier{rows, stores, workers, workerCount, s.worker.totals}, manager
	s.Trigger = remote.Trigger{Executor: s.executorOf(s.defaults), Rows: rows, Stores: stores, Defaults: s.defaults, Blacklist: cfg.Blacklist}
	s.Stores, s.Saved = Stores{stores, cfg.Source, cfg.Destination}, SavedSyncs{rows, s.prepare}
	runner.OnLeader("start saved syncs", time.Second, s.Saved.startDue)
	runner.Every("prune old syncs", time.Hour, s.prune)
	return s, nil
}

func (s *Service) executorOf(j Job) plan.Executor {
	if j.External {
		return s.manager
	}
	return s.copier
}

// Totals is what this process has done since it started.
type Totals struct{ Copied, Skipped, Failed, BytesCopied int64 }

// Totals leaves out dry runs.
func (s *Service) Totals() Totals {
	t := s.worker.totals
	return Totals{t.copied.Load(), t.skipped.Load(), t.failed.Load(), t.bytes.Load()}
}

// unlessPruned drops the work on a job that has been pruned.
func unlessPruned[T any](work func(context.Context, T) error) func(context.Context, T) error {
	return func(ctx context.Context, args T) error {
		if err := work(ctx, args); !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		return nil
	}
}

// prune removes old jobs, but for each saved sync's last run and last verdict, and then sweeps the spools.
func (s *Service) prune(ctx context.Context) error {
	const kept = lastRuns + ` UNION ` + syncjob.LastVerdicts
	if _, err := s.rows.DB.Exec(ctx, `DELETE FROM syncs WHERE ended_at < $1 AND number NOT IN (`+kept+`)`, time.Now().Add(-s.keep)); err != nil {
		return err
	}
	return s.planner.SweepSpools(ctx)
}

type (
	// Job is one copy of a folder, or the deletion of a model.
	Job = syncjob.Job
	// Status is the state of a job or a batch.
	Status = syncjob.Status
	// Batch is a part of a job.
	Batch = syncjob.Batch
	// Failure is a file that did not reach the destination.
	Failure = listing.Failure
	// Change is a file that a dry run would copy, or something that a mirror deletes.
	Change = syncjob.Change
)

// The statuses, and the event of a job's end.
const (
	Pending    = syncjob.Pending
	InProgress = syncjob.InProgress
	Completed  = syncjob.Completed
	Failed     = syncjob.Failed
	Aborted    = syncjob.Aborted
	Finished   = syncjob.Finished
)

// The actions of the changes that are listed, and a mirror's last stage.
const (
	Copy     = syncjob.Copy
	Delete   = syncjob.Delete
	Deleting = syncjob.Deleting
)

// Statuses is all of them.
var Statuses = []Status{Pending, InProgress, Completed, Failed, Aborted}
