package source

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"freshet/core/disk"
	"freshet/core/fault"
	"freshet/core/fetch"
	"freshet/core/osm/overlay"
	"freshet/core/osm/replication"
)

const (
	handoverTimeout = 20 * time.Second
	// A long catch-up is published in stages of about this much work.
	followBudget = 30 * time.Second

	longestFeedDelay = 30 * time.Second
	// A feed on a public host has a diff a minute, so it is asked no more often than this.
	publicPollGap = 15 * time.Second
	// A source can be cut before the feed's cache shows the same edits, but not by this much.
	longestLead = time.Hour
)

// Follower keeps the overlay reaching from the oldest source to the planet feed's head.
type Follower struct {
	files   *files
	regions *Regions
	overlay *overlay.Overlay
	space   disk.Space

	feed     throttle     // of the planet feed as a whole
	trimming sync.RWMutex // see step
}

// pollGap returns the least time between two polls of a feed.
func pollGap(feedURL string) time.Duration {
	u, err := url.Parse(feedURL)
	if err != nil || u.Hostname() == "localhost" {
		return 0
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil && (ip.IsLoopback() || ip.IsPrivate()) {
		return 0
	}
	return publicPollGap
}

// Follow brings the overlay from the set's oldest source towards the head of the
// planet feed, as of since or later. It reports whether it stopped short. It spares
// the feed, unless a user has asked for an update since the last attempt.
func (f *Follower) Follow(ctx context.Context, set Set, since, asked time.Time) (more bool, err error) {
	if spared := time.Now().Add(-pollGap(f.files.feedURL)); spared.Before(since) {
		since = spared
	}
	if asked.After(since) {
		since = asked
	}
	for began := time.Now(); time.Since(began) < followBudget; {
		if err := f.feed.pending(asked); err != nil {
			return false, err
		} else if err := f.space.Check(0); err != nil {
			return false, err
		}
		if more, err = f.step(ctx, set, since, asked); !more {
			break
		}
	}
	return more, err
}

// step adds one segment to the overlay. Meanwhile it keeps the overlay from being
// trimmed: a source may move on after its record is read here, and the diffs that
// the old record asks for would be dropped and then fetched again.
func (f *Follower) step(ctx context.Context, set Set, since, asked time.Time) (more bool, err error) {
	f.trimming.RLock()
	defer f.trimming.RUnlock()
	records, err := f.files.readySet(ctx, set)
	if err != nil {
		return false, err
	}
	for i := range records {
		if more, err := f.cover(ctx, &records[i], asked); more || err != nil {
			return more, err
		}
	}
	began := time.Now()
	more, err = f.overlay.Advance(ctx, since)
	if err := f.feed.note(ctx, began, ofFeed(err), longestFeedDelay); err != nil {
		return false, err
	}
	newest, head := slices.MaxFunc(records, byTime), f.overlay.Snapshot().Head
	if !more && newest.Time.Sub(head.Time) > longestLead {
		return false, fault.New(fault.Unavailable, "source %s is dated %s, and the planet feed has only reached %s; waiting for it",
			newest.ID, newest.Time.Format(time.RFC3339), head.Time.Format(time.RFC3339))
	}
	return more, nil
}

// cover takes the overlay one segment back towards a source. A failure delays only
// that source, unless the server turns us away.
func (f *Follower) cover(ctx context.Context, r *record, asked time.Time) (more bool, err error) {
	if f.files.handedOver(*r) && f.overlay.Snapshot().Covers(r.Planet.Sequence) {
		return false, nil
	}
	delay, began := &f.files.state(r.ID).covering, time.Now()
	if err := delay.pending(asked); err != nil {
		return false, err
	}
	if err = f.handOver(ctx, r); err == nil {
		more, err = f.overlay.Cover(ctx, r.Planet)
		err = ofFeed(err)
	}
	if fetch.TurnedAway(err) {
		delay = &f.feed
	}
	return more, delay.note(ctx, began, err, longestFeedDelay)
}

func ofFeed(err error) error {
	if err == nil {
		return nil
	}
	return upstream(fmt.Errorf("planet feed: %w", err))
}

func (f *Follower) handOver(ctx context.Context, r *record) error {
	if f.files.handedOver(*r) {
		return nil
	}
	if err := f.findHandover(ctx, r); err != nil {
		return upstream(fmt.Errorf("find source %s in the planet feed: %w", r.ID, err))
	}
	return f.files.saveHandover(ctx, *r)
}

// findHandover ignores the feed that a file's header names: the index is more
// recent, and the operator's file may name any host.
func (f *Follower) findHandover(ctx context.Context, r *record) error {
	var updates string
	if r.ID != local {
		if region, err := f.regions.region(ctx, r.ID, false); err == nil {
			updates = region.Updates
		} else if !errors.Is(err, ErrRegionGone) {
			return err
		}
	}
	state, err := f.overlay.Feed().Handover(ctx, updates, r.Sequence, r.Time)
	if err != nil && updates != "" { // a failure at Geofabrik need not stop the updates
		state, err = f.overlay.Feed().Handover(ctx, "", r.Sequence, r.Time)
	}
	if err == nil {
		r.FeedURL, r.Planet = f.files.feedURL, replication.State{Sequence: state.Sequence, Time: state.Time}
	}
	return err
}

// trim drops the changes that no source needs, unless the overlay is being added to.
func (f *Follower) trim(ctx context.Context) error {
	if !f.trimming.TryLock() {
		return nil
	}
	defer f.trimming.Unlock()
	records, err := f.files.records(ctx)
	if err != nil {
		return err
	}
	return f.overlay.Trim(f.files.planetStates(records)...)
}
