// Package ledger follows Decentraland catalysts, stores each deployment and
// publishes it.
//
// A deployment gets its row before anything is downloaded, in the transaction
// that moves its server's cursor, and the row keeps what its messages are built
// from. The messages enter the outbox only once the files are stored, and the row
// is published in the transaction that records the last of them as sent. So an
// outage anywhere delays a deployment, and never drops it. A journal in the store
// keeps that true when the database is restored or lost.
//
// Each server has a follower, which hands what it announces to the intake, and a
// downloader, which has a fetcher store the files and a recorder add the messages to the
// outbox. Of several nodes, the leader does this work.
package ledger

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"freshet/core/catalyst"
	"freshet/core/db"
	"freshet/core/jobs"
	"freshet/core/outbox"
	"freshet/core/retry"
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

// Service answers questions about the ledger, and replays deployments.
type Service struct {
	cfg    Config
	db     *db.DB
	log    *slog.Logger
	outbox *outbox.Outbox
	queue  *downloadQueue
	space  *space
}

// New takes up what an earlier run left, and adds the service's work to the
// runner. With no server it contacts no host.
func New(ctx context.Context, cfg Config, database *db.DB, box *outbox.Outbox, runner *jobs.Runner, log *slog.Logger) (*Service, error) {
	s := &Service{
		cfg: cfg, db: database, log: log, outbox: box,
		queue: &downloadQueue{servers: cfg.Servers}, space: &space{dir: cfg.DataDir, minFree: cfg.MinFreeDisk},
	}
	gaps, err := loadGaps(ctx, database, runner.Node)
	if err == nil {
		err = s.resume(ctx, runner)
	}
	if err != nil {
		return nil, fmt.Errorf("take up the ledger: %w", err)
	}
	box.OnResults(Event, recordDeliveries(log))
	runner.OnLeader("prune the ledger's throughput", time.Hour, s.pruneThroughput)
	if len(cfg.Servers) > 0 {
		s.addWorkers(runner, gaps)
	}
	return s, s.reportStranded(ctx)
}

func (s *Service) addWorkers(runner *jobs.Runner, gaps []gap) {
	cfg, node := s.cfg, runner.Node
	client, files := catalyst.NewClient(cfg.UserAgent), &contentStore{Store: cfg.Store}
	journal := &journal{db: s.db, node: node, store: files, queue: s.queue, space: s.space, log: s.log}
	intake := &intake{db: s.db, queue: s.queue, store: files, journal: journal, gaps: gaps, fallback: cfg.Fallback, maxAge: cfg.MaxAge}
	shared := &sharedSnapshots{servers: cfg.Servers, node: node, leases: map[string]lease{}}
	busy, backoff := &sync.Map{}, retry.Backoff{First: cfg.Backoff, Longest: 64 * cfg.Backoff}

	runner.OnLeader("refresh the ledger's journal", min(cfg.Backoff, time.Second), journal.refresh)
	for _, server := range cfg.Servers {
		log := s.log.With("server", server)
		f := &follower{
			server: server, db: s.db, client: client, intake: intake, space: s.space, shared: shared,
			backoff: backoff, snapshotInterval: cfg.SnapshotCheck, log: log,
		}
		runner.OnLeader("snapshots of "+server, min(cfg.Poll, cfg.SnapshotCheck, cfg.Backoff), f.checkSnapshots)
		f.pollTick = runner.OnLeader("pointer changes of "+server, cfg.Poll, f.poll)
		d := &downloader{
			server: server, db: s.db, space: s.space, topics: cfg.Topics, slowPause: cfg.Backoff / 5, busy: busy, log: log,
			fetcher:  &fetcher{server: server, db: s.db, node: node, client: client, store: files, journal: journal, space: s.space},
			recorder: &recorder{server: server, db: s.db, queue: s.queue, outbox: s.outbox, hold: len(cfg.Topics) == 0, backoff: backoff, log: s.log},
		}
		s.queue.downloaders = append(s.queue.downloaders, runner.OnLeader("download from "+server, min(cfg.Backoff, time.Second)/2, d.run))
	}
}

func (s *Service) reportStranded(ctx context.Context) error {
	summary, err := s.Summary(ctx)
	if err != nil || summary.Total == 0 && len(s.cfg.Servers) == 0 {
		return err
	}
	level := slog.LevelInfo
	if summary.Outstanding() > 0 {
		level = slog.LevelWarn
	}
	s.log.Log(ctx, level, "deployments claimed but not published", "stranded", summary.Stranded, "parked", summary.Parked)
	if len(s.cfg.Topics) == 0 {
		s.log.Warn("no topic is set, so deployments are stored and held until sns-arn or events-sns-arn is")
	}
	return nil
}

// resume runs applySettings. On a full disk it goes on trying in the background, so
// that the server can start and serve its files meanwhile.
func (s *Service) resume(ctx context.Context, runner *jobs.Runner) error {
	done := false
	try := func(ctx context.Context) (err error) {
		if !done {
			err = outbox.Transact(ctx, s.db, func(tx *db.Tx) error { return s.applySettings(ctx, tx) })
			done = err == nil
		}
		return err
	}
	if err := try(ctx); !db.IsFull(err) {
		return err
	}
	runner.Every("take up the ledger", s.cfg.Backoff, try)
	return nil
}

// applySettings fits the rows to today's settings, and makes every stranded one due.
func (s *Service) applySettings(ctx context.Context, tx *db.Tx) error {
	if len(s.cfg.Servers) == 0 {
		return nil
	}
	for _, server := range s.cfg.Servers {
		if _, err := tx.Exec(ctx, `INSERT INTO catalysts (url) VALUES ($1) ON CONFLICT DO NOTHING`, server); err != nil {
			return err
		}
	}
	if err := takeOver(ctx, tx); err != nil {
		return err
	}
	if len(s.cfg.Topics) > 0 {
		if _, err := move(ctx, tx, stranded, Held, Waiting, `reason = ''`); err != nil {
			return err
		}
	}
	configured := oneOf("server", s.cfg.Servers)
	if _, err := tx.Exec(ctx, `DELETE FROM deployment_fetches WHERE NOT `+configured.where, configured.args...); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `UPDATE deployment_fetches SET due_at = $1 WHERE due_at > $1`, time.Now()); err != nil {
		return err
	}
	return s.queue.assignServer(ctx, tx, stranded)
}

const noMessage = "deployments-to-sqs left it unpublished and kept no message; it goes on when a catalyst lists it again"

// takeOver copies what is new in the tables of deployments-to-sqs, if they are in
// this database. It never writes to them.
func takeOver(ctx context.Context, tx *db.Tx) error {
	if !tx.IsPostgres() {
		return nil
	}
	there, err := db.One[bool](ctx, tx, `SELECT to_regclass('processed_entities') IS NOT NULL AND to_regclass('processed_snapshots') IS NOT NULL`)
	if err != nil || !there {
		return err
	}
	if _, err := tx.Exec(ctx, `INSERT INTO ledger_snapshots SELECT snapshot_hash, created_at FROM processed_snapshots ON CONFLICT DO NOTHING`); err != nil {
		return err
	}
	for state, columns := range map[State]struct{ reason, published string }{Published: {"", "NOT NULL"}, Parked: {noMessage, "NULL"}} {
		added, err := tx.Exec(ctx, `
			INSERT INTO deployments (number, entity_id, entity_type, entity_timestamp, state, reason, created_at, published_at)
			SELECT (SELECT COALESCE(MAX(number), 0) FROM deployments) + row_number() OVER (ORDER BY created_at),
				entity_id, left(entity_type, $3), entity_timestamp, $1, $2, created_at, published_at
			FROM processed_entities theirs
			WHERE published_at IS `+columns.published+` AND NOT EXISTS (SELECT 1 FROM deployments WHERE entity_id = theirs.entity_id)`,
			state, columns.reason, maxType)
		if err == nil {
			err = count(ctx, tx, state, added)
		}
		if err != nil {
			return err
		}
	}
	// It may have run again since the last time.
	const theirTime = `(SELECT published_at FROM processed_entities WHERE entity_id = deployments.entity_id)`
	_, err = moveFromAny(ctx, tx, stranded.and(`reason = %s AND `+theirTime+` IS NOT NULL`, noMessage), stopped, Published, `reason = '', published_at = `+theirTime)
	return err
}
