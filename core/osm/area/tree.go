package area

// tree is a hierarchy of boxes over segments, for finding those near each other.
type tree struct {
	low, high   vertex
	left, right *tree     // nil in a leaf
	segments    []segment // all that lie below this node
	first       int       // the index of segments[0] in the root's segments
}

const leafSize = 12

// newTree reorders the segments, of which there must be at least one.
func newTree(segments []segment, first int) *tree {
	t := &tree{segments: segments, first: first}
	if len(segments) <= leafSize {
		t.low, t.high = segments[0].box()
		for n := range segments {
			t.include(segments[n].box())
		}
		return t
	}
	half := partition(segments)
	t.left, t.right = newTree(segments[:half], first), newTree(segments[half:], first+half)
	t.low, t.high = t.left.low, t.left.high
	t.include(t.right.low, t.right.high)
	return t
}

func (t *tree) include(low, high vertex) { t.low, t.high = lowest(t.low, low), highest(t.high, high) }

// partition divides the segments across the longer side of the box around their
// middles, and returns how many come first.
func partition(segments []segment) (half int) {
	low, high := segments[0].endSum(), segments[0].endSum()
	for n := range segments {
		sum := segments[n].endSum()
		low, high = lowest(low, sum), highest(high, sum)
	}
	if low == high {
		return len(segments) / 2
	}
	limit := vertex{high.x, (low.y + high.y) >> 1}
	if high.x-low.x > high.y-low.y {
		limit = vertex{(low.x + high.x) >> 1, high.y}
	}
	for n := range segments {
		if sum := segments[n].endSum(); sum.x <= limit.x && sum.y <= limit.y {
			segments[n], segments[half] = segments[half], segments[n]
			half++
		}
	}
	return half
}

// search visits the leaves whose boxes meet the given one, until visit returns false.
func (t *tree) search(low, high vertex, visit func(leaf *tree) bool) bool {
	switch {
	case !boxesMeet(t.low, t.high, low, high):
		return true
	case t.left == nil:
		return visit(t)
	}
	return t.left.search(low, high, visit) && t.right.search(low, high, visit)
}

// join visits each pair of leaves whose boxes meet, a leaf with itself too, until
// visit returns false.
func (t *tree) join(u *tree, visit func(a, b *tree) bool) bool {
	switch {
	case !boxesMeet(t.low, t.high, u.low, u.high):
		return true
	case t.left == nil && u.left == nil:
		return visit(t, u)
	case t == u:
		return t.left.join(t.left, visit) && t.left.join(t.right, visit) && t.right.join(t.right, visit)
	case len(t.segments) < len(u.segments):
		t, u = u, t
	}
	return t.left.join(u, visit) && t.right.join(u, visit)
}

func (s *segment) box() (low, high vertex) { return lowest(s.a, s.b), highest(s.a, s.b) }

// endSum is twice the segment's middle.
func (s *segment) endSum() vertex { return vertex{s.a.x + s.b.x, s.a.y + s.b.y} }

func lowest(v, w vertex) vertex  { return vertex{min(v.x, w.x), min(v.y, w.y)} }
func highest(v, w vertex) vertex { return vertex{max(v.x, w.x), max(v.y, w.y)} }

func boxesMeet(low, high, otherLow, otherHigh vertex) bool {
	return low.x <= otherHigh.x && otherLow.x <= high.x && low.y <= otherHigh.y && otherLow.y <= high.y
}
