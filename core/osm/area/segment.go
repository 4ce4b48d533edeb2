package area

import (
	"cmp"
	"iter"
	"slices"
)

// segment is an edge with a number that means something to its caller.
type segment struct {
	a, b vertex
	tag  int
}

// meeting is a place where two segments cross or touch.
type meeting struct {
	s, t *segment
	at   vertex
}

func (s *segment) endsAt(v vertex) bool { return v == s.a || v == s.b }

// meetings sorts the segments from west to east and sweeps over them.
func meetings(segments []segment) iter.Seq[meeting] {
	slices.SortStableFunc(segments, func(s, t segment) int { return cmp.Compare(s.west(), t.west()) })
	return func(yield func(meeting) bool) {
		for n := range segments {
			s := &segments[n]
			east, south, north := max(s.a.x, s.b.x), min(s.a.y, s.b.y), max(s.a.y, s.b.y)
			for m := n + 1; m < len(segments) && segments[m].west() <= east; m++ {
				t := &segments[m]
				if min(t.a.y, t.b.y) > north || max(t.a.y, t.b.y) < south {
					continue
				}
				if at, ok := s.meets(t); ok && !yield(meeting{s, t, at}) {
					return
				}
			}
		}
	}
}

func (s *segment) west() int64 { return min(s.a.x, s.b.x) }

// meets returns a point that two segments with overlapping boxes share.
func (s *segment) meets(t *segment) (vertex, bool) {
	from, to := turn(t.a, t.b, s.a), turn(t.a, t.b, s.b)
	if sameSide(from, to) || sameSide(turn(s.a, s.b, t.a), turn(s.a, s.b, t.b)) {
		return vertex{}, false
	}
	if from == to { // on one line, where the later of the two starts is in both
		return slices.MaxFunc([]vertex{s.start(), t.start()}, compareVertices), true
	}
	share := float64(from) / (float64(from) - float64(to))
	return nearest(float64(s.a.x)+share*float64(s.b.x-s.a.x), float64(s.a.y)+share*float64(s.b.y-s.a.y)), true
}

func (s *segment) start() vertex { return slices.MinFunc([]vertex{s.a, s.b}, compareVertices) }

func sameSide(a, b int64) bool { return a > 0 && b > 0 || a < 0 && b < 0 }

func compareVertices(a, b vertex) int {
	if a.x != b.x {
		return cmp.Compare(a.x, b.x)
	}
	return cmp.Compare(a.y, b.y)
}
