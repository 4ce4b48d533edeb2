package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"freshet/core/db"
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
func (n *Node) Lost() (Loss, bool) { return n.loss, !n.loss.Since.IsZero() }

// checkForLoss runs after the migrations. It keeps a new database from giving out the
// task ids of a lost one, which outsiders still hold.
func (n *Node) checkForLoss(ctx context.Context, d *db.DB, schema int64) error {
	dir := n.Dir.dataDir
	text, _ := os.ReadFile(filepath.Join(dir, schemaFile)) // a new folder has none
	noted, _ := strconv.ParseInt(string(text), 10, 64)
	if _, err := os.Stat(filepath.Join(dir, extractsFolder)); err == nil && d.OpenedSchema() == 0 {
		if err := d.Tx(ctx, func(tx *db.Tx) error { return SkipLostTaskIDs(ctx, tx) }); err != nil {
			return err
		}
		// A folder that still has its SQLite file was only given another database.
		first, err := os.Stat(NodeDir{Number: 1, dataDir: dir}.Path("id"))
		if err == nil && (!d.IsPostgres() || db.MustExist(dir) != nil) {
			n.loss = Loss{first.ModTime(), noted}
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
func SkipLostTaskIDs(ctx context.Context, tx *db.Tx) error {
	return tx.RaiseCounter(ctx, "tasks", "id", time.Since(ClockEpoch).Milliseconds())
}
