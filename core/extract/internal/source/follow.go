package source

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"freshet/core/fault"
	"freshet/core/fetch"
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
func (l *Library) Follow(ctx context.Context, set Set, since, asked time.Time) (more bool, err error) {
	if spared := time.Now().Add(-pollGap(l.cfg.FeedURL)); spared.Before(since) {
		since = spared
	}
	if asked.After(since) {
		since = asked
	}
	for began := time.Now(); time.Since(began) < followBudget; {
		if err := l.feed.pending(asked); err != nil {
			return false, err
		} else if err := l.Reserve(0); err != nil {
			return false, err
		}
		if more, err = l.step(ctx, set, since, asked); !more {
			break
		}
	}
	return more, err
}

// step adds one segment to the overlay. Meanwhile it keeps the overlay from being
// trimmed: a source may move on after its record is read here, and the diffs that
// the old record asks for would be dropped and then fetched again.
func (l *Library) step(ctx context.Context, set Set, since, asked time.Time) (more bool, err error) {
	l.trimming.RLock()
	defer l.trimming.RUnlock()
	records, err := l.readySet(ctx, set)
	if err != nil {
		return false, err
	}
	for i := range records {
		if more, err := l.cover(ctx, &records[i], asked); more || err != nil {
			return more, err
		}
	}
	began := time.Now()
	more, err = l.overlay.Advance(ctx, since)
	if err := l.feed.note(ctx, began, ofFeed(err), longestFeedDelay); err != nil {
		return false, err
	}
	newest, head := slices.MaxFunc(records, byTime), l.overlay.Snapshot().Head
	if !more && newest.time.Sub(head.Time) > longestLead {
		return false, fault.New(fault.Unavailable, "source %s is dated %s, and the planet feed has only reached %s; waiting for it",
			newest.id, newest.time.Format(time.RFC3339), head.Time.Format(time.RFC3339))
	}
	return more, nil
}

// cover takes the overlay one segment back towards a source. A failure delays only
// that source, unless the server turns us away.
func (l *Library) cover(ctx context.Context, r *record, asked time.Time) (more bool, err error) {
	if l.handedOver(*r) && l.overlay.Snapshot().Covers(r.planet.Sequence) {
		return false, nil
	}
	delay, began := &l.shelf(r.id).covering, time.Now()
	if err := delay.pending(asked); err != nil {
		return false, err
	}
	if err = l.handOver(ctx, r); err == nil {
		more, err = l.overlay.Cover(ctx, r.planet)
		err = ofFeed(err)
	}
	if fetch.TurnedAway(err) {
		delay = &l.feed
	}
	return more, delay.note(ctx, began, err, longestFeedDelay)
}

func ofFeed(err error) error {
	if err == nil {
		return nil
	}
	return upstream(fmt.Errorf("planet feed: %w", err))
}

func (l *Library) handOver(ctx context.Context, r *record) error {
	if l.handedOver(*r) {
		return nil
	}
	if err := l.findHandover(ctx, r); err != nil {
		return upstream(fmt.Errorf("find source %s in the planet feed: %w", r.id, err))
	}
	return l.saveHandover(ctx, *r)
}

// findHandover ignores the feed that a file's header names: the index is more
// recent, and the operator's file may name any host.
func (l *Library) findHandover(ctx context.Context, r *record) error {
	var updates string
	if r.id != local {
		if region, err := l.region(ctx, r.id, false); err == nil {
			updates = region.Updates
		} else if !errors.Is(err, ErrRegionGone) {
			return err
		}
	}
	state, err := l.overlay.Feed().Handover(ctx, updates, r.sequence, r.time)
	if err != nil && updates != "" { // Geofabrik's trouble need not stop the updates
		state, err = l.overlay.Feed().Handover(ctx, "", r.sequence, r.time)
	}
	if err == nil {
		r.feedURL, r.planet = l.cfg.FeedURL, replication.State{Sequence: state.Sequence, Time: state.Time}
	}
	return err
}
