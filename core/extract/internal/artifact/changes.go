package artifact

import (
	"context"
	"errors"
	"io"

	"golang.org/x/sync/semaphore"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/osm/feed"
)

const (
	maxMerges      = 2
	maxMergedBytes = 1 << 30
)

// mergeLimits bound what all requests for merged diffs take, since anyone may ask.
// A slow reader holds only a file on disk.
type mergeLimits struct {
	running *semaphore.Weighted
	bytes   *semaphore.Weighted // of the files that are being sent
}

func newMergeLimits() mergeLimits {
	return mergeLimits{semaphore.NewWeighted(maxMerges), semaphore.NewWeighted(maxMergedBytes)}
}

// OpenChanges merges the diffs after a version, so that each object occurs once. The
// result has the version that they lead to.
func (s *Store) OpenChanges(ctx context.Context, id, from int64) (*File, error) {
	if err := s.merges.running.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.merges.running.Release(1)
	versions, err := s.unbrokenSince(ctx, id, from)
	if err != nil {
		return nil, err
	}
	file, err := s.merge(ctx, id, versions[1:])
	if isLostDiff(err) {
		return nil, fault.New(fault.NotFound, "a diff after version %d of task %d is lost; download the file again", from, id)
	} else if err == nil {
		file.Version = versions[len(versions)-1]
		file.ETag = `"` + versions[0].Name + "-" + file.Version.Name + `"`
	}
	return file, err
}

func (s *Store) merge(ctx context.Context, id int64, versions []Version) (*File, error) {
	if len(versions) == 1 {
		return s.openDiff(id, versions[0])
	}
	var diffs []feed.Opener
	var size int64
	for _, v := range versions {
		diffs, size = append(diffs, func() (io.ReadCloser, error) { return s.openDiff(id, v) }), size+v.DiffSize
	}
	if err := s.cfg.Space.Check(2 * size); err != nil {
		return nil, err
	}
	weight := min(size, maxMergedBytes/4) // so that no one reader shuts out the rest
	if !s.merges.bytes.TryAcquire(weight) {
		return nil, fault.New(fault.Unavailable, "too many merged diffs are being sent; try again shortly")
	}
	merged, err := feed.Merge(ctx, s.cfg.Drafts, diffs)
	if err != nil {
		s.merges.bytes.Release(weight)
		return nil, err
	}
	size, err = merged.Seek(0, io.SeekEnd)
	file := newFile(wholeFile(merged, size), Version{})
	file.release = func() error { s.merges.bytes.Release(weight); return merged.Close() }
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// unbrokenSince returns a version and all later ones, if a diff leads to each of those.
func (s *Store) unbrokenSince(ctx context.Context, id, from int64) ([]Version, error) {
	versions, err := db.All[Version](ctx, s.db, selectVersions+` AND v.number >= $2 ORDER BY v.number`, id, from)
	switch {
	case err != nil:
		return nil, err
	case len(versions) == 0:
		return nil, fault.New(fault.NotFound, "task %d has no version %d yet", id, from)
	case versions[0].Number != from:
		return nil, fault.New(fault.NotFound, "version %d of task %d is no longer kept; download the file again", from, id)
	}
	for i, v := range versions[1:] {
		if v.DiffSize == 0 || v.Number != versions[i].Number+1 {
			return nil, fault.New(fault.NotFound, "the feed of task %d has a gap after version %d; download the file again", id, versions[i].Number)
		}
	}
	return versions, nil
}
