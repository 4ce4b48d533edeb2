// Package ledger follows Decentraland catalysts, stores each deployment and
// publishes it.
//
// A deployment gets its row before anything is downloaded, in the transaction
// that moves its server's cursor, and the row keeps what its messages are built
// from. The messages enter the outbox only once the files are stored, and the row
// is stamped in the transaction that records the last of them as sent. So an
// outage anywhere delays a deployment, and never drops it. A journal in the store
// keeps that true when the database is restored or lost.
//
// Of several nodes, the leader does this work.
package ledger

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"freshet/core/catalyst"
	"freshet/core/db"
	"freshet/core/jobs"
	"freshet/core/outbox"
	"freshet/core/store"
)

// The outbox's names for the ledger's messages and its two topics.
const (
	Event = "deployment"

	DeploymentTopic = "deployment" // scenes, wearables and emotes
	EventTopic      = "event"      // every type
)

// Config holds the settings that concern the ledger.
type Config struct {
	DataDir     string
	MinFreeDisk int64 // bytes
	UserAgent   string
	Servers     []string
	Store       store.Store
	Topics      []string // those of the two that the outbox has

	Fallback      bool          // whether an object with no row counts as processed
	MaxAge        time.Duration // of a new deployment; 0 is any
	Poll          time.Duration
	SnapshotCheck time.Duration
	Backoff       time.Duration // before a second attempt; it doubles for each further one
}

// Service owns the ledger's rows and the work on them.
type Service struct {
	cfg    Config
	db     *db.DB
	log    *slog.Logger
	outbox *outbox.Outbox
	client *catalyst.Client
	vault  *vault
	runner *jobs.Runner

	journal *journal
	gaps    []gap
	space   *space

	followers []*follower
	lanes     []*jobs.Tick

	busy      sync.Map // the numbers of the deployments that a lane is working on
	snapshots leases
}

// New takes up what an earlier run left, and adds the service's work to the
// runner. With no server it contacts no host.
func New(ctx context.Context, cfg Config, database *db.DB, box *outbox.Outbox, runner *jobs.Runner, log *slog.Logger) (*Service, error) {
	s := &Service{
		cfg: cfg, db: database, log: log, outbox: box, runner: runner,
		client: catalyst.NewClient(cfg.UserAgent), vault: newVault(cfg.Store), space: &space{dir: cfg.DataDir, minFree: cfg.MinFreeDisk},
	}
	s.journal = &journal{ledger: s}
	if len(cfg.Servers) > 0 {
		runner.OnLeader("refresh the ledger's journal", min(cfg.Backoff, time.Second), s.journal.refresh)
	}
	box.OnResults(Event, s.stamp)
	runner.OnLeader("forget old throughput", time.Hour, s.forgetMinutes)
	for _, server := range cfg.Servers {
		s.followers = append(s.followers, s.follow(server, runner))
		s.lanes = append(s.lanes, runner.OnLeader("download from "+server, min(cfg.Backoff, time.Second)/2, (&lane{Service: s, server: server}).drain))
	}
	if err := s.loadGaps(ctx); err != nil {
		return nil, fmt.Errorf("take up the ledger: %w", err)
	}
	if err := s.change(ctx, func(tx *db.Tx) error { return s.resume(ctx, tx) }); db.IsFull(err) {
		s.resumeLater() // downloads are served meanwhile
	} else if err != nil {
		return nil, fmt.Errorf("take up the ledger: %w", err)
	}
	return s, s.reportStranded(ctx)
}

func (s *Service) reportStranded(ctx context.Context) error {
	summary, err := s.Summary(ctx)
	if err != nil || summary.Total == 0 && len(s.cfg.Servers) == 0 {
		return err
	}
	level := slog.LevelInfo
	if summary.Stranded > 0 {
		level = slog.LevelWarn
	}
	s.log.Log(ctx, level, "deployments claimed but not published", "stranded", summary.Stranded, "parked", summary.Parked)
	if len(s.cfg.Topics) == 0 {
		s.log.Warn("no topic is set, so deployments are stored and held until sns-arn or events-sns-arn is")
	}
	return nil
}

// change runs work in turn with the outbox's results and every other change to
// the ledger, which keeps the counts exact.
func (s *Service) change(ctx context.Context, work func(*db.Tx) error) error {
	return s.db.Tx(ctx, func(tx *db.Tx) error {
		if err := tx.Lock(ctx, "outbox"); err != nil {
			return err
		}
		return work(tx)
	})
}

func (s *Service) wakeLanes() {
	for _, lane := range s.lanes {
		lane.Wake()
	}
}

// backoff is the wait after so many attempts have failed.
func (s *Service) backoff(attempts int) time.Duration { return s.cfg.Backoff << min(attempts-1, 6) }

// scratch returns a file with no name, so that not even a kill leaves it behind.
func (s *Service) scratch() (*os.File, error) {
	file, err := os.CreateTemp(s.cfg.DataDir, "download-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
