package extract

import (
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/build"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/changes"
	"freshet/core/extract/internal/gis"
	"freshet/core/extract/internal/quota"
	"freshet/core/extract/internal/source"
	"freshet/core/extract/internal/tiles"
	"freshet/core/extract/internal/turns"
	"freshet/core/geocoder"
	"freshet/core/jobs"
	"freshet/core/outbox"
	"freshet/core/store"
)

const evictEvery = 2 * time.Second

// Config holds the settings that concern extracts.
type Config struct {
	DataDir   string
	PublicURL string
	UserAgent string
	Build     string // the program's version

	IndexURL       string
	ReplicationURL string
	GeocoderURL    string // empty turns the search for places off
	Source         string // a local file to cut from, instead of Geofabrik's

	Workers      int
	KeepVersions int           // files of each extract, the current one included
	KeepDiffs    time.Duration // in each extract's feed
	FoldAfter    int64         // changes above a local source
	SourceCheck  time.Duration // between checks for a region's daily diffs
	MinFreeDisk  int64         // bytes
	MaxDownload  int64         // bytes of the sources that Freshet chooses for an extract
	ExportCache  int64         // bytes of all GIS files

	Stores map[string]store.Store // that versions may be copied to, by lower-case name
	Outbox *outbox.Outbox         // nil announces nothing
}

// Service adds, changes and removes extracts. Its catalog finds them.
type Service struct {
	*catalog.Catalog
	Files   *artifact.Store
	GIS     *gis.Store
	Tiles   *tiles.Store
	Changes *changes.Lists
	Totals  changes.Totals
	Planner *Planner
	Disk    *DiskMeter
	Budgets Budgets

	outbox *outbox.Outbox
	wake   func() // has the extracts that are due looked for at once
}

// New opens the data folder and adds the service's work to the runner. It
// contacts no host until there is an extract.
func New(ctx context.Context, cfg Config, database *db.DB, runner *jobs.Runner, log *slog.Logger) (*Service, error) {
	cacheSpace := disk.Space{Dir: cfg.DataDir, MinFree: cfg.MinFreeDisk}
	node, space := runner.Node, gis.Reclaiming(cacheSpace)
	sources, err := source.Open(ctx, source.Config{
		Space: space, IndexURL: cfg.IndexURL, FeedURL: cfg.ReplicationURL, LocalPath: cfg.Source,
		UserAgent: cfg.UserAgent, FoldAfter: cfg.FoldAfter, Check: cfg.SourceCheck, MaxDownload: cfg.MaxDownload, Describe: cfg.describe,
	}, node, log)
	if err != nil {
		return nil, err
	}
	files, err := artifact.Open(artifact.Config{Space: space, Drafts: node.Dir.Path("drafts"), KeepVersions: cfg.KeepVersions, KeepDiffs: cfg.KeepDiffs}, database, log)
	if err != nil {
		return nil, err
	}
	cpus, reader := turns.Spare(), &changes.Reader{Files: files}
	derived, err := gis.Start(gis.Config{Space: cacheSpace, Budget: cfg.ExportCache, Build: cfg.Build, Files: files, CPUs: cpus, Log: log}, runner)
	if err != nil {
		return nil, err
	}
	s := &Service{
		Catalog: &catalog.Catalog{DB: database, PublicURL: strings.TrimRight(cfg.PublicURL, "/"), Stores: slices.Sorted(maps.Keys(cfg.Stores))},
		Files:   files,
		GIS:     derived,
		Tiles:   tiles.New(ctx, tiles.Config{Space: cacheSpace, Budget: cfg.ExportCache, Scratch: node.Dir.Path("drafts"), Changes: reader, CPUs: cpus}),
		Changes: changes.NewLists(ctx, reader, cpus),
		Totals:  changes.Totals{DB: database},
		outbox:  cfg.Outbox,
		Planner: &Planner{
			Geocoder: geocoder.New(cfg.GeocoderURL, cfg.UserAgent, database),
			regions:  sources.Regions, budget: sources.Budget, space: space, local: cfg.Source != "",
		},
		Disk:    &DiskMeter{space: space},
		Budgets: Budgets{quota.Sources{DB: database, Budget: sources.Budget}, log},
	}
	announcer := &announcer{node: node, catalog: s.Catalog, files: files, totals: s.Totals, gis: derived, stores: cfg.Stores, outbox: cfg.Outbox, log: log, describe: cfg.describe}
	announcer.start(runner)
	counter := &changes.Counter{DB: database, Reader: reader, Log: log, Counted: announcer.wake}
	counter.Start(runner)
	runner.Every("evict tile indexes", evictEvery, s.Tiles.Evict)
	runner.Every("evict lists of changes", evictEvery, s.Changes.Expire)
	published := func(e Extract) {
		if announcer.announces(e) { // other versions can wait, and be counted together
			counter.Wake()
		}
	}
	s.wake = build.Start(build.Config{
		Node: node, Catalog: s.Catalog, Sources: sources, Files: files, Log: log,
		Workers: cfg.Workers, SourceCheck: cfg.SourceCheck, KeepDiffs: cfg.KeepDiffs, Describe: cfg.describe, Published: published,
	}, runner)
	return s, followSourceSetting(ctx, database, cfg.Source != "")
}

// describe leaves the server's folders out of a message that anyone may read.
func (c Config) describe(err error) string {
	message := strings.NewReplacer(filepath.Clean(c.DataDir)+"/", "", "\n", "; ", "\x00", "").Replace(err.Error())
	if c.Source != "" {
		message = strings.ReplaceAll(message, c.Source, filepath.Base(c.Source))
	}
	return strings.ToValidUTF8(message, "?")
}

// followSourceSetting has sources chosen again if a local one came or went.
func followSourceSetting(ctx context.Context, database *db.DB, local bool) error {
	_, err := database.Exec(ctx, `UPDATE task_progress SET sources = '', `+catalog.Restart+` WHERE sources <> '' AND (sources = $1) <> $2`, source.Local, local)
	return err
}
