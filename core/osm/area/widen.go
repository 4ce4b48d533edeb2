package area

import (
	"math"
	"slices"
)

// MaxMargin is the widest margin, in metres.
const MaxMargin = 100_000

// Widen returns the area with all that lies within some metres of it, at any latitude
// and across the antimeridian. The margin is never less than asked for. It is up to a
// few percent more, or further near the poles and round an outline with over 100,000 corners.
func (a *Area) Widen(metres float64) (*Area, error) {
	if !(metres >= 0 && metres <= MaxMargin) {
		return nil, invalid("a margin is from 0 to %d metres, not %v", MaxMargin, metres)
	}
	if metres == 0 {
		return a, nil
	}
	// The work grows with the corners that lie within the margin of each other.
	// Narrow steps therefore go first, and smooth a detailed outline for the wide one.
	shares := []float64{1}
	if a.Points() > 100 {
		shares = []float64{1. / 16, 3. / 16, 12. / 16}
	}
	parts, margin := a.parts, metres/shortUnit
	for _, share := range shares {
		var err error
		if parts, err = widened(parts, share*margin, max(margin/300, 1)); err != nil {
			return nil, err
		}
	}
	return fromPolygons(parts)
}

// widened leaves out more detail than the tolerance only if the work would be too much.
func widened(parts []polygon, margin, tolerance float64) ([]polygon, error) {
	const maxCorners = 100_000
	for ; tolerance < quarterTurn; tolerance *= 2 {
		if c := coarsen(parts, tolerance); c.points() <= maxCorners {
			// Corners are round only if the margin matters beside the detail left out.
			arc := min(2*math.Sqrt(2*tolerance/margin), math.Pi/2)
			if wider, _, err := c.grown(margin, arc); err == nil {
				return wider, nil
			}
		}
	}
	return nil, errTangled
}

// Points returns how many corners the area has.
func (a *Area) Points() int { return countPoints(slices.Concat(a.parts...)...) }
