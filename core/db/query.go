package db

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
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
	if known, ok := translated.Load(query); ok {
		return known.(string)
	}
	spelt := placeholders.ReplaceAllStringFunc(query, func(match string) string {
		if match[0] == '$' {
			return "?" + match[1:]
		}
		return match
	})
	translated.Store(query, spelt)
	return spelt
}

// translated stays small, since values are never part of a query's text.
var translated sync.Map

// All returns every row of a query. With no rows the slice is empty, not nil.
//
// If T is a struct, each column fills the exported field of its name, whatever the case
// and underscores: data_time fills DataTime, and "files.total" fills Files.Total. Any
// other T takes a single column.
func All[T any](ctx context.Context, q Querier, query string, args ...any) ([]T, error) {
	raw, err := q.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer raw.Close()
	all, rows := []T{}, namedRows{raw}
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]() {
		err := sqlx.StructScan(rows, &all)
		return all, err
	}
	for rows.Next() {
		var value T
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		all = append(all, value)
	}
	return all, raw.Err()
}

// One is All for a query with at most one row. With none it returns sql.ErrNoRows.
func One[T any](ctx context.Context, q Querier, query string, args ...any) (row T, err error) {
	all, err := All[T](ctx, q, query, args...)
	if err != nil {
		return row, err
	} else if len(all) == 0 {
		return row, sql.ErrNoRows
	}
	return all[0], nil
}

// namedRows spells columns as sqlx spells fields, and reads times as the package promises.
type namedRows struct{ *sql.Rows }

func (r namedRows) Columns() ([]string, error) {
	names, err := r.Rows.Columns()
	for i, name := range names {
		names[i] = strings.ToLower(strings.ReplaceAll(name, "_", ""))
	}
	return names, err
}

func (r namedRows) Scan(dest ...any) error {
	dest = slices.Clone(dest)
	for i := range dest {
		if t, ok := dest[i].(*time.Time); ok {
			dest[i] = (*timeColumn)(t)
		}
	}
	return r.Rows.Scan(dest...)
}

// sqliteTime is the driver's spelling of a time. In UTC, it sorts as text.
const sqliteTime = "2006-01-02 15:04:05.999999999-07:00"

// storable returns args with each time in the form that both databases keep.
func storable(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		switch t := arg.(type) {
		case time.Time:
			args[i] = storableTime(t)
		case *time.Time:
			if t != nil {
				args[i] = storableTime(*t)
			}
		}
	}
	return args
}

func storableTime(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Truncate(time.Microsecond)
}

// timeColumn is a Scan destination that gives a time in UTC, or the zero time for NULL.
type timeColumn time.Time

func (c *timeColumn) Scan(value any) (err error) {
	var t time.Time
	switch value := value.(type) {
	case nil:
	case time.Time:
		t = value
	case string: // SQLite knows no type for an expression such as MAX(column)
		t, err = time.Parse(sqliteTime, value)
	default:
		err = fmt.Errorf("a %T is not a time", value)
	}
	*c = timeColumn(t.UTC())
	return err
}
