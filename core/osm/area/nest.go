package area

import (
	"cmp"
	"slices"
)

// filledRing is what one ring of a polygon goes round.
type filledRing struct {
	rings     []ring
	size      float64
	low, high vertex
}

// nest combines the rings of one polygon. A ring that lies mostly within what the
// larger rings cover is a hole, and any other adds to the polygon.
func (n *normalizer) nest(filled [][]polygon) ([]polygon, error) {
	bySize := largestFirst(filled)
	if len(bySize) == 0 {
		return nil, nil
	}
	var ranked, signed []segment
	for rank, f := range bySize {
		for a, b := range edges(f.rings) {
			ranked = append(ranked, segment{a, b, rank})
		}
	}
	root, signs := newTree(ranked, 0), make([]int, 0, len(bySize))
	for _, f := range bySize {
		sign := 1
		if len(signs) > 0 && n.mostlyCovered(f.rings[0], root, signs) {
			sign = -1
		}
		signs, signed = append(signs, sign), appendRings(signed, sign, f.rings...)
	}
	parts, err := n.union(signed)
	written := slices.Concat(slices.Concat(filled...)...)
	return asWritten(parts, append(written, reversedRings(written)...)), err
}

// largestFirst also drops a ring that was written twice.
func largestFirst(filled [][]polygon) (bySize []filledRing) {
	for _, parts := range filled {
		if f := (filledRing{rings: slices.Concat(parts...), size: flatSize(parts)}); len(parts) > 0 {
			f.low, f.high = extent(f.rings...)
			bySize = append(bySize, f)
		}
	}
	slices.SortFunc(bySize, func(f, g filledRing) int {
		return cmp.Or(cmp.Compare(g.size, f.size), compareVertices(f.low, g.low), compareVertices(f.high, g.high))
	})
	return slices.CompactFunc(bySize, func(f, g filledRing) bool {
		return f.size == g.size && slices.EqualFunc(f.rings, g.rings, ring.equals)
	})
}

// mostlyCovered tests points just inside a few of r's edges against the rings that have a sign so far.
func (n *normalizer) mostlyCovered(r ring, root *tree, signs []int) bool {
	const samples = 3
	covered := 0
	for sample := range samples {
		edge := sample * (len(r) - 1) / samples
		if n.windingAt(beside(r[edge], r[edge+1])[0], root, signs) > 0 {
			covered++
		}
	}
	return covered > samples/2
}

func (n *normalizer) windingAt(v vertex, root *tree, signs []int) (winding int) {
	root.search(v, vertex{root.high.x, v.y}, func(leaf *tree) bool {
		for _, s := range leaf.segments {
			if s.tag < len(signs) && passesEast(s.a, s.b, v) {
				winding += signs[s.tag] * cmp.Compare(s.b.y, s.a.y)
			}
		}
		n.comparisons += len(leaf.segments)
		return !n.spent()
	})
	return winding
}
