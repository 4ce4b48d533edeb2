// Package area reads the part of the world that an extract covers, in the forms
// people have it in, and says whether a point lies in it.
//
// Coordinates are rounded to 1e-7 degree on a flat plane of longitude and
// latitude, and Contains gives the answer of osmium extract, on edges and
// vertices too. No part of an Area crosses ±180°: one that would is split there.
package area

import (
	"math"
	"slices"
	"sync"

	"freshet/core/osm"
)

// Area is one or more polygons, or a bounding box. It never changes, and is
// safe for concurrent use.
type Area struct {
	parts  []polygon
	boxes  []osm.Box
	bounds osm.Box
	isBox  bool // the boxes are the area, with all of their edges

	gridOnce sync.Once
	grid     *grid
}

// FromBox returns the area of a box, edges included.
func FromBox(box osm.Box) *Area { return fromBoxes(box) }

func fromBoxes(boxes ...osm.Box) *Area {
	a := &Area{boxes: boxes, bounds: osm.NoBox, isBox: true}
	for _, box := range boxes {
		a.parts = append(a.parts, polygon{rectangle(vertexAt(box.Min), vertexAt(box.Max))})
		a.bounds = a.bounds.Union(box)
	}
	return a
}

// fromPolygons takes over polygons that lie within ±180°. It turns outlines
// anticlockwise and holes clockwise, as osmium does, because the direction of
// an edge decides whether the points on it are inside.
func fromPolygons(parts []polygon) (*Area, error) {
	a := &Area{bounds: osm.NoBox}
	for _, part := range parts {
		if len(part) == 0 || part[0].flat() {
			continue
		}
		part = slices.DeleteFunc(part, ring.flat)
		for n, r := range part {
			if size := r.signedArea(); n == 0 && size < 0 || n > 0 && size > 0 {
				slices.Reverse(r)
			}
		}
		low, high := extent(part...)
		box := osm.Box{Min: low.point(), Max: high.point()}
		a.parts, a.boxes, a.bounds = append(a.parts, part), append(a.boxes, box), a.bounds.Union(box)
	}
	if len(a.parts) == 0 {
		return nil, errEmpty
	}
	return a, nil
}

// Bounds returns the box around the whole area. For an area on both sides of
// the antimeridian it spans the globe, and Boxes says more.
func (a *Area) Bounds() osm.Box { return a.bounds }

// Boxes returns the box around each part.
func (a *Area) Boxes() []osm.Box { return slices.Clone(a.boxes) }

// Contains reports whether p lies in the area. A box includes all its edges. A
// polygon includes its vertices and edges, but for level edges on its north.
func (a *Area) Contains(p osm.Point) bool {
	if !a.bounds.Contains(p) {
		return false
	}
	if a.isBox {
		return a.boxes[0].Contains(p) || a.boxes[len(a.boxes)-1].Contains(p)
	}
	a.gridOnce.Do(func() { a.grid = newGrid(a.parts, a.bounds) })
	return a.grid.contains(p)
}

// SquareKilometres returns the area's size on a spherical Earth.
func (a *Area) SquareKilometres() float64 {
	const earthRadius, radian = 6371.0088, math.Pi / 180 / osm.Degree
	var sum float64
	for from, to := range edges(a.parts...) {
		// The mean sine of the latitude along the edge.
		sine := math.Sin(float64(from.y+to.y) / 2 * radian)
		if half := float64(to.y-from.y) / 2 * radian; half != 0 {
			sine *= math.Sin(half) / half
		}
		sum += float64(from.x-to.x) * radian * sine
	}
	return math.Abs(sum) * earthRadius * earthRadius
}

// Resembles reports whether two areas have the same corners in the same order,
// each to within about five metres: one outline, written with more or fewer digits.
func (a *Area) Resembles(other *Area) bool {
	const tolerance = osm.Degree / 20_000
	near := func(v, w vertex) bool { return max(v.x-w.x, w.x-v.x, v.y-w.y, w.y-v.y) <= tolerance }
	return slices.EqualFunc(a.parts, other.parts, func(p, q polygon) bool {
		return slices.EqualFunc(p, q, func(r, s ring) bool { return slices.EqualFunc(r, s, near) })
	})
}
