package overlay

import (
	"context"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
	"freshet/core/osm/replication"
)

// maxMerged is about half a day of the planet's edits. Larger segments would
// make merges long and hold on to changes that no source needs.
const maxMerged = 2_000_000

// Merge joins small segments, given the state at which each source stands. One
// call at a time may run.
func (o *Overlay) Merge(ctx context.Context, sources []replication.State) error {
	for parts := o.Snapshot().mergeable(sources); len(parts) > 1; parts = o.Snapshot().mergeable(sources) {
		all := Snapshot{segments: parts}.After(replication.State{Sequence: parts[0].from})
		merged := segment{from: all.Start, to: parts[len(parts)-1].to, created: osm.IDRanges{}.Union(all.Created...)}
		err := o.write(ctx, merged, func(out *pbf.Writer) error { return layer.Files(all.Layers).Flatten(ctx, out, true) })
		if err != nil {
			return err
		}
	}
	return nil
}

// Trim drops the segments that none of the sources needs: with no source, all.
func (o *Overlay) Trim(sources ...replication.State) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	kept, behind := 0, false
	for _, state := range sources {
		kept, behind = max(kept, len(o.current.After(state).Layers)), behind || state.Sequence <= o.current.start
	}
	if behind {
		return nil
	}
	segments := o.current.segments
	dropped := len(segments) - kept
	o.set(segments[dropped:])
	return o.remove(segments[:dropped]...)
}

// mergeable returns neighbours that together weigh no more than all that is
// newer. So segments are logarithmic in number, and an extract that is some
// changes behind reads at most twice as many to catch up.
//
// No segment grows across a source's sequence, since that would add older
// changes to what its extracts were cut from.
func (s Snapshot) mergeable(sources []replication.State) []segment {
	var newer int64
	for last := len(s.segments) - 1; last > 0; last-- {
		first, sum := last, s.segments[last].weight()
		for ; first > 0; first-- {
			older := s.segments[first-1]
			crosses := func(at replication.State) bool {
				return older.to.Sequence <= at.Sequence && at.Sequence < s.segments[last].to.Sequence
			}
			if sum += older.weight(); sum > min(newer, maxMerged) || slices.ContainsFunc(sources, crosses) {
				break
			}
		}
		if first < last {
			return s.segments[first : last+1]
		}
		newer += s.segments[last].weight()
	}
	return nil
}

// weight counts a segment's file as some objects, so that empty ones merge too.
func (s segment) weight() int64 { return s.layer.Objects + 100 }
