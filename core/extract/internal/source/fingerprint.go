package source

import (
	"slices"

	"freshet/core/osm/layer"
	"freshet/core/osm/replication"
)

// Fingerprint says which data a snapshot is of, but for the planet diff that it has
// reached. Preparing a source or merging its patches leaves it the same.
type Fingerprint struct {
	Sources []sourceFingerprint
	FeedURL string
	Overlap int64 // diffs by which the overlay begins before the oldest source
}

type sourceFingerprint struct {
	ID, Origin string
	Time       int64
}

// Delta is the way from the data of an earlier snapshot to that of a later one.
type Delta struct {
	Changed []*layer.Layer
	// Moved says that a source has taken the place of some changes. What only those had is gone.
	Moved bool
}

// Since returns the way from earlier data, which was current with a planet diff. There
// is none if a source was replaced, or has moved on by changes that are no longer apart.
func (s *Snapshot) Since(earlier Fingerprint, state replication.State) (d Delta, found bool) {
	if earlier.FeedURL != s.Fingerprint.FeedURL || len(earlier.Sources) != len(s.records) {
		return d, false
	}
	for i, now := range s.Fingerprint.Sources {
		then, layers := earlier.Sources[i], s.sources[i]
		if then == now {
			continue
		}
		// A fold adds nothing but the planet's changes, so it needs no patch.
		merged := now.ID != local && then.Time < layers[0].File.Header.Time.Unix()
		if then.ID != now.ID || then.Origin != now.Origin || then.Time > now.Time || merged {
			return d, false
		}
		d.Moved = true
		d.Changed = append(d.Changed, slices.DeleteFunc(slices.Clone(layers[1:]), func(l *layer.Layer) bool { return l.File.Header.Time.Unix() <= then.Time })...)
	}
	for _, l := range s.changes.After(state).Layers {
		if slices.Contains(s.Layers, l) {
			d.Changed = append(d.Changed, l)
		}
	}
	if d.Moved {
		return d, s.Sequence > 0 && state.Sequence >= slices.MinFunc(s.records, byPlanet).Planet.Sequence
	}
	return d, earlier.Overlap == s.Fingerprint.Overlap
}
