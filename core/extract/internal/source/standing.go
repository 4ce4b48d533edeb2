package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
	"weak"

	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/overlay"
	"freshet/core/osm/replication"
)

const (
	handoverTimeout = 20 * time.Second
	// A long catch-up is published in stages of about this much work.
	followBudget = 30 * time.Second
)

// ErrNotReady means that a source is not on disk, and must be fetched.
var ErrNotReady = errors.New("a source is not on disk")

// Standing is the data of a set at one moment.
type Standing struct {
	Layers   []*layer.Layer // none if the sources are of different days and the overlay cannot bridge them yet
	Sequence int64          // of the planet diff that the data is current with; 0 if unknown
	Time     time.Time
	Bounds   osm.Box // of the sources' nodes

	// Basis is equal for two standings if they differ only by the diffs between
	// their sequences.
	Basis string

	changes overlay.Snapshot
}

// ChangedSince returns the layers that hold the diffs after a sequence.
func (s *Standing) ChangedSince(sequence int64) []*layer.Layer {
	layers, _ := s.changes.After(sequence)
	return slices.DeleteFunc(layers, func(l *layer.Layer) bool { return !slices.Contains(s.Layers, l) })
}

// View returns the standing's layers for looking up. Rounds that follow closely
// get the same view, and so the blocks that it has decoded.
func (l *Library) View(s *Standing) *layer.View {
	l.mu.Lock()
	defer l.mu.Unlock()
	view := l.lastView.Value()
	if view == nil || !view.Shows(s.Layers) {
		view = layer.NewView(s.Layers...)
		l.lastView = weak.Make(view)
	}
	return view
}

func (l *Library) readySet(ctx context.Context, set Set) ([]record, error) {
	var records []record
	for _, id := range set.IDs() {
		r, ready, err := l.record(ctx, id)
		if err != nil {
			return nil, err
		} else if !ready {
			return nil, ErrNotReady
		}
		records = append(records, r)
	}
	return records, nil
}

func byPlanet(a, b record) int { return int(a.planet.Sequence - b.planet.Sequence) }
func byTime(a, b record) int   { return a.time.Compare(b.time) }

// Stand returns the set's data as it is on disk. It contacts no host.
func (l *Library) Stand(ctx context.Context, set Set) (*Standing, error) {
	// Taken first: the overlay is trimmed only after a source has moved on.
	s := &Standing{Bounds: osm.NoBox, changes: l.overlay.Snapshot()}
	records, err := l.readySet(ctx, set)
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		opened, err := l.open(ctx, r)
		if errors.Is(err, os.ErrNotExist) { // it has just moved on
			return nil, ErrNotReady
		} else if err != nil {
			return nil, fmt.Errorf("source %s: %w", r.id, err)
		}
		s.Layers, s.Bounds = append(s.Layers, opened), s.Bounds.Union(opened.Bounds)
		s.Basis += fmt.Sprintln(r.id, r.origin, r.time.Unix(), opened.File.Size())
	}
	s.Time = slices.MaxFunc(records, byTime).time
	handedOver := !slices.ContainsFunc(records, func(r record) bool { return !l.handedOver(r) })
	if handedOver {
		s.Sequence = slices.MinFunc(records, byPlanet).planet.Sequence
	}

	// Until the replay has passed the sources, it would revive deleted objects.
	head, earlier := s.changes.Head, int64(0)
	if handedOver && s.changes.Covers(s.Sequence) && !head.Time.Before(s.Time) && head.Sequence >= slices.MaxFunc(records, byPlanet).planet.Sequence {
		above, start := s.changes.After(s.Sequence)
		earlier = s.Sequence - start
		s.Layers, s.Sequence, s.Time = append(s.Layers, above...), head.Sequence, head.Time
	} else if !slices.MinFunc(records, byTime).time.Equal(s.Time) {
		s.Layers = nil
	}
	s.Basis += fmt.Sprintln(l.cfg.FeedURL, earlier)
	return s, nil
}

// Follow brings the overlay from the set's oldest source towards the head of
// the planet feed, as of since or later. It reports whether it stopped short.
func (l *Library) Follow(ctx context.Context, set Set, since time.Time) (more bool, err error) {
	records, err := l.readySet(ctx, set)
	if err != nil {
		return false, err
	}
	for i := range records {
		if err := l.handOver(ctx, &records[i]); err != nil {
			return false, err
		}
	}
	oldest := slices.MinFunc(records, byPlanet).planet
	for began := time.Now(); time.Since(began) < followBudget; {
		if err := l.Reserve(0); err != nil {
			return false, err
		}
		if more, err = l.overlay.Cover(ctx, oldest); err == nil && !more {
			more, err = l.overlay.Advance(ctx, since)
		}
		if err != nil {
			return false, upstream(fmt.Errorf("planet feed: %w", err))
		} else if !more {
			break
		}
	}
	return more, nil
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
