package area

// border is the edges of an overlay that divide the selected places from the others,
// each directed so that the selected side is on its left.
type border struct {
	edges   []borderEdge   // in the overlay's order
	leaving map[vertex]int // one of the edges that start at each vertex
}

type borderEdge struct {
	from, to vertex
	sibling  int // another edge with the same start, or -1
	below    int // the nearest edge to the south, or -1
	part     int // the polygon that it belongs to, or -1 until it is traced
}

// polygons returns the places whose winding numbers are selected, as valid polygons.
// Zero must not be selected.
func (o *overlay) polygons(selected func(winding int) bool) (parts []polygon) {
	b := o.border(selected)
	for n, e := range b.edges {
		if e.part >= 0 {
			continue
		}
		// This is the lowest edge at its ring's western end. It runs east on an
		// outline, and west on a hole, whose polygon is then the one below it.
		if compareVertices(e.from, e.to) < 0 {
			parts = append(parts, b.trace(n, len(parts)))
		} else {
			part := b.edges[e.below].part
			parts[part] = append(parts[part], b.trace(n, part)...)
		}
	}
	return parts
}

func (o *overlay) border(selected func(winding int) bool) *border {
	b := &border{edges: make([]borderEdge, 0, len(o.segments)), leaving: make(map[vertex]int, len(o.segments))}
	nearest := make([]int, len(o.segments)) // the border's edge at or below each segment
	for n, s := range o.segments {
		nearest[n] = -1
		if o.below[n] >= 0 {
			nearest[n] = nearest[o.below[n]]
		}
		left := selected(o.winding[n])
		if left == selected(o.winding[n]-s.tag) {
			continue
		}
		if !left {
			s.a, s.b = s.b, s.a
		}
		nearest[n] = b.add(s.a, s.b, nearest[n])
	}
	return b
}

func (b *border) add(from, to vertex, below int) int {
	sibling, ok := b.leaving[from]
	if !ok {
		sibling = -1
	}
	b.leaving[from] = len(b.edges)
	b.edges = append(b.edges, borderEdge{from: from, to: to, sibling: sibling, below: below, part: -1})
	return len(b.edges) - 1
}

// trace follows the border from an edge until it is back, and returns the rings
// that it went round, largest first.
func (b *border) trace(start, part int) []ring {
	var path []vertex
	branches := false
	for n := start; b.edges[n].part < 0; n = b.next(n) {
		b.edges[n].part = part
		path = append(path, b.edges[n].from)
		branches = branches || b.edges[n].sibling >= 0 // Of two edges with one start, the later has a sibling.
	}
	if branches {
		return closed(path).loops()
	}
	return []ring{closed(path)}
}

// next takes the sharpest turn to the left, so that polygons that touch stay apart.
func (b *border) next(n int) int {
	from, at := b.edges[n].from, b.edges[n].to
	best := b.leaving[at]
	for other := b.edges[best].sibling; other >= 0; other = b.edges[other].sibling {
		v, w := b.edges[other].to, b.edges[best].to
		if left := turn(from, at, v) > 0; left != (turn(from, at, w) > 0) {
			if left {
				best = other
			}
		} else if turn(at, w, v) > 0 {
			best = other
		}
	}
	return best
}
