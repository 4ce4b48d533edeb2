// Package artifact owns every file of an extract's versions: their paths, making,
// checksums, retention and backup, and the rows that name them.
//
// The current version is a manifest: a list of PBF blocks that lie in packs. An update
// writes one pack with the blocks that changed, and shares the rest. It also writes a
// record, with the diff and with what the changed objects and blocks were before. An
// earlier version is put together from the current one and the records since, byte for byte.
//
// No file ever changes. Files are synced before a row names them, and rows are
// removed before files, so a crash leaves at most files that no row names.
package artifact

import (
	"errors"
	"log/slog"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"freshet/core/db"
	"freshet/core/disk"
)

// Config says where the files are, and how long they are kept.
type Config struct {
	Space        disk.Space    // the data folder
	Drafts       string        // a folder of this node's own, which its next start clears
	KeepVersions int           // of each extract, however old they are
	KeepDiffs    time.Duration // and with them the versions that they lead from
}

// Store reads versions, and removes those that are no longer kept. It is safe for concurrent use.
type Store struct {
	*folders
	cfg Config
	db  *db.DB
	log *slog.Logger

	recent, older *pastVersions
	checksums     singleflight.Group
	merges        mergeLimits
}

// Open makes the folders.
func Open(cfg Config, database *db.DB, log *slog.Logger) (*Store, error) {
	s := newStore(cfg, database, log)
	return s, errors.Join(disk.MakeDir(s.root), disk.MakeDir(cfg.Drafts))
}

func newStore(cfg Config, database *db.DB, log *slog.Logger) *Store {
	return &Store{folders: foldersIn(cfg.Space.Dir), cfg: cfg, db: database, log: log, recent: newPastVersions(), older: newPastVersions(), merges: newMergeLimits()}
}

// The endings of a version's files. The last two are those of encoding 1.
const (
	packSuffix   = ".pack"
	recordSuffix = ".record"
	wholeSuffix  = ".osm.pbf"
	diffSuffix   = ".osc.gz"
)

// folders finds the files in a data folder.
type folders struct {
	root      string
	manifests sync.Map // the newest *manifest that has been read of each extract, by id
}

func foldersIn(dataDir string) *folders { return &folders{root: filepath.Join(dataDir, "extracts")} }

func (f *folders) path(id int64, name ...string) string {
	return filepath.Join(f.root, strconv.FormatInt(id, 10), filepath.Join(name...))
}

// historyFiles returns the names of the files that stay for as long as a version's row.
// The first begins with its diff.
func (v Version) historyFiles() []string {
	switch {
	case v.Encoding == CurrentEncoding:
		return []string{v.Name + recordSuffix}
	case v.HasFile:
		return []string{v.Name + diffSuffix, v.Name + wholeSuffix}
	}
	return []string{v.Name + diffSuffix}
}
