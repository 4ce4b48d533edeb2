package db

import (
	"context"
	"database/sql"
	"regexp"
	"strings"
)

// Querier runs statements: a *DB, each on its own, or a *Tx.
type Querier interface {
	// Exec returns the number of rows affected.
	Exec(ctx context.Context, query string, args ...any) (int64, error)
	Query(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Exec runs a statement and returns the number of rows affected.
func (d *DB) Exec(ctx context.Context, query string, args ...any) (rows int64, err error) {
	if preconditionOf(ctx) != nil {
		err = d.Tx(ctx, func(tx *Tx) (err error) {
			rows, err = tx.Exec(ctx, query, args...)
			return err
		})
		return rows, err
	}
	d.makeRoom(ctx)
	rows, err = affected(d.writer.ExecContext(ctx, d.translate(query), storable(args)...))
	return rows, explainFull(err)
}

// Query runs a statement that only reads. All is usually simpler.
func (d *DB) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return d.reader.QueryContext(ctx, d.translate(query), storable(args)...)
}

func affected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// placeholders also matches quotes and comments, to step over any $1 in them.
var placeholders = regexp.MustCompile(`'[^']*'|"[^"]*"|--.*|/\*(?s:.*?)\*/|\$\d`)

// translate spells $N as ?N for SQLite, which reads $2 as a name and would bind
// it by the order of first appearance.
func (d *DB) translate(query string) string {
	if d.IsPostgres() {
		return query
	}
	if !strings.ContainsAny(query, `'"-/`) { // as in every long list of values
		return strings.ReplaceAll(query, "$", "?")
	}
	return placeholders.ReplaceAllStringFunc(query, func(match string) string {
		if match[0] == '$' {
			return "?" + match[1:]
		}
		return match
	})
}
