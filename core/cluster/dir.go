package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/fault"
)

const (
	// A killed process keeps its locks for a moment, so a restart waits.
	lockWait  = 2 * time.Second
	lockRetry = 25 * time.Millisecond

	nodesFolder = "nodes"
)

// NodeDir is a node's own folder in the data folder: the first that was free. To hold
// one proves that whoever held it before is dead. The API calls its number a seat.
type NodeDir struct {
	Number int
	ID     string // lower-case letters and digits; unlike the number, unique to its data folder

	dataDir string
}

// Path returns that of the folder, or of something in it.
func (d NodeDir) Path(names ...string) string {
	return filepath.Join(d.dataDir, nodesFolder, strconv.Itoa(d.Number), filepath.Join(names...))
}

// Tag names this node's temporary files for a piece of work.
func (d NodeDir) Tag(work string) string { return strconv.Itoa(d.Number) + "-" + work }

// Tags returns the Tag of every node that has used the data folder.
func (d NodeDir) Tags(work string) (all []string) {
	folders, _ := os.ReadDir(filepath.Join(d.dataDir, nodesFolder)) // at worst a file stays behind
	for _, folder := range folders {
		all = append(all, folder.Name()+"-"+work)
	}
	return all
}

// Sees reports whether another node's folder is in the same data folder.
func (d NodeDir) Sees(other NodeDir) bool {
	other.dataDir = d.dataDir
	id, _ := os.ReadFile(other.Path("id")) // then it is not
	return string(id) == other.ID
}

func (n *Node) takeDir(dataDir string) error {
	for n.Dir = (NodeDir{Number: 1, dataDir: dataDir}); ; n.Dir.Number++ {
		if err := disk.MakeDir(n.Dir.Path()); err != nil {
			return err
		}
		lock := flock.New(n.Dir.Path("lock"))
		if free, err := lock.TryLock(); err != nil {
			return fmt.Errorf("lock %s: %w", lock.Path(), err)
		} else if free {
			n.locks = append(n.locks, lock)
			return errors.Join(disk.RemoveDrafts(n.Dir.Path()), n.Dir.identify())
		}
	}
}

func (d *NodeDir) identify() error {
	if id, _ := os.ReadFile(d.Path("id")); len(id) > 0 {
		d.ID = string(id)
		return nil
	}
	d.ID = strings.ToLower(rand.Text()[:12])
	return disk.Write(d.Path("id"), func(file *os.File) error {
		_, err := file.WriteString(d.ID)
		return err
	})
}

func (n *Node) lockDataDir(ctx context.Context, dir string, shared bool) error {
	lock := flock.New(filepath.Join(dir, "freshet.lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	try := lock.TryLockContext
	n.locks = append(n.locks, lock)
	if shared {
		try = lock.TryRLockContext
	}
	brief, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	switch locked, err := try(brief, lockRetry); {
	case locked || ctx.Err() != nil:
		return ctx.Err()
	case brief.Err() == nil:
		return fmt.Errorf("lock the data folder %s: %w", dir, err)
	}
	return fault.New(fault.Conflict, "another Freshet process is using the data folder %s; stop it first, or put both on Postgres", dir)
}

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
