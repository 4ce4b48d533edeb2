package gis

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"freshet/core/disk"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/turns"
	"freshet/core/fault"
	"freshet/core/osm/export"
	"freshet/core/retry"
)

const (
	watchEvery = 100 * time.Millisecond
	// A file waits so long for downloads to end that hold more than the budget.
	budgetWait = 5 * time.Second
)

var errOverBudget = fault.New(fault.Unavailable, "the GIS files that are being sent take all of osm-export-cache; try again shortly")

// maker writes files into the cache.
type maker struct {
	cache   *cache
	files   *artifact.Store
	scratch string // this node's own folder
	node    int
	cpus    *turns.CPUs
	log     *slog.Logger

	made atomic.Int64
}

// obtain returns a job's file once this node or another has made it. The wait for
// another node holds up no subqueue.
func (m *maker) obtain(ctx context.Context, j *job) (file *File, err error) {
	defer fault.Recover(&err)
	try := func() (*File, error) { return m.claimAndMake(ctx, j) }
	for {
		if !claimedByOther(m.cache.path(j.spec), m.node) {
			if file, err = j.whenNext(ctx, try); !errors.Is(err, os.ErrExist) {
				return file, err
			}
		}
		if !retry.Sleep(ctx, watchEvery) {
			return nil, ctx.Err()
		}
		if file, err = m.cache.open(j.spec); !errors.Is(err, os.ErrNotExist) {
			return file, err
		}
	}
}

// claimAndMake fails with os.ErrExist if another node is making the file.
func (m *maker) claimAndMake(ctx context.Context, j *job) (*File, error) {
	if err := cmp.Or(m.awaitBudget(ctx, j), m.cache.ensureSpace(), disk.MakeDir(m.cache.folder(j.spec.Task))); err != nil {
		return nil, err
	}
	c, err := newClaim(m.cache.path(j.spec), m.node)
	if err != nil {
		return nil, err
	}
	defer c.release()
	if file, err := m.cache.open(j.spec); !errors.Is(err, os.ErrNotExist) {
		return file, err
	}
	j.started.Store(true)
	defer m.cache.trim()
	return m.make(ctx, j.spec, c)
}

// awaitBudget keeps slow readers from holding ever more files. The server's own needs are few, and exempt.
func (m *maker) awaitBudget(ctx context.Context, j *job) error {
	for began := time.Now(); !m.cache.trim() && !j.isOwn(); {
		if time.Since(began) > budgetWait || !retry.Sleep(ctx, watchEvery) {
			return errOverBudget
		}
	}
	return nil
}

func (m *maker) make(ctx context.Context, spec Spec, c *claim) (*File, error) {
	dir, err := os.MkdirTemp(m.scratch, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	began, draft := time.Now(), filepath.Join(dir, "draft"+spec.Format.Ending())
	report, err := m.writeWatched(ctx, spec, draft, c)
	if err != nil {
		return nil, err
	}
	file, err := m.keep(spec, draft, report)
	if errors.Is(err, os.ErrNotExist) { // another node has removed the folder
		return nil, catalog.NoTask(spec.Task)
	} else if err == nil {
		m.made.Add(1)
		m.log.Debug("made a GIS file", "task", spec.Task, "file", spec.fileName(), "bytes", file.Size, "took", time.Since(began))
	}
	return file, err
}

// writeWatched renews the claim while it writes, and stops before the disk is full.
func (m *maker) writeWatched(ctx context.Context, spec Spec, draft string, c *claim) (export.Report, error) {
	var progress atomic.Uint64
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watcher.Go(func() {
		for retry.Sleep(ctx, watchEvery) {
			c.renew(math.Float64frombits(progress.Load()))
			if err := m.cache.ensureSpace(); err != nil {
				stop(err)
			}
		}
	})
	report, err := m.write(ctx, spec, draft, func(share float64) { progress.Store(math.Float64bits(share)) })
	return report, cmp.Or(context.Cause(ctx), err)
}

func (m *maker) write(ctx context.Context, spec Spec, draft string, progress func(float64)) (report export.Report, err error) {
	version, err := m.files.OpenObjects(ctx, spec.Task, spec.Version.Number)
	if err != nil {
		return report, err
	}
	defer version.Close()
	turn := m.cpus.For(m.cpus.Count)
	defer turn.Release()
	if err := turn.Take(ctx); err != nil {
		return report, err
	}
	data, err := version.Decodable(ctx)
	if err != nil {
		return report, err
	}
	return export.Write(ctx, draft, data, spec.Format, export.Options{
		Filter: spec.filter, TempDir: filepath.Dir(draft), Workers: m.cpus.Count,
		Progress: func(share float64) { progress(share); _ = turn.Take(ctx) }, // the export sees the context end too
	})
}

// keep moves a draft into the cache, behind its report. It is held before it can be
// seen, so that it is not evicted before anyone has read it.
func (m *maker) keep(spec Spec, draft string, report export.Report) (*File, error) {
	held, err := hold(draft)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	info, err := held.Stat()
	if err != nil {
		return nil, err
	}
	path := m.cache.path(spec)
	if err := cmp.Or(held.Sync(), writeReport(path, storedReport{report, info.Size()})); err != nil {
		return nil, err
	}
	if err := os.Rename(draft, path); err != nil {
		return nil, err
	}
	return m.cache.open(spec)
}
