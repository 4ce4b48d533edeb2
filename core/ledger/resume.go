package ledger

import (
	"context"
	"time"

	"freshet/core/db"
	"freshet/core/jobs"
	"freshet/core/outbox"
)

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
	_, err = move(ctx, tx, stranded.and(`reason = %s AND `+theirTime+` IS NOT NULL`, noMessage), Parked, Published, `reason = '', published_at = `+theirTime)
	return err
}
