// Package db opens Freshet's database, SQLite or Postgres, and lets one set of
// queries run on both.
//
// Queries use $1, $2 and so on, in any order and any number of times.
//
// DB.Query can only read. A write that returns rows needs a Tx.
//
// Times are passed as time.Time arguments, never taken from the database's
// clock. They are stored to the microsecond, compare correctly in SQL and come
// back in UTC. The zero time is NULL, both ways.
package db

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "github.com/mattn/go-sqlite3" // registers the sqlite3 driver
	"github.com/pressly/goose/v3"

	"freshet/core/disk"
	"freshet/core/fault"
)

const (
	sqliteFile     = "freshet.db"
	connectTimeout = 10 * time.Second

	postgresWriters, postgresReaders, postgresSpares = 14, 6, 2
)

// DB is an open, migrated database. It is safe for concurrent use.
type DB struct {
	// The database itself refuses a write through reader, so none can go round a
	// precondition. On SQLite, writer is one connection.
	writer, reader *sql.DB

	spare *DB // nil on SQLite

	postgres bool
	process  string // names its connections to Postgres
	dataDir  string
	reserve  *disk.Reserve // only on SQLite

	openedSchema int64
}

// AfterMigration is told the schema's version, while no other process is starting.
type AfterMigration func(ctx context.Context, d *DB, schema int64) error

// Open connects to the Postgres database at a postgres:// URL or, if the URL is empty,
// to SQLite in dataDir, and brings the schema up to date. No error holds the password.
// A server calls it through cluster.Open, which first locks the data folder.
func Open(ctx context.Context, databaseURL, dataDir string, then ...AfterMigration) (*DB, error) {
	d := &DB{dataDir: dataDir}
	if databaseURL == "" {
		d.reserve = &disk.Reserve{Path: filepath.Join(dataDir, reserveFile), Size: reserveSize}
		d.makeRoom(ctx)
	}
	err := d.connect(ctx, databaseURL, dataDir)
	if err == nil {
		err = d.Exclusively(ctx, func() error { return d.upgrade(ctx, then) })
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *DB) upgrade(ctx context.Context, then []AfterMigration) error {
	schema, err := d.migrate(ctx, migrations)
	for _, step := range then {
		if err == nil {
			err = step(ctx, d, schema)
		}
	}
	return err
}

func (d *DB) connect(ctx context.Context, databaseURL, dataDir string) error {
	if databaseURL == "" {
		return d.openSQLite(ctx, filepath.Join(dataDir, sqliteFile))
	}
	return d.openPostgres(ctx, databaseURL)
}

func (d *DB) openSQLite(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	dsn := (&url.URL{Scheme: "file", Path: path}).String() + "?_busy_timeout=5000&_stmt_cache_size=64"
	d.writer, err = sql.Open("sqlite3", dsn+"&_journal_mode=WAL&_txlock=immediate&_foreign_keys=on&_synchronous=FULL")
	if err != nil {
		return err
	}
	d.writer.SetMaxOpenConns(1)
	if err := d.writer.PingContext(ctx); err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	if d.reader, err = sql.Open("sqlite3", dsn+"&_query_only=on"); err != nil {
		return err
	}
	setPoolSize(d.reader, max(4, runtime.NumCPU()))
	return nil
}

func (d *DB) openPostgres(ctx context.Context, databaseURL string) error {
	config, err := parsePostgresURL(databaseURL)
	if err != nil {
		return err
	}
	d.postgres, d.process = true, "freshet "+rand.Text()
	config.RuntimeParams["application_name"] = d.process
	readOnly := config.Copy()
	readOnly.RuntimeParams["default_transaction_read_only"] = "on"
	d.writer, d.reader = stdlib.OpenDB(*config), stdlib.OpenDB(*readOnly)
	d.spare = &DB{postgres: true, writer: stdlib.OpenDB(*config), reader: d.reader}
	setPoolSize(d.writer, postgresWriters)
	setPoolSize(d.reader, postgresReaders)
	setPoolSize(d.spare.writer, postgresSpares)
	if err := d.writer.PingContext(ctx); err != nil {
		return fmt.Errorf("connect to Postgres: %w", err)
	}
	return nil
}

func setPoolSize(pool *sql.DB, size int) {
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
}

// parsePostgresURL words its own errors, because the parsers' quote the URL.
func parsePostgresURL(text string) (*pgx.ConnConfig, error) {
	if !strings.HasPrefix(text, "postgres://") && !strings.HasPrefix(text, "postgresql://") {
		return nil, fault.Field("database-url", "must start with postgres://, or be left out for SQLite")
	}
	// An @ after the host means that a raw / or # cut the password in two.
	if u, err := url.Parse(text); err != nil || strings.Contains(u.Path+u.Fragment, "@") {
		return nil, fault.Field("database-url", "is not a valid URL; percent-encode any special characters in the password")
	}
	config, err := pgx.ParseConfig(text)
	if err != nil {
		return nil, fault.Field("database-url", "has a bad option: %v", errors.Unwrap(err))
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	return config, nil
}

// Close closes the connections.
func (d *DB) Close() error {
	var errs []error
	for _, pool := range []*sql.DB{d.reader, d.writer} {
		if pool != nil {
			errs = append(errs, pool.Close())
		}
	}
	if d.spare != nil {
		errs = append(errs, d.spare.Close())
	}
	d.keepRoomForRestart()
	return errors.Join(errs...)
}

// IsPostgres reports whether the database is Postgres rather than SQLite.
func (d *DB) IsPostgres() bool { return d.postgres }

// Pool returns the writing pool, for libraries that bring their own SQL.
func (d *DB) Pool() *sql.DB { return d.writer }

// Spare returns a DB on Postgres whose Tx and Exec have connections of their own, which
// are free even when all the others wait for a frozen node's locks.
func (d *DB) Spare() *DB { return d.spare }

// Process returns the application_name of this process's connections to Postgres.
func (d *DB) Process() string { return d.process }

// OpenedSchema returns the version that the database had before Open migrated it.
func (d *DB) OpenedSchema() int64 { return d.openedSchema }

//go:embed migrations
var migrations embed.FS

// migrate applies the files in this database's folder that it has not seen, and
// returns the version that it then has.
func (d *DB) migrate(ctx context.Context, files fs.FS) (int64, error) {
	provider, _, err := d.schema(ctx, files)
	if err == nil {
		d.openedSchema, err = provider.GetDBVersion(ctx)
	}
	if err != nil {
		return 0, err
	}
	if _, err := provider.Up(ctx); err != nil {
		return 0, fmt.Errorf("migrate the database: %w", err)
	}
	return provider.GetDBVersion(ctx)
}

// schema refuses a database that is newer than the files.
func (d *DB) schema(ctx context.Context, files fs.FS) (provider *goose.Provider, upToDate bool, err error) {
	dialect, folder := goose.DialectSQLite3, "migrations/sqlite"
	if d.IsPostgres() {
		dialect, folder = goose.DialectPostgres, "migrations/postgres"
	}
	if files, err = fs.Sub(files, folder); err != nil {
		return nil, false, err
	}
	// The table has our name because the database may be shared with a service
	// that also uses goose.
	if provider, err = goose.NewProvider(dialect, d.writer, files, goose.WithTableName("freshet_migrations")); err != nil {
		return nil, false, fmt.Errorf("read the migrations: %w", err)
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return nil, false, fmt.Errorf("read the schema version: %w", err)
	}
	if current > known {
		return nil, false, fault.New(fault.Conflict,
			"the database was written by a newer Freshet (schema %d; this one knows %d); upgrade, or restore a backup", current, known)
	}
	return provider, current == known, nil
}
