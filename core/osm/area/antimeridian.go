package area

import (
	"slices"

	"github.com/peterstace/simplefeatures/geom"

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
	if low.x < -halfTurn || high.x > halfTurn || high.x-low.x > 350*osm.Degree && high.y-low.y > 120*osm.Degree {
		return false
	}
	off := slices.DeleteFunc(slices.Clone(r), func(v vertex) bool { return v.x == halfTurn || v.x == -halfTurn })
	for n, a := range off {
		if b := off[(n+1)%len(off)]; min(a.x, b.x) < -quarterTurn && max(a.x, b.x) > quarterTurn {
			return true
		}
	}
	return false
}

// unwrapped takes every edge the short way round. If the ring does not close
// then, it was drawn on the flat map, as Antarctica is, and stays as it is.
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
	if offset != 0 {
		return r
	}
	return slices.Compact(out)
}

// split cuts a valid polygon at ±180° and moves the pieces onto the map.
func (p polygon) split() (pieces []polygon, err error) {
	low, high := extent(p[0])
	if low.x >= -halfTurn && high.x <= halfTurn {
		return []polygon{p}, nil
	}
	for _, centre := range []int64{0, fullTurn, -fullTurn} {
		if high.x <= centre-halfTurn || low.x >= centre+halfTurn {
			continue
		}
		world := polygon{rectangle(vertex{centre - halfTurn, -halfTurn}, vertex{centre + halfTurn, halfTurn})}
		piece, err := geom.Intersection(p.geometry().AsGeometry(), world.geometry().AsGeometry())
		if err != nil {
			return nil, invalid("the polygon cannot be split at longitude 180: give a part for each side")
		}
		pieces = append(pieces, polygonsOf(piece, func(x, y float64) vertex { return nearest(x-float64(centre), y) })...)
	}
	return pieces, nil
}

// onMap returns the same place with a longitude within ±180°.
func (v vertex) onMap() vertex {
	if v.x > halfTurn {
		v.x -= fullTurn
	} else if v.x < -halfTurn {
		v.x += fullTurn
	}
	return v
}
