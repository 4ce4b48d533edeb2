package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"weak"

	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/overlay"
	"freshet/core/osm/replication"
)

// ErrNotReady means that a source is not on disk, and must be fetched.
var ErrNotReady = errors.New("a source is not on disk")

// Reader gives the data that is on disk. It contacts no host but for the region index.
type Reader struct {
	files   *files
	regions *Regions
	overlay *overlay.Overlay

	mu       sync.Mutex
	lastView weak.Pointer[layer.View]
}

// Snapshot is the data of a set at one moment.
type Snapshot struct {
	Layers   []*layer.Layer // none if the sources are of different days and the overlay cannot bridge them yet
	Sequence int64          // of the planet diff that the data is current with; 0 if unknown
	Time     time.Time
	Bounds   osm.Box // of the sources' nodes

	// Fingerprint is equal for two snapshots if they differ only by the diffs between
	// their sequences.
	Fingerprint string

	records []record       // of the first layers
	created []osm.IDRanges // by the layers above those
	changes overlay.Snapshot
}

// ChangedSince returns the layers that hold the diffs after a state of the planet feed.
func (s *Snapshot) ChangedSince(state replication.State) []*layer.Layer {
	return slices.DeleteFunc(s.changes.After(state).Layers, func(l *layer.Layer) bool { return !slices.Contains(s.Layers, l) })
}

// Verify fails with ErrNotReady if the operator's file has changed since the snapshot
// was taken. What was read from it meanwhile may be half of the old and half of the new.
func (rd *Reader) Verify(s *Snapshot) error {
	if slices.ContainsFunc(s.records, rd.files.isReplaced) {
		return ErrNotReady
	}
	return nil
}

// DropDamaged removes the source or the overlay in which err found damage.
func (rd *Reader) DropDamaged(err error) { rd.files.dropDamaged(err) }

// View returns the snapshot's layers for looking up. Rounds that follow closely
// get the same view, and so the blocks that it has decoded.
func (rd *Reader) View(s *Snapshot) *layer.View {
	rd.mu.Lock()
	defer rd.mu.Unlock()
	view := rd.lastView.Value()
	if view == nil || !view.Shows(s.Layers) {
		view = layer.NewView(s.Layers...)
		rd.lastView = weak.Make(view)
	}
	return view
}

func byPlanet(a, b record) int { return int(a.Planet.Sequence - b.Planet.Sequence) }
func byTime(a, b record) int   { return a.Time.Compare(b.Time) }

// Snapshot returns the set's data as it is on disk. It contacts no host.
func (rd *Reader) Snapshot(ctx context.Context, set Set) (*Snapshot, error) {
	// Taken first: the overlay is trimmed only after a source has moved on.
	s := &Snapshot{Bounds: osm.NoBox, changes: rd.overlay.Snapshot()}
	records, err := rd.files.readySet(ctx, set)
	if err != nil {
		return nil, err
	}
	s.records = records
	for _, r := range records {
		opened, err := rd.files.open(ctx, r)
		if err != nil {
			if now, ready, _ := rd.files.record(ctx, r.ID); !ready || now.key() != r.key() { // it has just moved on
				return nil, ErrNotReady
			}
			return nil, fmt.Errorf("source %s: %w", r.ID, err)
		}
		s.Layers, s.Bounds = append(s.Layers, opened), s.Bounds.Union(opened.Bounds)
		s.Fingerprint += fmt.Sprintln(r.ID, r.Origin, r.Time.Unix(), opened.File.Size())
	}
	s.Time = slices.MaxFunc(records, byTime).Time
	handedOver := !slices.ContainsFunc(records, func(r record) bool { return !rd.files.handedOver(r) })
	if handedOver {
		s.Sequence = slices.MinFunc(records, byPlanet).Planet.Sequence
	}

	// Until the replay has passed the sources, it would revive deleted objects.
	head, earlier := s.changes.Head, int64(0)
	if handedOver && s.changes.Covers(s.Sequence) && !head.Time.Before(s.Time) && head.Sequence >= slices.MaxFunc(records, byPlanet).Planet.Sequence {
		above := s.changes.After(slices.MinFunc(records, byPlanet).Planet)
		earlier, s.created = s.Sequence-above.Start, above.Created
		s.Layers, s.Sequence, s.Time = append(s.Layers, above.Layers...), head.Sequence, head.Time
	} else if !slices.MinFunc(records, byTime).Time.Equal(s.Time) {
		s.Layers = nil
	}
	s.Fingerprint += fmt.Sprintln(rd.files.feedURL, earlier)
	return s, nil
}
