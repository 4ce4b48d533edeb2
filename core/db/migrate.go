package db

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"freshet/core/fault"
)

//go:embed migrations
var migrations embed.FS

// migrate applies the files in this database's folder that it has not seen.
func (d *DB) migrate(ctx context.Context, files fs.FS) error {
	dialect, folder := goose.DialectSQLite3, "migrations/sqlite"
	if d.IsPostgres() {
		dialect, folder = goose.DialectPostgres, "migrations/postgres"
	}
	files, err := fs.Sub(files, folder)
	if err != nil {
		return err
	}
	// The table has our name because the database may be shared with a service
	// that also uses goose.
	provider, err := goose.NewProvider(dialect, d.writer, files, goose.WithTableName("freshet_migrations"))
	if errors.Is(err, goose.ErrNoMigrations) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the migrations: %w", err)
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the schema version: %w", err)
	}
	if current > known {
		return fault.New(fault.Conflict,
			"the database was written by a newer Freshet (schema %d; this one knows %d); upgrade, or restore a backup", current, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}
