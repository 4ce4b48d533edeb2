// Package artifact owns every file of an extract's versions: their paths, making,
// checksums, retention and backup, and the rows that name them.
//
// A version never changes. Its files are synced before a row names them, and rows are
// removed before files, so a crash leaves at most files that no row names.
package artifact

import (
	"errors"
	"log/slog"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/singleflight"

	"freshet/core/db"
	"freshet/core/disk"
)

// Config says where the files are, and how long they are kept.
type Config struct {
	Space        disk.Space    // the data folder
	Drafts       string        // a folder of this node's own, which its next start clears
	KeepVersions int           // files of each extract, the current one included
	KeepDiffs    time.Duration // in each extract's feed
}

// Store reads versions, and removes those that are no longer kept. It is safe for concurrent use.
type Store struct {
	paths
	cfg Config
	db  *db.DB
	log *slog.Logger

	checksums singleflight.Group
	merges    mergeLimits
}

// Open makes the folders.
func Open(cfg Config, database *db.DB, log *slog.Logger) (*Store, error) {
	s := &Store{paths: pathsIn(cfg.Space.Dir), cfg: cfg, db: database, log: log, merges: newMergeLimits()}
	return s, errors.Join(disk.MakeDir(s.root), disk.MakeDir(cfg.Drafts))
}

// paths names the files in a data folder.
type paths struct{ root string }

func pathsIn(dataDir string) paths { return paths{filepath.Join(dataDir, "extracts")} }

func (p paths) folder(id int64) string { return filepath.Join(p.root, strconv.FormatInt(id, 10)) }

func (p paths) filePath(id int64, name string) string {
	return filepath.Join(p.folder(id), name+".osm.pbf")
}

func (p paths) diffPath(id int64, name string) string {
	return filepath.Join(p.folder(id), name+".osc.gz")
}
