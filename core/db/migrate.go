package db

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"freshet/core/fault"
)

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
