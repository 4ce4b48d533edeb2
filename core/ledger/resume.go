package ledger

import (
	"context"
	"time"

	"freshet/core/db"
)

var stranded = selection{where: `published_at IS NULL`}

// resume fits the rows to today's settings, and makes every stranded one due.
func (s *Service) resume(ctx context.Context, tx *db.Tx) error {
	if len(s.cfg.Servers) == 0 {
		return nil
	}
	for _, server := range s.cfg.Servers {
		if _, err := tx.Exec(ctx, `INSERT INTO catalysts (url) VALUES ($1) ON CONFLICT DO NOTHING`, server); err != nil {
			return err
		}
	}
	if err := s.takeOver(ctx, tx); err != nil {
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
	return s.queue(ctx, tx, stranded)
}

// resumeLater tries resume until it succeeds, for a start on a full disk.
func (s *Service) resumeLater() {
	resumed := false
	s.runner.Every("take up the ledger", s.cfg.Backoff, func(ctx context.Context) (err error) {
		if !resumed {
			err = s.change(ctx, func(tx *db.Tx) error { return s.resume(ctx, tx) })
			resumed = err == nil
		}
		return err
	})
}

// queue gives a server to each of the waiting rows that has none left to ask.
func (s *Service) queue(ctx context.Context, tx *db.Tx, rows selection) error {
	rows = rows.and(`state = %s AND NOT EXISTS (SELECT 1 FROM deployment_fetches f WHERE f.number = deployments.number AND f.due_at IS NOT NULL)`, Waiting)
	server, args := rows.bind(`%s`, s.cfg.Servers[0])
	tx.AfterCommit(s.wakeLanes)
	_, err := tx.Exec(ctx, `
		INSERT INTO deployment_fetches (number, server, announced, due_at)
		SELECT number, CAST(`+server+` AS TEXT), FALSE, created_at FROM deployments WHERE `+rows.where+`
		ON CONFLICT (number, server) DO UPDATE SET due_at = excluded.due_at`, args...)
	return err
}

const noMessage = "deployments-to-sqs left it unpublished and kept no message; it goes on when a catalyst lists it again"

// takeOver copies what is new in the tables of deployments-to-sqs, if they are in
// this database. It never writes to them.
func (s *Service) takeOver(ctx context.Context, tx *db.Tx) error {
	if !s.db.IsPostgres() {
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
	const theirStamp = `(SELECT published_at FROM processed_entities WHERE entity_id = deployments.entity_id)`
	_, err = move(ctx, tx, stranded.and(`reason = %s AND `+theirStamp+` IS NOT NULL`, noMessage), Parked, Published, `reason = '', published_at = `+theirStamp)
	return err
}
