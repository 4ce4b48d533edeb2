package db

import (
	"context"
	"database/sql"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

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
