package db

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"freshet/core/disk"
	"freshet/core/fault"
)

const rowsPerInsert = 250

// uncopied are the tables that a copy leaves empty. A restore must not revive a session
// that has ended since, and has no use for the geocoder's cache.
var uncopied = []string{"sessions", "geocoder_cache", "geocoder_turn"}

// MustExist fails unless a data folder has an SQLite database.
func MustExist(dataDir string) error {
	if _, err := os.Stat(filepath.Join(dataDir, sqliteFile)); err != nil {
		return fault.New(fault.NotFound, "there is no %s in %s", sqliteFile, dataDir)
	}
	return nil
}

// OpenCopy opens a copy of the SQLite database of a data folder that is not in use.
func OpenCopy(ctx context.Context, dataDir, copyDir string) (*DB, error) {
	if err := cmp.Or(MustExist(dataDir), disk.CopyIfThere(filepath.Join(dataDir, sqliteFile), filepath.Join(copyDir, sqliteFile))); err != nil {
		return nil, err
	}
	return Open(ctx, "", copyDir)
}

// OpenBeside opens a database that a server may be using, and does not migrate it.
func OpenBeside(ctx context.Context, databaseURL, dataDir string) (*DB, error) {
	if err := MustExist(dataDir); databaseURL == "" && err != nil {
		return nil, err
	}
	d, upToDate := &DB{}, false
	err := d.connect(ctx, databaseURL, dataDir)
	if err == nil {
		_, upToDate, err = d.schema(ctx, migrations)
	}
	if err == nil && !upToDate {
		err = fault.New(fault.Conflict, "the database is empty, or from an older Freshet; use the version that serves it")
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Snapshot runs read on the database as it is at one moment, and holds up no writer.
func (d *DB) Snapshot(ctx context.Context, read func(*Tx) error) error {
	options := &sql.TxOptions{ReadOnly: true}
	if d.postgres {
		options.Isolation = sql.LevelRepeatableRead
	}
	raw, err := d.reader.BeginTx(ctx, options)
	if err != nil {
		return fmt.Errorf("begin a snapshot: %w", err)
	}
	defer func() { _ = raw.Rollback() }() // it has only read
	tx := &Tx{db: d, tx: raw}
	if _, err := One[int](ctx, tx, `SELECT count(*) FROM freshet_migrations`); err != nil { // the first read fixes the moment
		return err
	}
	return read(tx)
}

// IsPostgres reports whether the transaction is on Postgres.
func (t *Tx) IsPostgres() bool { return t.db.postgres }

// MustBeUnused fails if filling the database would lose anything.
func MustBeUnused(ctx context.Context, tx *Tx) error {
	used, err := One[bool](ctx, tx, `SELECT EXISTS (SELECT 1 FROM tasks) OR EXISTS (SELECT 1 FROM syncs) OR EXISTS (SELECT 1 FROM saved_syncs)
		OR EXISTS (SELECT 1 FROM deployments) OR EXISTS (SELECT 1 FROM outbox_deliveries) OR EXISTS (SELECT 1 FROM users)`)
	if used {
		return fault.New(fault.Conflict, "the database to fill already has tasks, syncs, deployments or users; give an empty one")
	}
	return err
}

// Copy fills an unused database with Freshet's own tables of another. One of the two
// is SQLite, whose schema says what those are.
func Copy(ctx context.Context, from, to *Tx) error {
	guide := from
	if from.db.postgres {
		guide = to
	}
	// In the order of their making, which has each before those that refer to it.
	tables, err := All[string](ctx, guide, `SELECT name FROM sqlite_schema WHERE type = 'table'
		AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'river%' AND name <> 'freshet_migrations' ORDER BY rowid`)
	for _, name := range tables {
		if err == nil {
			err = copyTable(ctx, guide, from, to, name)
		}
	}
	return err
}

type column struct{ Name, Type string }

func copyTable(ctx context.Context, guide, from, to *Tx, table string) error {
	columns, err := All[column](ctx, guide, `SELECT name, type FROM pragma_table_info($1)`, table)
	if err == nil {
		_, err = to.Exec(ctx, `DELETE FROM `+table)
	}
	if err == nil && !slices.Contains(uncopied, table) {
		err = copyRows(ctx, from, to, table, columns)
	}
	if err == nil {
		err = copyCounter(ctx, guide, from, to, table, columns[0].Name)
	}
	if err != nil {
		return fmt.Errorf("copy the table %s: %w", table, err)
	}
	return nil
}

func copyRows(ctx context.Context, from, to *Tx, table string, columns []column) error {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	list := strings.Join(names, ", ")
	rows, err := from.Query(ctx, `SELECT `+list+` FROM `+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	var some [][]any
	for rows.Next() {
		row := make([]any, len(columns))
		for i, c := range columns {
			row[i] = c.holder()
		}
		if err := (namedRows{rows}).Scan(row...); err != nil {
			return err
		}
		if some = append(some, row); len(some) == rowsPerInsert {
			if err := to.Insert(ctx, table+" ("+list+")", some, ""); err != nil {
				return err
			}
			some = nil
		}
	}
	return cmp.Or(rows.Err(), to.Insert(ctx, table+" ("+list+")", some, ""))
}

// holder returns a place to scan into that is also good as an argument.
func (c column) holder() any {
	switch c.Type {
	case "TIMESTAMP":
		return new(time.Time)
	case "BOOLEAN":
		return new(sql.NullBool)
	case "INTEGER":
		return new(sql.NullInt64)
	case "BLOB":
		return new([]byte)
	}
	return new(sql.NullString)
}

// copyCounter carries over the last id that was given out, so that none is used again.
func copyCounter(ctx context.Context, guide, from, to *Tx, table, key string) error {
	counted, err := One[bool](ctx, guide, `SELECT sql LIKE '%AUTOINCREMENT%' FROM sqlite_schema WHERE name = $1`, table)
	if err != nil || !counted {
		return err
	}
	last, err := lastID(ctx, from, table, key)
	if err != nil {
		return err
	}
	return to.RaiseCounter(ctx, table, key, last)
}

// lastID returns the last id that a table has given out, or 0.
func lastID(ctx context.Context, tx *Tx, table, key string) (int64, error) {
	if tx.db.postgres {
		return One[int64](ctx, tx, `SELECT CASE WHEN is_called THEN last_value ELSE last_value - 1 END FROM `+sequenceOf(table, key))
	}
	return One[int64](ctx, tx, `SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = $1`, table)
}

// RaiseCounter makes a table's next id greater than last. It never lowers it.
func (t *Tx) RaiseCounter(ctx context.Context, table, key string, last int64) error {
	current, err := lastID(ctx, t, table, key)
	if err != nil || current >= last {
		return err
	}
	if t.db.postgres {
		_, err = t.Exec(ctx, `SELECT setval('`+sequenceOf(table, key)+`', $1)`, last)
	} else if _, err = t.Exec(ctx, `DELETE FROM sqlite_sequence WHERE name = $1`, table); err == nil {
		_, err = t.Exec(ctx, `INSERT INTO sqlite_sequence (name, seq) VALUES ($1, $2)`, table, last)
	}
	return err
}

// sequenceOf is the name that Postgres gives the sequence of an identity column.
func sequenceOf(table, key string) string { return table + "_" + key + "_seq" }
