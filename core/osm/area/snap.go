package area

import (
	"cmp"
	"math/bits"
	"slices"
)

// The limits of an overlay's work. Crossings can grow with the square of the
// points given, while real outlines stay far below these numbers.
const (
	maxComparisons = 1_000_000_000 // pairs of edges
	maxCuts        = 3_000_000
	maxStacked     = 50_000 // edges that one meridian crosses
)

var errTangled = invalid("the polygons touch or cross one another too often: merge or simplify them first")

// budget counts the work of the overlays that serve one request.
type budget struct{ comparisons, cuts int }

func (b *budget) spent() bool { return b.comparisons > maxComparisons || b.cuts > maxCuts }

// cut is a place where a segment is to be divided.
type cut struct {
	segment int
	at      vertex
}

// snapper does snap rounding: a segment is led through every end and every crossing
// whose unit square it passes. The pieces then share nothing but ends, or coincide,
// and none has moved by a centimetre. All of its arithmetic is exact.
type snapper struct {
	*budget
	cuts      []cut
	crossings []vertex
}

// findCuts takes segments whose a precedes their b, and reorders them.
func (b *budget) findCuts(segments []segment) ([]cut, error) {
	if len(segments) == 0 {
		return nil, nil
	}
	s, root := snapper{budget: b}, newTree(segments, 0)
	if !root.join(root, s.compareLeaves) {
		return nil, errTangled
	}
	slices.SortFunc(s.crossings, compareVertices)
	for _, at := range slices.Compact(s.crossings) {
		root.search(at, at, func(leaf *tree) bool {
			for n := range leaf.segments {
				s.snap(&leaf.segments[n], leaf.first+n, at)
			}
			b.comparisons += len(leaf.segments)
			return !b.spent()
		})
	}
	if b.spent() {
		return nil, errTangled
	}
	return s.cuts, nil
}

func (s *snapper) compareLeaves(a, b *tree) bool {
	for n := range a.segments {
		low, high := a.segments[n].box()
		from := 0
		if a == b {
			from = n + 1
		} else if !boxesMeet(low, high, b.low, b.high) {
			continue
		}
		for m := from; m < len(b.segments); m++ {
			if otherLow, otherHigh := b.segments[m].box(); boxesMeet(low, high, otherLow, otherHigh) {
				s.compare(&a.segments[n], &b.segments[m], a.first+n, b.first+m)
			}
		}
	}
	s.comparisons += len(a.segments) * len(b.segments)
	return !s.spent()
}

func (s *snapper) compare(p, q *segment, pIndex, qIndex int) {
	s.comparisons += 4 // it takes that much longer than comparing boxes
	s.snap(p, pIndex, q.a)
	s.snap(p, pIndex, q.b)
	s.snap(q, qIndex, p.a)
	s.snap(q, qIndex, p.b)
	from, to := turn(q.a, q.b, p.a), turn(q.a, q.b, p.b)
	if sameSide(from, -to) && sameSide(turn(p.a, p.b, q.a), -turn(p.a, p.b, q.b)) {
		part, whole := uint64(abs(from)), uint64(abs(from))+uint64(abs(to))
		s.crossings = append(s.crossings, vertex{p.a.x + scaled(p.b.x-p.a.x, part, whole), p.a.y + scaled(p.b.y-p.a.y, part, whole)})
		s.budget.cuts++
	}
}

// snap cuts p at v if it passes v's unit square, to which the western and southern sides belong.
func (s *snapper) snap(p *segment, index int, v vertex) {
	if low, high := p.box(); p.endsAt(v) || !boxesMeet(low, high, v, v) {
		return
	}
	side, reach := turn(p.a, p.b, v), p.b.x-p.a.x+abs(p.b.y-p.a.y)
	if abs(side) <= (reach-1)/2 || 2*side == reach && p.b.y < p.a.y {
		s.cuts = append(s.cuts, cut{index, v})
		s.budget.cuts++
	}
}

// scaled returns length*part/whole, with halves rounded up. part is below whole.
func scaled(length int64, part, whole uint64) int64 {
	high, low := bits.Mul64(uint64(abs(length)), part)
	quotient, rest := bits.Div64(high, low, whole)
	if rest > whole-rest || rest == whole-rest && length > 0 {
		quotient++
	}
	if length < 0 {
		return -int64(quotient)
	}
	return int64(quotient)
}

// divided returns the segments in pieces that end at their cuts.
func divided(segments []segment, cuts []cut) []segment {
	slices.SortFunc(cuts, func(c, d cut) int {
		if c.segment != d.segment {
			return cmp.Compare(c.segment, d.segment)
		}
		start := segments[c.segment].a
		return cmp.Compare(c.at.x+abs(c.at.y-start.y), d.at.x+abs(d.at.y-start.y))
	})
	cuts = slices.Compact(cuts)
	segments = slices.Grow(segments, len(cuts))
	for n, c := range cuts {
		s := &segments[c.segment]
		segments = append(segments, weighted(s.a, c.at, s.tag))
		s.a = c.at
		if n+1 == len(cuts) || cuts[n+1].segment != c.segment {
			*s = weighted(s.a, s.b, s.tag)
		}
	}
	return segments
}
