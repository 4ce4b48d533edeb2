package db

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"freshet/core/disk"
)

const (
	// schemaFile holds the version of the database that last used the data folder.
	schemaFile = "freshet.schema"
	// Every release makes this folder once it has a database.
	extractsFolder = "extracts"
)

// ClockEpoch is where the numbers that are taken from the clock begin.
var ClockEpoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// Loss describes a database that a data folder had before its present one.
type Loss struct {
	Since  time.Time // when the data folder was first used
	Schema int64     // 0 for a release that did not note it
}

// Lost reports whether Open made a new database for a data folder that has had another.
func (d *DB) Lost() (Loss, bool) { return d.lost, !d.lost.Since.IsZero() }

// OpenedSchema returns the version that the database had before Open migrated it.
func (d *DB) OpenedSchema() int64 { return d.openedSchema }

// checkForLoss runs after the migrations. It keeps a new database from giving out the
// task ids of a lost one, which outsiders still hold.
func (d *DB) checkForLoss(ctx context.Context, schema int64) error {
	dir := d.seat.dataDir
	text, _ := os.ReadFile(filepath.Join(dir, schemaFile)) // a new folder has none
	noted, _ := strconv.ParseInt(string(text), 10, 64)
	if _, err := os.Stat(filepath.Join(dir, extractsFolder)); err == nil && d.openedSchema == 0 {
		if err := d.Tx(ctx, func(tx *Tx) error { return SkipLostTaskIDs(ctx, tx) }); err != nil {
			return err
		}
		// A folder that still has its SQLite file was only given another database.
		first, err := os.Stat(Seat{Number: 1, dataDir: dir}.path("id"))
		if err == nil && (!d.postgres || MustExist(dir) != nil) {
			d.lost = Loss{first.ModTime(), noted}
		}
	}
	if noted == schema {
		return nil
	}
	return disk.Write(filepath.Join(dir, schemaFile), func(file *os.File) error {
		_, err := fmt.Fprint(file, schema)
		return err
	})
}

// SkipLostTaskIDs moves the next task id past any that another copy of the database can
// have given out. Nothing stored can tell those, so the id is taken from the clock, in
// milliseconds, which run faster than tasks are added.
func SkipLostTaskIDs(ctx context.Context, tx *Tx) error {
	return raiseCounter(ctx, tx, "tasks", "id", time.Since(ClockEpoch).Milliseconds())
}
