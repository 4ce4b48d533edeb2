package extract

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/extract/internal/source"
	"freshet/core/jobs"
	"freshet/core/outbox"
	"freshet/core/store"
)

// Config holds the settings that concern extracts.
type Config struct {
	DataDir   string
	PublicURL string
	UserAgent string

	IndexURL       string
	ReplicationURL string
	Source         string // a local file to cut from, instead of Geofabrik's

	Workers      int
	KeepVersions int           // files of each extract, the current one included
	KeepDiffs    time.Duration // in each extract's feed
	FoldAfter    int64         // changes above a local source
	SourceCheck  time.Duration // between looks for a region's daily diffs
	MinFreeDisk  int64         // bytes
	MaxDownload  int64         // bytes of the sources that Freshet chooses for an extract

	Stores map[string]store.Store // that versions may be copied to, by lower-case name
	Outbox *outbox.Outbox         // nil announces nothing
}

// Service owns the extracts: their rows, their files and the work on them.
type Service struct {
	cfg     Config
	db      *db.DB
	log     *slog.Logger
	sources *source.Library
	runner  *jobs.Runner

	stages           map[stage]*jobs.Kind[claim]
	dispatcher, tidy *jobs.Tick
	neighbours       *jobs.Tick
	announcers       map[string]*jobs.Tick // by store
	workers          *semaphore.Weighted   // extracts being patched or published

	rounds    sync.Map // the context.CancelFunc of each running round, by claim
	memories  sync.Map // the *memory of each extract, by id
	deletes   sync.Map // the *deleteCache of each extract, by id
	checksums singleflight.Group
	merges    mergeLimits
	usage     usage
}

// New opens the data folder and adds the service's work to the runner. It
// contacts no host until there is an extract.
func New(ctx context.Context, cfg Config, database *db.DB, runner *jobs.Runner, log *slog.Logger) (*Service, error) {
	cfg.PublicURL = strings.TrimRight(cfg.PublicURL, "/")
	s := &Service{cfg: cfg, db: database, log: log, runner: runner, workers: semaphore.NewWeighted(int64(cfg.Workers)), merges: newMergeLimits()}
	var err error
	s.sources, err = source.Open(ctx, source.Config{
		DataDir: cfg.DataDir, IndexURL: cfg.IndexURL, FeedURL: cfg.ReplicationURL, LocalPath: cfg.Source,
		UserAgent: cfg.UserAgent, FoldAfter: cfg.FoldAfter, Check: cfg.SourceCheck, MinFree: cfg.MinFreeDisk,
		MaxDownload: cfg.MaxDownload,
	}, database, runner, log)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(disk.MakeDir(s.root()), disk.MakeDir(s.drafts())); err != nil {
		return nil, err
	}
	s.schedule(runner)
	s.scheduleAnnouncers(runner)
	return s, s.followSourceSetting(ctx)
}

// followSourceSetting has sources chosen again if a local one came or went.
func (s *Service) followSourceSetting(ctx context.Context) error {
	_, err := s.db.Exec(ctx, `
		UPDATE tasks SET sources = '', revoked = TRUE, next_run_at = NULL
		WHERE sources <> '' AND (sources = $1) <> $2`, source.Local, s.cfg.Source != "")
	return err
}

// drafts is this node's own, so that its next start can clear it.
func (s *Service) drafts() string {
	return s.runner.Node.Dir.Path("drafts")
}

// root holds a folder for each extract.
func (s *Service) root() string { return filepath.Join(s.cfg.DataDir, "extracts") }

func (s *Service) folder(id int64) string { return filepath.Join(s.root(), strconv.FormatInt(id, 10)) }

func (s *Service) filePath(id int64, v Version) string {
	return filepath.Join(s.folder(id), v.name+".osm.pbf")
}

func (s *Service) diffPath(id int64, v Version) string {
	return filepath.Join(s.folder(id), v.name+".osc.gz")
}
