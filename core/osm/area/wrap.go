package area

import (
	"slices"

	"freshet/core/osm"
)

// unwrap rewrites a polygon that jumps from 179° to -179° as one that runs on
// to 181°, with its holes on the same side as its outline.
func (p polygon) unwrap() {
	for n, r := range p {
		if r.jumps() {
			p[n] = r.unwrapped()
		}
	}
	low, high := extent(p[0])
	for _, hole := range p[1:] {
		switch from, to := extent(hole); {
		case to.x < low.x && high.x > halfTurn:
			hole.shift(fullTurn)
		case from.x > high.x && low.x < -halfTurn:
			hole.shift(-fullTurn)
		}
	}
}

// jumps reports whether the ring steps between the far east and the far west.
// A long edge from Iceland to Kamchatka is no such step, nor one that merely
// ends at ±180°, nor the side of a box drawn around nearly all the world.
func (r ring) jumps() bool {
	low, high := extent(r)
	if high.x-low.x <= halfTurn || low.x < -halfTurn || high.x > halfTurn || high.x-low.x > 350*osm.Degree && high.y-low.y > 120*osm.Degree {
		return false
	}
	off := slices.DeleteFunc(slices.Clone(r), vertex.onAntimeridian)
	if len(off) > 0 && r.hasWrongSign() {
		return true
	}
	for n, a := range off {
		if b := off[(n+1)%len(off)]; min(a.x, b.x) < -quarterTurn && max(a.x, b.x) > quarterTurn {
			return true
		}
	}
	return false
}

// hasWrongSign reports whether a corner at 180° is written as -180°, or the reverse,
// as in outlines made for a globe. It is then a whole map away from a neighbour off
// the antimeridian, or from both of its neighbours.
func (r ring) hasWrongSign() bool {
	before := r[len(r)-2]
	for v, after := range edges(polygon{r}) {
		if v.onAntimeridian() != after.onAntimeridian() && abs(v.x-after.x) > 350*osm.Degree ||
			abs(v.x-before.x) == fullTurn && abs(v.x-after.x) == fullTurn {
			return true
		}
		before = v
	}
	return false
}

// unwrapped takes every edge the short way round. If the ring does not close
// then, it goes round a pole, or else was drawn on the flat map and stays as it is.
func (r ring) unwrapped() ring {
	out := slices.Clone(r)
	var offset int64
	for n := 1; n < len(r); n++ {
		if step := r[n].x - r[n-1].x; step > halfTurn {
			offset -= fullTurn
		} else if step < -halfTurn {
			offset += fullTurn
		}
		out[n].x += offset
	}
	if offset == 0 {
		return slices.Compact(out)
	}
	if pole := r.pole(); pole != 0 {
		return closed(append(out, vertex{r[0].x + offset, pole}, vertex{r[0].x, pole}))
	}
	return r
}

// pole returns the latitude of the pole that a ring round the globe encloses, as
// Antarctica's coast does. It is zero for a ring far from both poles, and for one
// that is closed along the sides of the map.
func (r ring) pole() int64 {
	for a, b := range edges(polygon{r}) {
		if a.onAntimeridian() && a.x == b.x {
			return 0
		}
	}
	switch low, high := extent(r); {
	case low.y > 55*osm.Degree:
		return quarterTurn
	case high.y < -55*osm.Degree:
		return -quarterTurn
	}
	return 0
}

// wrapped cuts a ring at ±180° and at the poles, and moves the pieces onto the map.
// A piece may run to and fro along the cut, which an overlay removes.
func (r ring) wrapped() (pieces []ring) {
	low, high := extent(r)
	if low.y < -quarterTurn || high.y > quarterTurn {
		r = r.transposed().between(-quarterTurn, quarterTurn).transposed()
	}
	if low.x >= -halfTurn && high.x <= halfTurn {
		return []ring{r}
	}
	for centre := int64(-2 * fullTurn); centre <= 2*fullTurn; centre += fullTurn {
		if high.x > centre-halfTurn && low.x < centre+halfTurn {
			piece := r.between(centre-halfTurn, centre+halfTurn)
			piece.shift(-centre)
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

// between clips the ring to a range of x, by Sutherland and Hodgman's method.
func (r ring) between(west, east int64) ring {
	return r.clipped(west, func(v vertex) bool { return v.x >= west }).clipped(east, func(v vertex) bool { return v.x <= east })
}

func (r ring) clipped(x int64, keep func(vertex) bool) ring {
	var kept []vertex
	for a, b := range edges(polygon{r}) {
		if keep(a) {
			kept = append(kept, a)
		}
		if keep(a) != keep(b) {
			kept = append(kept, nearest(float64(x), float64(a.y)+float64(b.y-a.y)*float64(x-a.x)/float64(b.x-a.x)))
		}
	}
	return closed(kept)
}

func (r ring) transposed() ring {
	out := make(ring, len(r))
	for n, v := range r {
		out[n] = vertex{v.y, v.x}
	}
	return out
}

func (v vertex) onAntimeridian() bool { return abs(v.x) == halfTurn }

func abs(n int64) int64 { return max(n, -n) }

// onMap returns the same place with a longitude within ±180°.
func (v vertex) onMap() vertex {
	if v.x > halfTurn {
		v.x -= fullTurn
	} else if v.x < -halfTurn {
		v.x += fullTurn
	}
	return v
}
