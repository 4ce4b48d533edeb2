package artifact

import (
	"context"
	"os"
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
	deletes []feed.Deletes // of the versions up to last, in a row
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
	return slices.Clone(c.deletes), err
}

func (c *deleteCache) readNew(ctx context.Context, s *Store, id int64) error {
	versions, err := db.All[Version](ctx, s.db, selectVersions+` AND v.number >= $2 ORDER BY v.number`, id, c.last.Number)
	if err != nil {
		return err
	}
	if c.last.Number > 0 {
		if len(versions) == 0 || versions[0].Name != c.last.Name { // pruned since
			c.last, c.deletes = Version{}, nil
			return c.readNew(ctx, s, id)
		}
		versions = versions[1:]
	}
	for _, v := range versions {
		var deletes feed.Deletes
		if v.Deleted > 0 && v.DiffSize > 0 {
			deletes, err = readDeletes(s.diffPath(id, v.Name))
		}
		// No client gets past a lost or damaged diff either. Other failures may pass.
		if err != nil && !isLostDiff(err) {
			return err
		}
		if err != nil || v.DiffSize == 0 || v.Number != c.last.Number+1 {
			c.deletes = nil
		}
		c.last, c.deletes = v, append(c.deletes, deletes)
		if err = ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func readDeletes(path string) (feed.Deletes, error) {
	diff, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer diff.Close()
	return feed.ReadDeletes(diff)
}

func (c *deleteCache) dropPruned(ctx context.Context, q db.Querier, id int64) error {
	first := c.last.Number - int64(len(c.deletes)) + 1
	oldest, err := db.One[int64](ctx, q, `
		SELECT COALESCE(MIN(number), $2) FROM task_versions WHERE task_id = $1 AND number >= $2`, id, first)
	if err == nil {
		c.deletes = slices.Delete(c.deletes, 0, min(int(oldest-first), len(c.deletes)))
	}
	return err
}
