package overlay

import (
	"context"
	"math"
	"slices"

	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// maxMerged is about half a day of the planet's edits. Larger segments would
// make merges long and hold on to changes that no source needs.
const maxMerged = 2_000_000

// Tidy drops what no source needs and merges small segments, given the sequence
// at which each source stands. One call at a time may run.
func (o *Overlay) Tidy(ctx context.Context, sources []int64) error {
	if err := o.trim(slices.Min(append(slices.Clip(sources), math.MaxInt64))); err != nil {
		return err
	}
	for parts := o.Snapshot().mergeable(sources); len(parts) > 1; parts = o.Snapshot().mergeable(sources) {
		layers, from := Snapshot{segments: parts}.After(parts[0].from)
		err := o.write(ctx, segment{from: from, to: parts[len(parts)-1].to}, func(out *pbf.Writer) error {
			return layer.Files(layers).Flatten(ctx, out, true)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Clear drops everything.
func (o *Overlay) Clear() error { return o.trim(math.MaxInt64) }

func (o *Overlay) trim(oldest int64) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current.start >= oldest {
		return nil
	}
	segments := o.current.segments
	kept, _ := o.current.After(oldest)
	dropped := len(segments) - len(kept)
	o.set(segments[dropped:])
	return o.remove(segments[:dropped]...)
}

// mergeable returns neighbours that together weigh no more than all that is
// newer. So segments are logarithmic in number, and an extract that is some
// changes behind reads at most twice as many to catch up.
//
// No segment grows across a source's sequence, since that would add older
// changes to what its extracts were cut from.
func (s Snapshot) mergeable(sources []int64) []segment {
	var newer int64
	for last := len(s.segments) - 1; last > 0; last-- {
		first, sum := last, s.segments[last].weight()
		for ; first > 0; first-- {
			older := s.segments[first-1]
			crosses := func(at int64) bool { return older.to.Sequence <= at && at < s.segments[last].to.Sequence }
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
