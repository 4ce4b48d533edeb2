// Package source keeps what extracts are cut from: untouched Geofabrik files,
// or the operator's own, and above them the overlay of later changes.
//
// A source's file never changes. Moving a source forward writes its next
// generation, and a row in the database says which one counts.
//
// Nodes share the sources, and only the leader writes them: in a folder of its own,
// from which each goes to a name never used before. So a frozen leader that wakes
// can spoil nothing. Each node has its own overlay.
package source

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"weak"

	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/fetch"
	"freshet/core/jobs"
	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/overlay"
)

// local is the id of the operator's own file. No region has such an id.
const local = "(local)"

// Set names the sources of an extract, in order, a line each.
type Set string

// Local is the set of every extract while there is a local source.
const Local Set = local

// IDs returns the ids of the set's sources.
func (s Set) IDs() []string {
	return strings.FieldsFunc(string(s), func(r rune) bool { return r == '\n' })
}

// NewSet returns the set of the ids.
func NewSet(ids ...string) Set { return Set(strings.Join(osm.Distinct(ids), "\n")) }

// Has reports whether a source is in the set.
func (s Set) Has(id string) bool { return slices.Contains(s.IDs(), id) }

// With returns the set and the ids together.
func (s Set) With(ids ...string) Set { return NewSet(append(s.IDs(), ids...)...) }

// Config says where sources come from and how they are kept.
type Config struct {
	DataDir   string
	IndexURL  string
	FeedURL   string
	LocalPath string // if set, nothing is downloaded
	UserAgent string
	FoldAfter int64         // changes above a local source
	Check     time.Duration // between looks for a region's daily diffs
	MinFree   int64         // bytes

	MaxDownload int64 // bytes of the sources that Freshet chooses for one extract
}

// Library is safe for concurrent use, except as its methods say.
type Library struct {
	cfg     Config
	dir     string
	home    string // this node's own folder
	runner  *jobs.Runner
	db      *db.DB
	log     *slog.Logger
	client  *fetch.Client
	overlay *overlay.Overlay
	regions *regions

	feed     backoff      // of the planet feed as a whole
	trimming sync.RWMutex // see step

	mu       sync.Mutex
	shelves  map[string]*shelf
	lastView weak.Pointer[layer.View]

	unused map[string]time.Time // by folder: since when; only Tidy uses it
}

// Open takes up what is on disk. It contacts no host.
func Open(ctx context.Context, cfg Config, database *db.DB, runner *jobs.Runner, log *slog.Logger) (*Library, error) {
	l := &Library{
		cfg: cfg, dir: filepath.Join(cfg.DataDir, "sources"), db: database, log: log, client: fetch.New(cfg.UserAgent),
		home: runner.Node.Dir.Path(), runner: runner,
		shelves: map[string]*shelf{}, unused: map[string]time.Time{},
	}
	l.regions = newRegions(l.client, cfg.IndexURL, l.home)
	if err := disk.MakeDir(l.dir); err != nil {
		return nil, err
	}
	var err error
	if l.overlay, err = overlay.Open(ctx, l.overlayDir(), l.client, cfg.FeedURL); err != nil {
		return nil, fmt.Errorf("open the overlay: %w", err)
	}
	return l, nil
}

func (l *Library) overlayDir() string { return filepath.Join(l.home, "overlay") }

// incoming is where a source's next file is made.
func (l *Library) incoming(id string) string {
	return filepath.Join(l.home, "incoming", filepath.Base(l.folder(id)))
}

// folder escapes dots too, because an id is text from the index.
func (l *Library) folder(id string) string {
	if id == local {
		return filepath.Join(l.dir, "local.source")
	}
	return filepath.Join(l.dir, strings.ReplaceAll(url.QueryEscape(id), ".", "%2E"))
}

func (l *Library) path(id string, generation int64) string {
	if generation == 0 {
		return l.cfg.LocalPath
	}
	return filepath.Join(l.folder(id), fmt.Sprintf("%d.osm.pbf", generation))
}

func (l *Library) indexPath(id string, generation int64) string {
	return filepath.Join(l.folder(id), fmt.Sprintf("%d.index", generation))
}
