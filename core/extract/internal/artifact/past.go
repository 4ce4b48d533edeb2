package artifact

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"freshet/core/fault"
)

// Anyone may ask for a past version, so these bound what they take. Those that were
// replaced within shortestKeep count apart, so that a download can always resume.
const (
	maxRewinds   = 2
	maxPast      = 100
	maxPastBytes = 4 << 30 // of blocks written for them; one may always be read
	pastLife     = time.Minute
)

// pastVersion is one that has been put together. Ranges of it share that work.
type pastVersion struct {
	content *content
	exact   bool
	written int64

	readers  int
	lastRead time.Time
}

// pastVersions holds those that are being read, or just were.
type pastVersions struct {
	rewinding *semaphore.Weighted

	mu     sync.Mutex
	byName map[string]*pastVersion
}

func newPastVersions() *pastVersions {
	return &pastVersions{rewinding: semaphore.NewWeighted(maxRewinds), byName: map[string]*pastVersion{}}
}

// acquire returns a version, which rewind puts together if need be. Release it afterwards.
func (p *pastVersions) acquire(ctx context.Context, name string, rewind func() (*pastVersion, error)) (*pastVersion, error) {
	if v := p.hold(name, nil); v != nil {
		return v, nil
	}
	if err := p.rewinding.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.rewinding.Release(1)
	if v := p.hold(name, nil); v != nil {
		return v, nil
	}
	if !p.hasRoom(pastLife) && !p.hasRoom(0) {
		return nil, fault.New(fault.Unavailable, "too many past versions are being sent; try again shortly")
	}
	made, err := rewind()
	if err != nil {
		return nil, err
	}
	v := p.hold(name, made)
	if v != made {
		_ = made.content.Close() // only read from
	}
	return v, nil
}

// hold adds a reader to the version of a name, which is fresh unless there is one already.
func (p *pastVersions) hold(name string, fresh *pastVersion) *pastVersion {
	p.mu.Lock()
	defer p.mu.Unlock()
	v := cmp.Or(p.byName[name], fresh)
	if v != nil {
		v.readers++
		p.byName[name] = v
	}
	return v
}

func (p *pastVersions) release(v *pastVersion) {
	p.mu.Lock()
	defer p.mu.Unlock()
	v.readers--
	v.lastRead = time.Now()
	time.AfterFunc(pastLife, func() { p.hasRoom(pastLife) })
}

// forget has the next reader of a version put it together again. Its present readers keep it.
func (p *pastVersions) forget(name string, v *pastVersion) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byName[name] == v {
		delete(p.byName, name)
		p.byName[rand.Text()] = v
	}
}

// pastFor returns where a version that is not the current one is held.
func (s *Store) pastFor(ctx context.Context, id int64, v, current Version) (*pastVersions, error) {
	next, err := s.Between(ctx, id, v.Number, current.Number, 1)
	if len(next) > 0 && time.Since(next[0].Published) < shortestKeep {
		return s.recent, err
	}
	return s.older, err
}

// hasRoom first closes the versions that nobody has read for a while.
func (p *pastVersions) hasRoom(idle time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	var written int64
	for name, v := range p.byName {
		if v.readers == 0 && time.Since(v.lastRead) >= idle {
			_ = v.content.Close() // only read from
			delete(p.byName, name)
		} else {
			written += v.written
		}
	}
	return len(p.byName) < maxPast && written < maxPastBytes
}

// rewind puts a version together from the current one.
func (s *Store) rewind(ctx context.Context, id int64, v, current Version) (*pastVersion, error) {
	from, err := s.open(id, current)
	if err != nil {
		return nil, err
	}
	r, exact := newRewinder(s.cfg.Drafts, s.cfg.Space, from), false
	for r.version != v.Name && err == nil {
		err = r.stepBack(ctx, s.path(id, r.version+recordSuffix))
	}
	if err == nil {
		exact, err = r.finish(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, r.content.Close())
	}
	return &pastVersion{content: r.content, exact: exact, written: r.written()}, nil
}
