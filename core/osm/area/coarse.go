package area

import (
	"math"
	"slices"
)

// coarse is an area with its detail left out. Every place of the area lies within
// the deviation of a ring, or inside the rings, or in one of the clusters.
// Its distances are in units of latitude.
type coarse struct {
	tolerance float64
	deviation float64 // the furthest that a dropped corner lies from its ring
	filled    float64 // the furthest that a place in a dropped hole lies from the area
	rings     []ring  // they may cross, and may have only two corners
	clusters  [][2]vertex
}

// coarsen thins the rings, fills the small holes, and gathers the small islands in boxes.
func coarsen(parts []polygon, tolerance float64) *coarse {
	c := &coarse{tolerance: tolerance}
	cells := map[vertex]int{}
	for _, part := range parts {
		for n, r := range part {
			switch low, high := extent(r); {
			case span(low, high) > tolerance:
				c.rings = append(c.rings, c.thinned(r))
			case n > 0:
				c.filled = max(c.filled, span(low, high))
			default:
				c.gather(cells, low, high)
			}
		}
	}
	return c
}

// gather adds an island's box to that of the cell in which its corner lies.
func (c *coarse) gather(cells map[vertex]int, low, high vertex) {
	row := math.Round(float64(low.y) / c.tolerance)
	cell := nearest(float64(low.x)*cosine(row*c.tolerance)/c.tolerance, row)
	if n, ok := cells[cell]; ok {
		c.clusters[n] = [2]vertex{lowest(c.clusters[n][0], low), highest(c.clusters[n][1], high)}
		return
	}
	cells[cell] = len(c.clusters)
	c.clusters = append(c.clusters, [2]vertex{low, high})
}

func (c *coarse) points() int { return countPoints(c.rings...) + 4*len(c.clusters) }

// thinned is Douglas and Peucker's method, from the first corner to the one furthest from it and back.
func (c *coarse) thinned(r ring) ring {
	far, _ := c.furthest(r)
	return slices.Compact(c.appendThinned(c.appendThinned(ring{r[0]}, r[:far+1], 0), r[far:], 0))
}

// appendThinned adds the corners to keep of a line, but for its first.
func (c *coarse) appendThinned(kept ring, line []vertex, depth int) ring {
	const balancedFrom = 24 // Halving from this depth on keeps a zigzag from taking quadratic time.
	far, distance := c.furthest(line)
	if distance <= c.tolerance {
		c.deviation = max(c.deviation, distance)
		return append(kept, line[len(line)-1])
	}
	if depth >= balancedFrom {
		far = len(line) / 2
	}
	return c.appendThinned(c.appendThinned(kept, line[:far+1], depth+1), line[far:], depth+1)
}

// furthest finds the corner that lies furthest from the segment between a line's ends.
func (c *coarse) furthest(line []vertex) (far int, distance float64) {
	a, b := line[0], line[len(line)-1]
	scale := max(widestCosine(a, b, c.tolerance), c.tolerance/halfTurn)
	dx, dy := float64(b.x-a.x)*scale, float64(b.y-a.y)
	inverse, most := 1/max(dx*dx+dy*dy, math.SmallestNonzeroFloat32), 0.0
	for n := 1; n < len(line)-1; n++ {
		x, y := float64(line[n].x-a.x)*scale, float64(line[n].y-a.y)
		along := min(max((x*dx+y*dy)*inverse, 0), 1)
		x, y = x-along*dx, y-along*dy
		if square := x*x + y*y; square > most {
			far, most = n, square
		}
	}
	return far, math.Sqrt(most)
}
