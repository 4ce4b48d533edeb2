// Package gis makes the GeoPackage, GeoJSON and GeoParquet files of versions on demand,
// and keeps them in a cache that all nodes share.
//
// A file's name holds all that decides its bytes, so it never changes, and one that is
// lost or evicted is made again the same. No row names these files, and no backup has them.
package gis

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"freshet/core/disk"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/turns"
	"freshet/core/fault"
	"freshet/core/jobs"
	"freshet/core/osm/export"
)

const (
	checkSpaceEvery = 2 * time.Second
	sweepEvery      = time.Minute
)

// Config is what the making of GIS files needs.
type Config struct {
	Space  disk.Space // the data folder
	Budget int64      // bytes of all files together
	Build  string     // of the program, since another may write other bytes

	Files *artifact.Store
	CPUs  *turns.CPUs
	Log   *slog.Logger
}

// Store hands out GIS files. It is safe for concurrent use.
type Store struct {
	cfg   Config
	cache *cache
	maker *maker
	queue *queue
}

// Start clears what this node was writing when it last stopped, and adds the upkeep to the runner.
func Start(cfg Config, runner *jobs.Runner) (*Store, error) {
	node := runner.Node.Dir
	c := &cache{root: rootIn(cfg.Space.Dir), space: cfg.Space, budget: cfg.Budget}
	m := &maker{
		cache: c, files: cfg.Files, scratch: node.Path("exports"), node: node.Number,
		cpus: cfg.CPUs, log: cfg.Log,
	}
	s := &Store{cfg: cfg, cache: c, maker: m, queue: newQueue(m.obtain)}
	runner.Every("make GIS files", 0, s.queue.run)
	runner.Every("evict GIS files", checkSpaceEvery, c.yieldSpace)
	runner.OnLeader("sweep GIS files", sweepEvery, s.sweep)
	return s, cmp.Or(os.RemoveAll(m.scratch), disk.MakeDir(m.scratch), disk.MakeDir(c.root))
}

// Reclaiming returns the space for other work, whose checks evict GIS files to make room.
func Reclaiming(space disk.Space) disk.Space {
	space.Reclaim = (&cache{root: rootIn(space.Dir)}).reclaim
	return space
}

// File is an open GIS file, which is not evicted until it is closed.
type File struct {
	*os.File
	Spec Spec
	Size int64
}

// Open waits until the file is made. It refuses at once if too many others are waiting to be.
func (s *Store) Open(ctx context.Context, spec Spec) (*File, error) { return s.open(ctx, spec, false) }

// Prepare is Open for the server's own needs. It is never refused, and takes one place
// in the queue at a time, so that visitors are not crowded out.
func (s *Store) Prepare(ctx context.Context, spec Spec) (*File, error) {
	if file, err := s.cache.open(spec); !errors.Is(err, os.ErrNotExist) {
		return file, err
	}
	place := s.queue.subqueueOf(spec).own
	if err := place.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer place.Release(1)
	return s.open(ctx, spec, true)
}

func (s *Store) open(ctx context.Context, spec Spec, own bool) (*File, error) {
	if file, err := s.cache.open(spec); !errors.Is(err, os.ErrNotExist) {
		return file, err
	}
	j, err := s.queue.join(spec, own)
	if err != nil {
		return nil, err
	}
	defer s.queue.leave(j)
	if err := j.wait(ctx); err != nil {
		return nil, err
	}
	file, err := s.cache.open(spec)
	if errors.Is(err, os.ErrNotExist) { // only a delete removes a file that the job holds
		err = catalog.NoTask(spec.Task)
	}
	return file, err
}

// Report says what became of the objects of a version and filter, which is the same in
// every format. It waits until the spec's file is made, unless one in another format is there.
func (s *Store) Report(ctx context.Context, spec Spec) (Report, error) {
	for _, format := range export.Formats {
		other := spec
		other.Format = format
		if report, err := readReport(s.cache.path(other)); err == nil {
			return report, nil
		}
	}
	file, err := s.Open(ctx, spec)
	if err != nil {
		return Report{}, err
	}
	defer file.Close()
	return readReport(s.cache.path(spec))
}

// RemoveAll stops the work on a deleted extract's files, and removes them.
func (s *Store) RemoveAll(id int64) {
	s.queue.cancel(func(j *job) bool { return j.spec.Task == id }, catalog.NoTask(id))
	if err := os.RemoveAll(s.cache.folder(id)); err != nil {
		s.cfg.Log.Warn("a GIS file could not be removed", "error", err) // the next sweep tries again
	}
}

// sweep removes the files of extracts that have no data any more, and idle ones of past versions.
func (s *Store) sweep(ctx context.Context) (failures error) {
	for _, id := range s.cache.tasks() {
		switch current, err := s.cfg.Files.Version(ctx, id, 0); {
		case fault.CodeOf(err) == fault.NotFound:
			s.RemoveAll(id)
		case err != nil:
			failures = errors.Join(failures, err)
		default:
			s.cache.expire(id, current.Name)
		}
	}
	s.cache.trim()
	return failures
}
