// Package source keeps what extracts are cut from: untouched Geofabrik files,
// or the operator's own, and above them the overlay of later changes.
//
// A source's file never changes. Moving a source forward writes its next
// generation, and a row in the database says which ones count. A daily diff is a
// patch above the region's file, and is merged into it now and then.
//
// Nodes share the sources, and only the leader writes them: in a folder of its own,
// from which each goes to a name never used before. So a frozen leader that wakes
// can spoil nothing. Each node has its own overlay.
package source

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"freshet/core/cluster"
	"freshet/core/disk"
	"freshet/core/fetch"
	"freshet/core/osm/overlay"
)

const overlayFolder, incomingFolder = "overlay", "incoming" // in a node's own

// Config says where sources come from and how they are kept.
type Config struct {
	Space     disk.Space // the data folder
	IndexURL  string
	FeedURL   string
	LocalPath string // if set, nothing is downloaded
	UserAgent string
	FoldAfter int64         // changes above a local source
	Check     time.Duration // between checks for a region's daily diffs

	MaxDownload int64 // bytes of the sources that Freshet chooses for one extract

	Describe func(error) string // for anyone to read
}

// Manager is the workers that look after the sources. All are safe for concurrent use.
type Manager struct {
	Regions    *Regions
	Budget     *Budget
	Downloader *Downloader
	Follower   *Follower
	Reader     *Reader
	Mover      *Mover
	Pruner     *Pruner
}

// Open takes up what is on disk. It contacts no host.
func Open(ctx context.Context, cfg Config, node *cluster.Node, log *slog.Logger) (*Manager, error) {
	client := fetch.New(cfg.UserAgent)
	changes, err := overlay.Open(ctx, node.Dir.Path(overlayFolder), client, cfg.FeedURL)
	if err != nil {
		return nil, fmt.Errorf("open the overlay: %w", err)
	}
	f := &files{
		db: node.DB, log: log, overlay: changes, dir: filepath.Join(cfg.Space.Dir, "sources"), nodeDir: node.Dir,
		localPath: cfg.LocalPath, feedURL: cfg.FeedURL, states: map[string]*sourceState{},
	}
	regions := newRegions(client, cfg.IndexURL, node.Dir.Path(), cfg.LocalPath != "")
	budget := &Budget{files: f, regions: regions, client: client, limit: cfg.MaxDownload}
	follower := &Follower{files: f, regions: regions, overlay: changes, space: cfg.Space}
	install := &installer{files: f, follower: follower, space: cfg.Space, log: log}
	downloader := &Downloader{files: f, regions: regions, budget: budget, installer: install, client: client, db: node.DB, space: cfg.Space, log: log}
	reader := &Reader{files: f, regions: regions, overlay: changes}
	return &Manager{
		Regions: regions, Budget: budget, Downloader: downloader, Follower: follower, Reader: reader,
		Mover: &Mover{
			files: f, regions: regions, downloader: downloader, installer: install, follower: follower, reader: reader, overlay: changes,
			client: client, node: node, log: log, describe: cfg.Describe, checkEvery: cfg.Check, foldAfter: cfg.FoldAfter,
		},
		Pruner: &Pruner{files: f, follower: follower, overlay: changes, node: node, log: log, unused: map[string]time.Time{}},
	}, disk.MakeDir(f.dir)
}
