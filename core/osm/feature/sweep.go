package feature

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"freshet/core/osm"
)

// sweep passes a line from west to east over sorted segments. It checks that they meet
// only at their ends and form closed rings, and it links each to the next of its ring.
// Along the line, the area lies between the first and second segment, the third and
// fourth, and so on.
type sweep struct {
	segments []segment
	rights   []osm.Point // the right ends, in order
	active   []int32     // the segments that the line cuts, from the bottom up
	around   []int32     // the segments at one vertex, anticlockwise
	vertices int32       // how many the line has passed
}

func (s *sweep) run(segments []segment) error {
	s.segments, s.rights, s.active, s.vertices = segments, s.rights[:0], s.active[:0], 0
	for i := range segments {
		s.rights = append(s.rights, segments[i].right)
	}
	slices.SortFunc(s.rights, func(a, b osm.Point) int { return cmp.Compare(sweepKey(a), sweepKey(b)) })
	for started, rights := 0, s.rights; len(rights) > 0; s.vertices++ {
		p := rights[0]
		if started < len(segments) && sweepKey(segments[started].left) < sweepKey(p) {
			p = segments[started].left
		}
		for len(rights) > 0 && rights[0] == p {
			rights = rights[1:]
		}
		for s.around = s.around[:0]; started < len(segments) && segments[started].left == p; started++ {
			s.around = append(s.around, int32(started))
		}
		if err := s.pass(p); err != nil {
			return err
		}
	}
	return nil
}

// pass moves the line over a vertex. On entry, s.around has the segments that start there.
func (s *sweep) pass(p osm.Point) error {
	from := sort.Search(len(s.active), func(i int) bool { return s.at(i).side(p) <= 0 })
	to := from
	for ; to < len(s.active) && s.at(to).side(p) == 0; to++ {
		if s.at(to).right != p {
			return fmt.Errorf("its outline touches itself between two nodes at %v", p)
		}
	}
	starting := len(s.around)
	if (starting+to-from)%2 != 0 {
		return fmt.Errorf("its outline is not closed at %v", p)
	}
	for i := to - 1; i >= from; i-- {
		s.around = append(s.around, s.active[i])
	}
	s.active = slices.Replace(s.active, from, to, s.around[:starting]...)
	if err := s.enter(from, from+starting); err != nil {
		return err
	}
	s.link(p)
	return cmp.Or(s.checkNeighbours(from), s.checkNeighbours(from+starting))
}

func (s *sweep) at(place int) *segment { return &s.segments[s.active[place]] }

// enter notes what lies around the segments that have just become active.
func (s *sweep) enter(from, to int) error {
	for i := from; i < to; i++ {
		entered := s.at(i)
		if entered.areaAbove = i%2 == 0; i > 0 {
			entered.below = s.active[i-1]
		}
		if i > from && s.at(i-1).side(entered.right) == 0 {
			return fmt.Errorf("its outline runs along itself from %v", entered.left)
		}
	}
	return nil
}

// link joins each segment that arrives at p to the next one clockwise. The area lies
// between the two, so pieces that only touch at p get rings of their own.
func (s *sweep) link(p osm.Point) {
	previous := s.around[len(s.around)-1]
	for _, i := range s.around {
		if here := &s.segments[i]; here.from() == p {
			here.start = s.vertices
		} else {
			here.next = previous
		}
		previous = i
	}
}

// checkNeighbours looks at the segments on both sides of a place on the line. That finds
// the first crossing, since its segments are neighbours before the line gets there.
func (s *sweep) checkNeighbours(place int) error {
	if place > 0 && place < len(s.active) && s.at(place-1).crosses(s.at(place)) {
		return fmt.Errorf("its outline crosses itself between %v and %v", s.at(place).left, s.at(place).right)
	}
	return nil
}
