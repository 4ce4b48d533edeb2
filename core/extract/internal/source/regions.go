package source

import (
	"context"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"freshet/core/disk"
	"freshet/core/fault"
	"freshet/core/fetch"
	"freshet/core/osm/area"
	"freshet/core/osm/geofabrik"
)

const (
	indexLife = 24 * time.Hour
	// The pause after a failure is long while an old index can stand in.
	indexPause, staleIndexPause = time.Second, 10 * time.Minute
)

// regions keeps Geofabrik's index, on disk too, so that a restart needs no network.
type regions struct {
	client    *fetch.Client
	url, path string

	lock    *semaphore.Weighted
	index   *geofabrik.Index
	failure error
	due     time.Time
	forced  time.Time // when it was last fetched before it was due
}

func newRegions(client *fetch.Client, url, dir string) regions {
	hash := fnv.New32()
	hash.Write([]byte(url))
	path := filepath.Join(dir, fmt.Sprintf("regions-%x.json", hash.Sum32()))
	return regions{client: client, url: url, path: path, lock: semaphore.NewWeighted(1)}
}

// Index returns Geofabrik's regions, at most a day old if the index is reachable.
func (l *Library) Index(ctx context.Context) (*geofabrik.Index, error) {
	return l.regions.get(ctx, false)
}

func (r *regions) get(ctx context.Context, afresh bool) (*geofabrik.Index, error) {
	if err := r.lock.Acquire(ctx, 1); err != nil {
		return nil, unreachable(err)
	}
	defer r.lock.Release(1)
	if r.due.IsZero() {
		r.load()
	}
	if afresh && time.Since(r.forced) > time.Hour {
		r.forced, r.due = time.Now(), time.Time{}
	}
	if time.Now().After(r.due) {
		r.failure = r.fetch(ctx)
		switch {
		case r.failure == nil:
			r.due = time.Now().Add(indexLife)
		case r.index == nil:
			r.due = time.Now().Add(max(indexPause, fetch.RetryAfter(r.failure)))
		default:
			r.due = time.Now().Add(max(staleIndexPause, fetch.RetryAfter(r.failure)))
		}
	}
	if r.index == nil {
		return nil, unreachable(r.failure)
	}
	return r.index, nil
}

func unreachable(err error) error {
	return fault.New(fault.Unavailable, "the region index is unreachable: %w", err)
}

// load leaves the index unset if the saved copy is no good.
func (r *regions) load() {
	info, statErr := os.Stat(r.path)
	data, readErr := os.ReadFile(r.path)
	if index, err := geofabrik.ReadIndex(data); statErr == nil && readErr == nil && err == nil {
		r.index, r.due = index, info.ModTime().Add(indexLife)
	}
}

func (r *regions) fetch(ctx context.Context) error {
	data, err := r.client.Bytes(ctx, r.url, geofabrik.MaxIndexBytes)
	if err != nil {
		return err
	}
	index, err := geofabrik.ReadIndex(data)
	if err != nil {
		return err
	}
	r.index = index
	return disk.Write(r.path, func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
}

// ErrRegionGone means that a set names a region that the index no longer lists.
var ErrRegionGone = fault.New(fault.Unavailable, "its source is no longer in the region index")

func (l *Library) region(ctx context.Context, id string, afresh bool) (*geofabrik.Region, error) {
	index, err := l.regions.get(ctx, afresh)
	if err != nil {
		return nil, err
	}
	region, ok := index.Region(id)
	if !ok {
		return nil, ErrRegionGone
	}
	return region, nil
}

// Choose returns the sources to cut an area from. If the area is a region's
// outline, region is its id.
func (l *Library) Choose(ctx context.Context, a *area.Area, region string) (Set, error) {
	if l.cfg.LocalPath != "" {
		return Local, nil
	}
	index, err := l.Index(ctx)
	if err != nil {
		return "", err
	}
	if _, listed := index.Region(region); listed {
		return Set(region), nil
	}
	chosen, err := index.Sources(a)
	ids := make([]string, len(chosen))
	for i, region := range chosen {
		ids[i] = region.ID
	}
	slices.Sort(ids)
	return Set(strings.Join(ids, "\n")), err
}
