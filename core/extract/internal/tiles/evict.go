package tiles

import (
	"context"
	"maps"
	"slices"
	"time"
)

const (
	keepIdle = 6 * time.Hour
	maxMaps  = 200 // each holds a file open, and a patch in memory
	// Indexes leave min-free-disk free twice over, up to this much more, so that they
	// never take the space that the next update needs.
	maxHeadroom = 1 << 30
)

func (c Config) headroom() int64 { return min(c.Space.MinFree, maxHeadroom) }

// Evict frees the maps that are idle, or beyond the budget or the disk's room. The one that
// was used last may be larger than the budget.
func (s *Store) Evict(context.Context) error {
	diskIsFull := s.cfg.Space.Check(s.cfg.headroom()) != nil
	s.mu.Lock()
	defer s.mu.Unlock()
	var bytes int64
	for n, id := range slices.SortedFunc(maps.Keys(s.maps), func(a, b int64) int { return s.maps[b].used.Compare(s.maps[a].used) }) {
		m := s.maps[id]
		if m.view != nil {
			bytes += m.view.index.Size
		}
		if m.job == nil && (diskIsFull || n >= maxMaps || n > 0 && bytes > s.cfg.Budget || time.Since(m.used) > keepIdle) {
			m.close()
			delete(s.maps, id)
		}
	}
	return nil
}

// Remove frees the map of an extract that has been deleted.
func (s *Store) Remove(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.maps[id]; m != nil && m.job != nil {
		m.job.cancel()
	} else if m != nil {
		m.close()
	}
	delete(s.maps, id)
}
