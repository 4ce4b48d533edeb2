package feed

import (
	"cmp"
	"fmt"
	"slices"

	"freshet/core/osm"
)

// rank is what clients order an object's entries by. The zero rank is none.
type rank struct {
	version int32
	time    int64
}

func later(a, b rank) rank {
	if cmp.Or(cmp.Compare(a.version, b.version), cmp.Compare(a.time, b.time)) > 0 {
		return a
	}
	return b
}

// deleteRank is for object i of the old file. current has it as Data does, if at
// all, and last is its last delete. Times pass the diff's only for an object that
// is dated in the future.
func (d *Diff) deleteRank(b *osm.Block, i int, current *osm.Block, last rank) rank {
	old, now := b.Head(i), d.step.Time.Unix()
	n, known := slices.BinarySearch(current.IDs, old.ID)
	switch {
	case known && current.Deleted[n] && current.Versions[n] > old.Version:
		return rank{current.Versions[n], cmp.Or(current.Times[n], now)}
	case !known && b.Kind == osm.Node && d.step.Complete != nil && d.step.Complete(old.Point):
		// It was deleted or moved, so the planet has at least the next version. Of a
		// way or relation that is not certain: its members may have moved instead.
		return rank{old.Version + 1, now}
	case last.version == old.Version:
		return rank{old.Version, max(now, old.Time+1, last.time+2)} // its return took last.time+1
	}
	return rank{old.Version, max(now, old.Time+1)}
}

// liveRank is for object i of the new file, whose last delete is last.
func (d *Diff) liveRank(action osm.Action, b *osm.Block, i int, last rank) (rank, error) {
	if action == osm.Modify && d.step.Recut {
		old, n, err := d.before.find(b.Kind, b.IDs[i])
		if err != nil {
			return rank{}, err
		} else if old != nil {
			last = later(last, rank{old.Versions[n], old.Times[n]})
		}
	}
	s := rank{b.Versions[i], b.Times[i]}
	if last.version > s.version && d.older == nil {
		d.older = fmt.Errorf("%w: %s %d, from %d to %d", ErrOlderVersion, b.Kind, b.IDs[i], last.version, s.version)
	}
	if last.version == s.version && last != (rank{}) {
		s.time = max(d.step.Time.Unix(), s.time, last.time+1)
	}
	return s, nil
}
