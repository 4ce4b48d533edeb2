package db

import (
	"context"
	"database/sql"
	"errors"
)

// ErrStale refuses a write for a node that the others have given up on.
var ErrStale = errors.New("this node was silent for too long, and its work has gone to others")

type nodeKey struct{}

// OnBehalfOf returns a context whose transactions and Execs commit only while the
// node has its row in the table nodes. On SQLite there is no other node, and no check.
func OnBehalfOf(ctx context.Context, node string) context.Context {
	return context.WithValue(ctx, nodeKey{}, node)
}

func inBackground(ctx context.Context) bool { return ctx.Value(nodeKey{}) != nil }

func (d *DB) fenced(ctx context.Context) bool { return d.postgres && inBackground(ctx) }

// checkFence holds the node's row, so that it cannot be deleted before the commit.
func (t *Tx) checkFence(ctx context.Context) error {
	if !t.db.fenced(ctx) {
		return nil
	}
	_, err := One(ctx, t, Value[int], `SELECT 1 FROM nodes WHERE id = $1 FOR KEY SHARE`, ctx.Value(nodeKey{}))
	if errors.Is(err, sql.ErrNoRows) {
		return ErrStale
	}
	return err
}

// Spare returns a DB on Postgres whose Tx and Exec have connections of their own, which
// are free even when all the others wait for a frozen node's locks.
func (d *DB) Spare() *DB { return d.spare }

// Process returns the application_name of this process's connections to Postgres.
func (d *DB) Process() string { return d.process }
