package source

import (
	"context"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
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
	longestIndexDelay, staleIndexPause = 30 * time.Second, 10 * time.Minute
)

// Regions keeps Geofabrik's index, on disk too, so that a restart needs no network.
type Regions struct {
	client    *fetch.Client
	url, path string
	local     bool // every extract is cut from the operator's file

	index atomic.Pointer[geofabrik.Index]

	lock    *semaphore.Weighted // held to load or fetch the index; guards the rest
	missing throttle            // while there is no index at all
	due     time.Time
	forced  time.Time // when it was last fetched before it was due
}

func newRegions(client *fetch.Client, url, dir string, local bool) *Regions {
	hash := fnv.New32()
	hash.Write([]byte(url))
	path := filepath.Join(dir, fmt.Sprintf("regions-%x.json", hash.Sum32()))
	return &Regions{client: client, url: url, path: path, local: local, lock: semaphore.NewWeighted(1)}
}

// Index returns Geofabrik's regions, at most a day old if the index is reachable.
func (r *Regions) Index(ctx context.Context) (*geofabrik.Index, error) {
	return r.get(ctx, false)
}

func (r *Regions) get(ctx context.Context, afresh bool) (*geofabrik.Index, error) {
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
		if err := r.refresh(ctx); r.index.Load() == nil {
			return nil, unreachable(err)
		}
	}
	return r.index.Load(), nil
}

func (r *Regions) refresh(ctx context.Context) error {
	if err := r.missing.pending(time.Time{}); err != nil {
		return err
	}
	began := time.Now()
	switch err := r.fetch(ctx); {
	case err == nil:
		r.due = time.Now().Add(indexLife)
	case r.index.Load() != nil:
		r.due = time.Now().Add(max(staleIndexPause, fetch.RetryAfter(err)))
	default:
		defer r.missing.atLeast(fetch.RetryAfter(err))
		return r.missing.note(ctx, began, err, longestIndexDelay)
	}
	return nil
}

// lastKnown returns the index however old it is, so that no update waits for the
// network. It is nil if there is none to be had.
func (r *Regions) lastKnown(ctx context.Context) *geofabrik.Index {
	if r.index.Load() == nil {
		ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
		defer cancel()
		_, _ = r.get(ctx, false) // the caller does without
	}
	return r.index.Load()
}

func unreachable(err error) error {
	return fault.New(fault.Unavailable, "the region index is unreachable: %w", err)
}

// load leaves the index unset if the saved copy is no good.
func (r *Regions) load() {
	info, statErr := os.Stat(r.path)
	data, readErr := os.ReadFile(r.path)
	if index, err := geofabrik.ReadIndex(data); statErr == nil && readErr == nil && err == nil {
		r.index.Store(index)
		r.due = info.ModTime().Add(indexLife)
	}
}

func (r *Regions) fetch(ctx context.Context) error {
	index, data, err := geofabrik.FetchIndex(ctx, r.client, r.url)
	if err != nil {
		return err
	}
	r.index.Store(index)
	return disk.Write(r.path, func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
}

// ErrRegionGone means that a set names a region that the index no longer lists.
var ErrRegionGone = fault.New(fault.Unavailable, "its source is no longer in the region index")

func (r *Regions) region(ctx context.Context, id string, afresh bool) (*geofabrik.Region, error) {
	index, err := r.get(ctx, afresh)
	if err != nil {
		return nil, err
	}
	region, ok := index.Region(id)
	if !ok {
		return nil, ErrRegionGone
	}
	return region, nil
}

// Choose returns the sources to cut an area from. Those that a user named are taken
// as they are, provided that they cover its land.
func (r *Regions) Choose(ctx context.Context, a *area.Area, named Set) (Set, error) {
	if r.local {
		return Local, nil
	}
	index, err := r.Index(ctx)
	if err != nil {
		return "", err
	}
	var regions []*geofabrik.Region
	for _, id := range named.IDs() {
		if region, listed := index.Region(id); listed {
			regions = append(regions, region)
		}
	}
	if len(regions) == 0 || len(regions) < len(named.IDs()) {
		regions, err = index.Sources(a)
	} else if p := index.LandOutside(a, regions); p != nil {
		return "", fault.Field("sources", "%s does not cover the area at %s; name more regions, or none to let Freshet choose", strings.Join(named.IDs(), ", "), p)
	}
	var chosen Set
	for _, region := range regions {
		chosen = chosen.With(region.ID)
	}
	return chosen, err
}
