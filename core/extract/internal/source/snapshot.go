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

	Fingerprint Fingerprint

	records []record
	sources [][]*layer.Layer // by record; these are the first layers
	created []osm.IDRanges   // by the layers above those
	changes overlay.Snapshot
}

// changeLayers returns those of the overlay.
func (s *Snapshot) changeLayers() []*layer.Layer { return s.Layers[len(slices.Concat(s.sources...)):] }

// SourceTime returns the time of the newest source.
func (s *Snapshot) SourceTime() time.Time { return slices.MaxFunc(s.records, byTime).Time }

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
			if now, ready, _ := rd.files.record(ctx, r.ID); !ready || !slices.Equal(now.keys(), r.keys()) { // it has just moved on
				return nil, ErrNotReady
			}
			return nil, fmt.Errorf("source %s: %w", r.ID, err)
		}
		s.sources, s.Layers = append(s.sources, opened), append(s.Layers, opened...)
		s.Fingerprint.Sources = append(s.Fingerprint.Sources, sourceFingerprint{r.ID, r.Origin, r.Time.Unix()})
	}
	for _, l := range s.Layers {
		s.Bounds = s.Bounds.Union(l.Bounds)
	}
	s.Time, s.Fingerprint.FeedURL = s.SourceTime(), rd.files.feedURL
	handedOver := !slices.ContainsFunc(records, func(r record) bool { return !rd.files.handedOver(r) })
	if handedOver {
		s.Sequence = slices.MinFunc(records, byPlanet).Planet.Sequence
	}

	// Until the replay has passed the sources, it would revive deleted objects.
	head := s.changes.Head
	if handedOver && s.changes.Covers(s.Sequence) && !head.Time.Before(s.Time) && head.Sequence >= slices.MaxFunc(records, byPlanet).Planet.Sequence {
		above := s.changes.After(slices.MinFunc(records, byPlanet).Planet)
		s.Fingerprint.Overlap, s.created = s.Sequence-above.Start, above.Created
		s.Layers, s.Sequence, s.Time = append(s.Layers, above.Layers...), head.Sequence, head.Time
	} else if !slices.MinFunc(records, byTime).Time.Equal(s.Time) {
		s.Layers = nil
	}
	return s, nil
}
