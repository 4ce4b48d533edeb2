package artifact

import (
	"context"
	"slices"
	"sync"

	"freshet/core/db"
	"freshet/core/osm/feed"
)

// deleteCache holds the deletes in the diffs of an extract's feed that a client
// can merge with the next: those that are kept, since the last gap. The diffs are
// the only record of them, so any node can read them again at any time.
type deleteCache struct {
	mu      sync.Mutex
	last    Version        // the newest that was read
	deletes []feed.Deletes // of those versions up to last that have any; only ever appended to
	numbers []int64        // of those versions
}

// keptDeletes returns what the next diff of an extract must know of earlier ones.
func (w *Writer) keptDeletes(ctx context.Context, id int64) ([]feed.Deletes, error) {
	s := w.store
	held, _ := w.deletes.LoadOrStore(id, new(deleteCache))
	c := held.(*deleteCache)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.readNew(ctx, s, id); err != nil {
		return nil, err
	}
	err := c.dropPruned(ctx, s.db, id)
	return slices.Clip(c.deletes), err
}

func (c *deleteCache) readNew(ctx context.Context, s *Store, id int64) error {
	versions, err := db.All[Version](ctx, s.db, selectVersions+` AND v.number >= $2 ORDER BY v.number`, id, c.last.Number)
	if err != nil {
		return err
	}
	if c.last.Number > 0 {
		if len(versions) == 0 || versions[0].Name != c.last.Name { // pruned since
			c.last, c.deletes, c.numbers = Version{}, nil, nil
			return c.readNew(ctx, s, id)
		}
		versions = versions[1:]
	}
	for _, v := range versions {
		var deletes feed.Deletes
		if v.Deleted > 0 && v.DiffSize > 0 {
			deletes, err = s.readDeletes(id, v)
		}
		// No client gets past a lost or damaged diff either. Other failures may pass.
		if err != nil && !isLostDiff(err) {
			return err
		}
		if err != nil || v.DiffSize == 0 || v.Number != c.last.Number+1 {
			c.deletes, c.numbers = nil, nil
		}
		if c.last = v; len(deletes) > 0 {
			c.deletes, c.numbers = append(c.deletes, deletes), append(c.numbers, v.Number)
		}
		if err = ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (f *folders) readDeletes(id int64, v Version) (feed.Deletes, error) {
	diff, err := f.openDiff(id, v)
	if err != nil {
		return nil, err
	}
	defer diff.Close()
	return feed.ReadDeletes(diff)
}

func (c *deleteCache) dropPruned(ctx context.Context, q db.Querier, id int64) error {
	oldest, err := db.One[int64](ctx, q, `SELECT COALESCE(MIN(number), 0) FROM task_versions WHERE task_id = $1`, id)
	pruned, _ := slices.BinarySearch(c.numbers, oldest)
	c.deletes, c.numbers = c.deletes[pruned:], c.numbers[pruned:]
	return err
}
