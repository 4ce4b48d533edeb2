package tiles

import (
	"cmp"
	"context"

	"golang.org/x/sync/semaphore"

	"freshet/core/extract/internal/artifact"
	"freshet/core/fault"
	"freshet/core/osm/feature"
	"freshet/core/osm/tile"
)

const (
	// A patch may hold so many objects, or a fiftieth of the index if that is more.
	smallestFullPatch, patchShare = 20_000, 50
	// An extract up to this size is indexed beside a larger one, not behind it.
	smallBytes = 16 << 20
	// An index takes about so many times the bytes of its PBF file.
	indexGrowth = 3
)

// maker brings views to the newest version.
type maker struct {
	Config
	small, large *semaphore.Weighted
}

// next patches a view if it can, and else makes a new one. old may be nil.
func (m *maker) next(ctx context.Context, id int64, old *view) (next *view, err error) {
	defer fault.Recover(&err)
	newest, err := m.Changes.Files.Version(ctx, id, 0)
	if err != nil {
		return nil, err
	}
	if old != nil && int64(len(old.patch)) < max(smallestFullPatch, old.index.Features/patchShare) {
		next, err = m.patch(ctx, id, old, newest)
		if code := fault.CodeOf(err); err == nil || code != fault.NotFound && code != fault.TooLarge {
			return next, err
		}
	}
	queue := m.small
	if newest.Size > smallBytes {
		queue = m.large
	}
	if err := queue.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer queue.Release(1)
	return m.index(ctx, id)
}

func (m *maker) patch(ctx context.Context, id int64, old *view, newest artifact.Version) (*view, error) {
	// Without its own row, the records after it may have been pruned too.
	if _, err := m.Changes.Files.Version(ctx, id, old.version.Number); err != nil {
		return nil, err
	}
	turn := m.CPUs.For(1)
	defer turn.Release()
	list, err := m.Changes.Compare(ctx, id, old.version.Number, newest.Number, turn.Take)
	if err != nil {
		return nil, err
	}
	return &view{newest, old.index, old.patch.With(list)}, nil
}

func (m *maker) index(ctx context.Context, id int64) (*view, error) {
	file, err := m.Changes.Files.OpenObjects(ctx, id, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	turn := m.CPUs.For(m.CPUs.Count)
	defer turn.Release()
	if err := cmp.Or(m.Space.Check(indexGrowth*file.Size()+m.headroom()), turn.Take(ctx)); err != nil {
		return nil, err
	}
	data, err := file.Decodable(ctx)
	if err != nil {
		return nil, err
	}
	index, err := tile.NewIndex(ctx, data, feature.Options{
		TempDir: m.Scratch, Workers: m.CPUs.Count, Progress: func(float64) { _ = turn.Take(ctx) }, // the scan sees the context end too
	})
	if err != nil {
		return nil, err
	}
	return &view{version: file.Version, index: index}, nil
}
