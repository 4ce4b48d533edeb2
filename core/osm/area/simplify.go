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
	// Growing joins islands and closes inlets, so it may fit from more corners than the limit.
	worthGrowing := 3 * float64(maxPoints)
	for tolerance := 0.1 / shortUnit; tolerance < quarterTurn/8; {
		c := coarsen(a.parts, tolerance)
		corners := float64(c.points())
		if corners <= max(worthGrowing, 16) {
			parts, reach, err := c.grown(0, math.Pi/2)
			points := countPoints(slices.Concat(parts...)...)
			if err == nil && points <= maxPoints {
				simpler, err = fromPolygons(parts)
				return simpler, reach * longUnit, err
			}
			worthGrowing = corners * min(max(float64(maxPoints)/float64(points), 0.5), 0.95)
		}
		tolerance *= min(max(corners/worthGrowing, 1.2), 3)
	}
	return FromBox(a.bounds), span(vertexAt(a.bounds.Min), vertexAt(a.bounds.Max)) * longUnit, nil
}
