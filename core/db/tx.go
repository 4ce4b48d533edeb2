package db

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"time"
)

// Tx is a transaction. It belongs to the goroutine that began it.
type Tx struct {
	db          *DB
	tx          *sql.Tx
	afterCommit []func()
}

// Tx runs work in a transaction, and commits unless work fails or panics.
//
// On SQLite the transaction holds the only writing connection, so work must do
// no file or network I/O, and a write through d instead of tx never returns.
// On Postgres transactions overlap (read committed): guard an update with a
// WHERE clause, not with an earlier SELECT.
func (d *DB) Tx(ctx context.Context, work func(tx *Tx) error) error {
	d.makeRoom(ctx)
	return explainFull(d.transact(ctx, work))
}

func (d *DB) transact(ctx context.Context, work func(tx *Tx) error) error {
	raw, err := d.writer.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	defer func() { _ = raw.Rollback() }() // does nothing after a commit
	tx := &Tx{db: d, tx: raw}
	if check := preconditionOf(ctx); check != nil {
		if err := check(ctx, tx); err != nil {
			return err
		}
	}
	if err := work(tx); err != nil {
		return err
	}
	if err := raw.Commit(); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	for _, notify := range tx.afterCommit {
		notify()
	}
	return nil
}

// AfterCommit calls notify once the transaction has committed, and never if it
// does not.
func (t *Tx) AfterCommit(notify func()) { t.afterCommit = append(t.afterCommit, notify) }

// Lock makes the transactions that ask for the same name run in turn, from here
// to their end. On SQLite they all do.
func (t *Tx) Lock(ctx context.Context, name string) error {
	if !t.db.IsPostgres() {
		return nil
	}
	_, err := t.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, "freshet "+name)
	return err
}

// Exec runs a statement and returns the number of rows affected.
func (t *Tx) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	return affected(t.tx.ExecContext(ctx, t.db.translate(query), storable(args)...))
}

// Query runs a statement that returns rows. Close them before the next one.
func (t *Tx) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return t.tx.QueryContext(ctx, t.db.translate(query), storable(args)...)
}

// Raw returns the underlying transaction, for libraries that bring their own SQL.
func (t *Tx) Raw() *sql.Tx { return t.tx }

// Exclusively runs work while no other process does so: for what nodes that start
// together must not do at once.
func (d *DB) Exclusively(ctx context.Context, work func() error) error {
	if !d.postgres {
		return work()
	}
	return d.spare.Tx(ctx, func(tx *Tx) error {
		if err := tx.Lock(ctx, "start"); err != nil {
			return err
		}
		return work()
	})
}

// Precondition is checked at the start of a transaction, which fails with its error.
type Precondition func(context.Context, *Tx) error

type preconditionKey struct{}

// WithPrecondition returns a context whose every Tx and Exec first passes the check.
func WithPrecondition(ctx context.Context, check Precondition) context.Context {
	return context.WithValue(ctx, preconditionKey{}, check)
}

func preconditionOf(ctx context.Context) Precondition {
	check, _ := ctx.Value(preconditionKey{}).(Precondition)
	return check
}

// Groups yields what arrives on a channel until it is closed, as many values at a time
// as are waiting, so that they can share one commit. After the first of a group it
// lingers, for those that are just behind.
func Groups[T any](values <-chan T, linger time.Duration) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for first := range values {
			time.Sleep(linger)
			group := []T{first}
			for len(values) > 0 {
				group = append(group, <-values)
			}
			if !yield(group) {
				return
			}
		}
	}
}
