// Package tiles renders vector tiles of each extract's newest version on demand.
//
// The first request has the version indexed. Later versions only add their changes to a patch in
// memory, until that is so large that a new index costs less. Nothing outlives the process.
package tiles

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"freshet/core/disk"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/changes"
	"freshet/core/extract/internal/turns"
	"freshet/core/fault"
	"freshet/core/osm/tile"
)

// Anyone may ask for a tile, so only so many may wait, and so many maps be in the making.
const maxWaitingTiles, maxJobs = 500, 32

var errBusy = fault.New(fault.Unavailable, "too many tiles are waiting to be made; try again shortly")

// Config is what the rendering of tiles needs.
type Config struct {
	Space   disk.Space
	Budget  int64  // bytes of all indexes together
	Scratch string // a folder of this node's own
	Changes *changes.Reader
	CPUs    *turns.CPUs
}

// Store is safe for concurrent use.
type Store struct {
	cfg     Config
	ctx     context.Context // a job outlives the request that began it
	maker   *maker
	waiting atomic.Int64

	mu   sync.Mutex
	maps map[int64]*extractMap
	jobs int
}

// view is what the tiles of one version are rendered from.
type view struct {
	version artifact.Version
	index   *tile.Index
	patch   tile.Patch
}

// extractMap is the newest view of an extract, and the job that is making a newer one.
type extractMap struct {
	view *view
	job  *job
	used time.Time
}

type job struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// New returns a store that works until ctx ends.
func New(ctx context.Context, cfg Config) *Store {
	return &Store{
		cfg: cfg, ctx: ctx, maps: map[int64]*extractMap{},
		maker: &maker{Config: cfg, small: semaphore.NewWeighted(1), large: semaphore.NewWeighted(1)},
	}
}

// Render gives a tile to use, with the version that it is of. That is at least the one with the number.
// use runs within the visitors' share of the CPUs, and must not wait for anything.
func (s *Store) Render(ctx context.Context, id, number int64, which tile.ID, use func([]byte, artifact.Version)) error {
	defer s.waiting.Add(-1)
	if s.waiting.Add(1) > maxWaitingTiles {
		return errBusy
	}
	for {
		v, err := s.viewOf(ctx, id, number)
		if err == nil {
			err = s.render(ctx, v, which, use)
		}
		if !errors.Is(err, os.ErrClosed) { // or else its index has just been replaced
			return err
		}
	}
}

func (s *Store) render(ctx context.Context, v *view, which tile.ID, use func([]byte, artifact.Version)) error {
	return s.cfg.CPUs.Run(ctx, func() error {
		data, err := v.index.Render(which, v.patch)
		if err == nil {
			use(data, v.version)
		}
		return err
	})
}

// Prepare waits until the tiles of a version can be rendered.
func (s *Store) Prepare(ctx context.Context, id, number int64) error {
	_, err := s.viewOf(ctx, id, number)
	return err
}

func (s *Store) viewOf(ctx context.Context, id, number int64) (*view, error) {
	for {
		v, j, err := s.viewOrJob(id, number)
		if j == nil {
			return v, err
		}
		select {
		case <-j.done:
			err = j.err
		case <-ctx.Done():
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
	}
}

func (s *Store) viewOrJob(id, number int64) (*view, *job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := cmp.Or(s.maps[id], &extractMap{})
	m.used = time.Now()
	switch {
	case m.view != nil && m.view.version.Number >= number:
		return m.view, nil, nil
	case m.job == nil && m.view == nil && s.jobs >= maxJobs:
		return nil, nil, errBusy
	case m.job == nil:
		ctx, cancel := context.WithCancel(s.ctx)
		s.maps[id], m.job, s.jobs = m, &job{cancel: cancel, done: make(chan struct{})}, s.jobs+1
		go s.run(ctx, id, m, m.view)
	}
	return nil, m.job, nil
}

func (s *Store) run(ctx context.Context, id int64, m *extractMap, old *view) {
	next, err := s.maker.next(ctx, id, old)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		m.view = next
		if old != nil && old.index != next.index {
			_ = old.index.Close() // it has no name, and only this process read it
		}
	}
	if s.maps[id] != m { // it was removed meanwhile
		m.close()
		err = fault.New(fault.NotFound, "task %d has no data any more", id)
	}
	m.job.cancel()
	m.job.err = err
	close(m.job.done)
	m.job, s.jobs = nil, s.jobs-1
}

func (m *extractMap) close() {
	if m.view != nil {
		_ = m.view.index.Close() // as above
	}
}
