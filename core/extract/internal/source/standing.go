package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	"weak"

	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/overlay"
	"freshet/core/osm/replication"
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

	records []record       // of the first layers
	created []osm.IDRanges // by the layers above those
	changes overlay.Snapshot
}

// ChangedSince returns the layers that hold the diffs after a state of the planet feed.
func (s *Standing) ChangedSince(state replication.State) []*layer.Layer {
	return slices.DeleteFunc(s.changes.After(state).Layers, func(l *layer.Layer) bool { return !slices.Contains(s.Layers, l) })
}

// Verify fails with ErrNotReady if the operator's file has changed since the standing
// was taken. What was read from it meanwhile may be half of the old and half of the new.
func (l *Library) Verify(s *Standing) error {
	if slices.ContainsFunc(s.records, l.isReplaced) {
		return ErrNotReady
	}
	return nil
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
	s.records = records
	for _, r := range records {
		opened, err := l.open(ctx, r)
		if err != nil {
			if now, ready, _ := l.record(ctx, r.id); !ready || now.key() != r.key() { // it has just moved on
				return nil, ErrNotReady
			}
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
		above := s.changes.After(slices.MinFunc(records, byPlanet).planet)
		earlier, s.created = s.Sequence-above.Start, above.Created
		s.Layers, s.Sequence, s.Time = append(s.Layers, above.Layers...), head.Sequence, head.Time
	} else if !slices.MinFunc(records, byTime).time.Equal(s.Time) {
		s.Layers = nil
	}
	s.Basis += fmt.Sprintln(l.cfg.FeedURL, earlier)
	return s, nil
}
