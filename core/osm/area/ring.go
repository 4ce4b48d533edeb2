package area

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"freshet/core/osm"
)

const (
	quarterTurn = 90 * osm.Degree
	halfTurn    = 180 * osm.Degree
	fullTurn    = 360 * osm.Degree
)

// vertex is a position in the units of osm.Point, with room for longitudes
// beyond ±180° and for products of coordinates.
type vertex struct{ x, y int64 }

func vertexAt(p osm.Point) vertex { return vertex{int64(p.Lon), int64(p.Lat)} }

func nearest(x, y float64) vertex { return vertex{int64(math.Round(x)), int64(math.Round(y))} }

func (v vertex) point() osm.Point { return osm.Point{Lon: int32(v.x), Lat: int32(v.y)} }

// turn is positive if c lies left of the line from a to b, and zero if on it.
// It is exact for points no more than 360° apart.
func turn(a, b, c vertex) int64 { return (b.x-a.x)*(c.y-a.y) - (b.y-a.y)*(c.x-a.x) }

// passesEast reports whether the edge from a to b crosses the ray that runs
// east from v. An edge through v does so only if it runs north.
func passesEast(a, b, v vertex) bool {
	return (a.y > v.y) != (b.y > v.y) && (a.y > b.y) == (turn(a, b, v) < 0)
}

// ring is a closed line: its last vertex repeats its first.
type ring []vertex

// polygon is an outline followed by its holes.
type polygon []ring

// closed makes a ring of vertices, dropping those that repeat the one before.
func closed(vertices []vertex) ring {
	if len(vertices) == 0 {
		return nil
	}
	return slices.Compact(append(vertices, vertices[0]))
}

func rectangle(low, high vertex) ring {
	return ring{low, {high.x, low.y}, high, {low.x, high.y}, low}
}

// flat reports whether the ring's vertices all lie on one line.
func (r ring) flat() bool {
	return len(r) < 4 || !slices.ContainsFunc(r, func(v vertex) bool { return turn(r[0], r[1], v) != 0 })
}

// signedArea is positive for a ring that runs anticlockwise.
func (r ring) signedArea() (sum float64) {
	for n := 2; n < len(r); n++ {
		sum += float64(turn(r[0], r[n-1], r[n])) / 2
	}
	return sum
}

func (r ring) shift(by int64) {
	for n := range r {
		r[n].x += by
	}
}

// extent returns the corners of the box around the rings.
func extent(rings ...ring) (low, high vertex) {
	low, high = vertex{math.MaxInt64, math.MaxInt64}, vertex{math.MinInt64, math.MinInt64}
	for _, r := range rings {
		for _, v := range r {
			low, high = vertex{min(low.x, v.x), min(low.y, v.y)}, vertex{max(high.x, v.x), max(high.y, v.y)}
		}
	}
	return low, high
}

func edges(parts ...polygon) iter.Seq2[vertex, vertex] {
	return func(yield func(from, to vertex) bool) {
		for _, r := range slices.Concat(parts...) {
			for n := 1; n < len(r); n++ {
				if !yield(r[n-1], r[n]) {
					return
				}
			}
		}
	}
}

// reversed returns a copy that runs the other way.
func (r ring) reversed() ring {
	out := slices.Clone(r)
	slices.Reverse(out)
	return out
}

// countPoints leaves out the points that close the rings.
func countPoints(rings ...ring) (count int) {
	for _, r := range rings {
		count += max(len(r)-1, 0)
	}
	return count
}

// flatSize is the size on the flat map of polygons whose holes run clockwise.
func flatSize(parts []polygon) (sum float64) {
	for _, r := range slices.Concat(parts...) {
		sum += r.signedArea()
	}
	return sum
}

// loops cuts a ring where a corner recurs, and returns the loops that enclose
// something, largest first.
func (r ring) loops() (loops []ring) {
	var path ring
	visited := make(map[vertex]int, len(r))
	for _, v := range r {
		start, again := visited[v]
		if !again {
			visited[v], path = len(path), append(path, v)
			continue
		}
		if loop := closed(slices.Clone(path[start:])); !loop.flat() {
			loops = append(loops, loop)
		}
		for _, passed := range path[start+1:] {
			delete(visited, passed)
		}
		path = path[:start+1]
	}
	slices.SortStableFunc(loops, func(a, b ring) int { return cmp.Compare(math.Abs(b.signedArea()), math.Abs(a.signedArea())) })
	return loops
}

// westernmost returns the index of the ring's first corner from the west.
func (r ring) westernmost() int { return slices.Index(r, slices.MinFunc(r, compareVertices)) }

// westernEdge is the same wherever the ring starts.
func (r ring) westernEdge() [2]vertex { return [2]vertex(r[r.westernmost():]) }

// equals reports whether two rings have the same corners in the same order, wherever they start.
func (r ring) equals(other ring) bool {
	n, m := r.westernmost(), other.westernmost()
	return slices.Equal(slices.Concat(r[n:], r[1:n+1]), slices.Concat(other[m:], other[1:m+1]))
}
