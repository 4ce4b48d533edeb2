package artifact

import (
	"context"
	"os"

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

// Changes is an open gzipped osmChange that leads from one version to a later one.
type Changes struct {
	File     *os.File
	From, To Version

	release func()
}

// ETag returns a strong validator of the file.
func (c Changes) ETag() string { return `"` + c.From.Name + "-" + c.To.Name + `"` }

// Close removes the file.
func (c Changes) Close() error {
	defer c.release()
	return c.File.Close()
}

// OpenChanges merges the diffs after a version, so that each object occurs once.
func (s *Store) OpenChanges(ctx context.Context, id, from int64) (Changes, error) {
	if err := s.merges.running.Acquire(ctx, 1); err != nil {
		return Changes{}, err
	}
	defer s.merges.running.Release(1)
	versions, err := s.unbrokenSince(ctx, id, from)
	if err != nil {
		return Changes{}, err
	}
	var paths []string
	var size, weight int64
	for _, v := range versions[1:] {
		paths, size = append(paths, s.diffPath(id, v.Name)), size+v.DiffSize
	}
	if len(paths) > 1 { // a single diff is sent as it is
		if err := s.cfg.Space.Check(2 * size); err != nil {
			return Changes{}, err
		}
		weight = min(size, maxMergedBytes/4) // so that no one reader shuts out the rest
	}
	if !s.merges.bytes.TryAcquire(weight) {
		return Changes{}, fault.New(fault.Unavailable, "too many merged diffs are being sent; try again shortly")
	}
	c := Changes{From: versions[0], To: versions[len(versions)-1], release: func() { s.merges.bytes.Release(weight) }}
	if c.File, err = feed.Merge(ctx, s.cfg.Drafts, paths); err != nil {
		c.release()
	}
	if isLostDiff(err) {
		err = fault.New(fault.NotFound, "a diff after version %d of task %d is lost; download the file again", from, id)
	}
	return c, err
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
