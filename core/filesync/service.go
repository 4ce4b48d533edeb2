package filesync

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/jobmanager"
	"freshet/core/jobs"
	"freshet/core/outbox"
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

// ManagerConfig names a Job Manager, and the types that its workers ask for.
type ManagerConfig struct {
	URL                   string // if empty, Freshet does the work itself
	CopyJob, CopyTask     string
	DeleteJob, DeleteTask string
}

// Service owns the jobs: their rows, their spools and the work on them.
type Service struct {
	cfg     Config
	db      *db.DB
	log     *slog.Logger
	runner  *jobs.Runner
	manager *jobmanager.Client // nil without one

	plans, closings *jobs.Kind[ref]
	lanes           *jobs.Kind[lane]

	// By id, a channel that is closed once a request has stopped offering its job
	// to the Job Manager.
	offering sync.Map

	totals struct{ copied, skipped, failed, bytes atomic.Int64 }
}

// ref is the argument of background work on a job.
type ref struct {
	Sync int64 `json:"sync"`
}

// New adds the service's work to the runner. It touches no store until there is a job.
func New(cfg Config, database *db.DB, runner *jobs.Runner, log *slog.Logger) (*Service, error) {
	cfg.Stores = maps.Clone(cfg.Stores)
	for name, unguarded := range cfg.Stores {
		cfg.Stores[name] = cfg.minFree().Guard(unguarded)
	}
	s := &Service{cfg: cfg, db: database, log: log, runner: runner}
	s.plans = jobs.Register(runner, jobs.Spec{Name: "sync_plan", Workers: planners, Local: true}, unlessGone(s.plan))
	s.lanes = jobs.Register(runner, jobs.Spec{Name: "sync_copy", Workers: cfg.Workers}, unlessGone(s.drain))
	runner.Every("forget old syncs", time.Hour, s.forget)
	if cfg.Manager.URL != "" {
		s.manager = jobmanager.New(cfg.Manager.URL)
		runner.OnLeader("follow the Job Manager", time.Second, s.followAll)
	}
	s.closings = jobs.Register(runner, jobs.Spec{Name: "sync_close"}, unlessGone(s.closeRemote))
	return s, nil
}

// Totals is what this process has done since it started.
type Totals struct{ Copied, Skipped, Failed, BytesCopied int64 }

// Totals leaves out dry runs.
func (s *Service) Totals() Totals {
	return Totals{s.totals.copied.Load(), s.totals.skipped.Load(), s.totals.failed.Load(), s.totals.bytes.Load()}
}

// laneCount is enough for every worker of every node.
func (s *Service) laneCount() int64 {
	return int64(s.cfg.Workers * max(1, len(s.runner.Node.Members())))
}

// unlessGone drops the work on a job that has been forgotten.
func unlessGone[T any](work func(context.Context, T) error) func(context.Context, T) error {
	return func(ctx context.Context, args T) error {
		if err := work(ctx, args); !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		return nil
	}
}

func (c Config) minFree() store.MinFree {
	return store.MinFree{DataDir: c.DataDir, Bytes: c.MinFreeDisk}
}

func (s *Service) spoolFolder() string {
	return s.runner.Node.Dir.Path("spool")
}

// forget removes old jobs, and the spools that a crash left to jobs that have ended.
func (s *Service) forget(ctx context.Context) error {
	if _, err := s.db.Exec(ctx, `DELETE FROM syncs WHERE ended_at < $1`, time.Now().Add(-s.cfg.Keep)); err != nil {
		return err
	}
	return disk.Sweep(s.spoolFolder(), func(name string) bool {
		j, err := s.Get(ctx, name[:len(name)-len(filepath.Ext(name))])
		return err != nil || slices.Contains([]stage{listing, batching}, j.stage) && j.Active()
	})
}
