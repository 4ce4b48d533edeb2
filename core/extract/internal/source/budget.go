package source

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"freshet/core/fault"
	"freshet/core/fetch"
	"freshet/core/units"
)

const sizeLife = time.Hour

// Budget says what sources take, and limits what Freshet downloads by its own choice.
type Budget struct {
	files   *files
	regions *Regions
	client  *fetch.Client
	limit   int64 // bytes for one extract
}

// Choice is the sources of an extract.
type Choice struct {
	All   Set
	Named Set // those of them that its user named, which the budget does not count
}

// Need is a source, and what it takes to have it.
type Need struct {
	ID, Name, URL string
	Size          int64 // -1 if its server does not say
	OnDisk        bool
}

// remoteSize is what a server last said of a region's file.
type remoteSize struct {
	bytes int64
	err   error // if it turned us away
	asked time.Time
}

// Afford refuses a choice that takes a download, if the sources that Freshet chose
// for it come to more than MaxDownload. Those on disk count too, or else an extract
// could pass the limit one neighbour at a time. A size that cannot be had counts as
// nothing, and is checked when its download begins.
func (b *Budget) Afford(ctx context.Context, c Choice) error {
	var total, toFetch int64
	var ids []string
	for _, id := range c.All.IDs() {
		if id == local || c.Named.Has(id) {
			continue
		}
		if need, err := b.need(ctx, id); err == nil && need.Size > 0 {
			total, ids = total+need.Size, append(ids, id)
			if !need.OnDisk {
				toFetch += need.Size
			}
		}
	}
	if toFetch == 0 || total <= b.limit {
		return nil
	}
	return fault.New(fault.Invalid, "it takes %s of sources (%s), and Freshet downloads at most %s by its own choice; "+
		"to have them on purpose give the task sources=%s, or raise osm-max-download",
		units.Size(total), strings.Join(ids, ", "), units.Size(b.limit), strings.Join(c.All.IDs(), ","))
}

// DownloadSize returns the bytes of a region's file as its server has it, or 0 if they cannot be had.
func (b *Budget) DownloadSize(ctx context.Context, id string) int64 {
	if id == local {
		return 0
	} else if r, ready, _ := b.files.record(ctx, id); ready { // preparing has changed its size on disk
		size, _ := strconv.ParseInt(r.Origin, 10, 64)
		return size
	}
	need, _ := b.need(ctx, id)
	return max(0, need.Size)
}

// Needs describes a set's sources, asking for the sizes of those not on disk.
func (b *Budget) Needs(ctx context.Context, set Set) ([]Need, error) {
	needs := make([]Need, len(set.IDs()))
	for i, id := range set.IDs() {
		var err error
		if needs[i], err = b.need(ctx, id); err != nil {
			return nil, fmt.Errorf("source %s: %w", id, err)
		}
	}
	return needs, nil
}

func (b *Budget) need(ctx context.Context, id string) (Need, error) {
	need := Need{ID: id, Name: "The local source"}
	r, ready, err := b.files.record(ctx, id)
	if err != nil {
		return need, err
	}
	if id != local {
		region, err := b.regions.region(ctx, id, false)
		if err != nil {
			return need, err
		}
		if need.Name, need.URL = region.Name, region.PBF; !ready {
			need.Size, err = b.remoteSize(ctx, id, region.PBF)
			return need, upstream(err)
		}
	}
	info, err := os.Stat(b.files.path(id, r.Generation))
	if err == nil {
		need.Size, need.OnDisk = info.Size(), true
	}
	return need, err
}

func (b *Budget) remoteSize(ctx context.Context, id, url string) (int64, error) {
	s := b.files.state(id)
	if known := s.remote.Load(); known != nil && time.Since(known.asked) < sizeLife {
		return known.bytes, known.err
	}
	size, err := b.client.Size(ctx, url)
	if err == nil || fetch.TurnedAway(err) {
		s.remote.Store(&remoteSize{size, err, time.Now()})
	}
	return size, err
}
