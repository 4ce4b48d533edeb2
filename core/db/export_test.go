package db

import (
	"context"
	"io/fs"
)

// Migrate applies other migrations than the embedded ones.
func (d *DB) Migrate(ctx context.Context, files fs.FS) error {
	_, err := d.migrate(ctx, files)
	return err
}

// Migrations are the embedded ones.
var Migrations fs.FS = migrations
