package area

import (
	"cmp"
	"slices"
	"sort"
)

// overlay is a set of rings, cut where they meet, that knows how often they wind
// round each place. Uniting, mending and widening all select places by that number.
//
// The overlay of simplefeatures needs valid polygons, and is too slow for a million points.
type overlay struct {
	segments []segment // from west to east; a tag is the segment's weight
	below    []int     // the segment south of each one's western end, or -1
	winding  []int     // on the left of each segment, which is its north
}

// weighted returns the edge from a to b with its western end first. Its tag is
// what the winding number gains from its right to its left.
func weighted(a, b vertex, weight int) segment {
	if compareVertices(a, b) > 0 {
		return segment{b, a, -weight}
	}
	return segment{a, b, weight}
}

// appendRings adds the edges of rings, cut to the map.
func appendRings(segments []segment, weight int, rings ...ring) []segment {
	segments = slices.Grow(segments, countPoints(rings...))
	for _, r := range rings {
		for a, b := range edges(r.wrapped()) {
			segments = append(segments, weighted(a, b, weight))
		}
	}
	return segments
}

// union returns the polygons round which the segments wind anticlockwise.
func (b *budget) union(segments []segment) ([]polygon, error) {
	cuts, err := b.findCuts(segments)
	if err != nil {
		return nil, err
	}
	o, err := newOverlay(divided(segments, cuts))
	if err != nil {
		return nil, err
	}
	return o.polygons(func(winding int) bool { return winding > 0 }), nil
}

// newOverlay takes segments that share nothing but ends, or coincide.
func newOverlay(segments []segment) (*overlay, error) {
	o := &overlay{segments: merged(segments)}
	o.below, o.winding = make([]int, len(o.segments)), make([]int, len(o.segments))
	return o, o.sweep()
}

// merged sorts segments by their western end and then from south to north, adds up
// those that coincide, and drops those that cancel out.
func merged(segments []segment) []segment {
	slices.SortFunc(segments, func(s, t segment) int {
		if s.a != t.a {
			return compareVertices(s.a, t.a)
		}
		return cmp.Compare(0, turn(s.a, s.b, t.b))
	})
	out := segments[:0]
	for _, s := range segments {
		if last := len(out) - 1; last >= 0 && out[last].a == s.a && out[last].b == s.b {
			out[last].tag += s.tag
		} else {
			out = append(out, s)
		}
	}
	return slices.DeleteFunc(out, func(s segment) bool { return s.tag == 0 })
}

// sweep moves a meridian eastwards, and keeps the segments on it in order.
func (o *overlay) sweep() error {
	ends := make([]vertex, len(o.segments))
	for n, s := range o.segments {
		ends[n] = s.b
	}
	slices.SortFunc(ends, compareVertices)
	var active, starting []int32
	for next := 0; next < len(o.segments); {
		v := o.segments[next].a
		if compareVertices(ends[0], v) < 0 {
			v = ends[0]
		}
		from, to := o.locate(active, v)
		for ends[0] == v && len(ends) > 1 {
			ends = ends[1:]
		}
		for starting = starting[:0]; next < len(o.segments) && o.segments[next].a == v; next++ {
			starting = append(starting, int32(next))
		}
		if active = slices.Replace(active, from, to, starting...); len(active) > maxStacked {
			return errTangled
		}
		o.stack(active[:from+len(starting)], from)
	}
	return nil
}

// locate returns the stretch of active segments that end at v.
func (o *overlay) locate(active []int32, v vertex) (from, to int) {
	from = sort.Search(len(active), func(n int) bool {
		s := &o.segments[active[n]]
		return turn(s.a, s.b, v) <= 0
	})
	for to = from; to < len(active) && o.segments[active[to]].b == v; {
		to++
	}
	return from, to
}

// stack works out the winding numbers of the active segments from an index on.
func (o *overlay) stack(active []int32, from int) {
	for n := from; n < len(active); n++ {
		s := active[n]
		o.below[s], o.winding[s] = -1, o.segments[s].tag
		if n > 0 {
			o.below[s] = int(active[n-1])
			o.winding[s] += o.winding[active[n-1]]
		}
	}
}
