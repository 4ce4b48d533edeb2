package area

import (
	"math"
	"slices"
)

// MaxTaskPoints is the most corners that a task's area has.
const MaxTaskPoints = 10_000

// Simplify returns an area of at most maxPoints corners that contains all of a, and a
// distance that no place in it is further from a than. An area that is within the
// limit is returned itself, with zero.
func (a *Area) Simplify(maxPoints int) (simpler *Area, metres float64, err error) {
	if a.Points() <= maxPoints {
		return a, 0, nil
	}
	if maxPoints < 4 {
		return nil, 0, invalid("an area cannot be simplified to fewer than 4 points")
	}
	for tolerance := 0.1 / shortUnit; tolerance < quarterTurn/8; {
		c := coarsen(a.parts, tolerance)
		// Growing joins islands and closes inlets, so it may fit with more corners than the limit.
		excess := float64(c.points()) / float64(maxPoints)
		if excess <= 3 {
			if parts, reach, err := c.grown(0, math.Pi/2); err == nil {
				if excess = float64(countPoints(slices.Concat(parts...)...)) / float64(maxPoints); excess <= 1 {
					simpler, err = fromPolygons(parts)
					return simpler, reach * longUnit, err
				}
			}
		}
		tolerance *= min(max(excess, 1.2), 2)
	}
	return FromBox(a.bounds), span(vertexAt(a.bounds.Min), vertexAt(a.bounds.Max)) * longUnit, nil
}
