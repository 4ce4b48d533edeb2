package area

import (
	"math"

	"freshet/core/osm"
)

// Sketch is an area for drawing: the coordinates of a GeoJSON MultiPolygon.
type Sketch [][][][2]float64

// Sketch leaves out the corners that lie within a part in so many of the area's
// size from the last one kept, and the islands and holes that shrink to nothing.
// An area across the antimeridian is drawn in one piece, east of 180°.
func (a *Area) Sketch(parts int) (sketch Sketch) {
	west, east := a.unwrapped()
	step := max(east-west, int64(a.bounds.Max.Lat)-int64(a.bounds.Min.Lat)) / int64(parts)
	for i, part := range a.parts {
		var shift int64
		if int64(a.boxes[i].Min.Lon) < west {
			shift = 360 * osm.Degree
		}
		var rings [][][2]float64
		for n, r := range part {
			corners := r.thin(step, shift)
			if len(corners) < 4 && n == 0 && (len(a.parts) <= parts/10 || i == 0) {
				corners = r.thin(r.size()/8, shift) // a sliver, or one of a few small parts
				if len(corners) < 4 {
					corners = r.thin(0, shift)
				}
			}
			if len(corners) >= 4 && (n == 0 || len(rings) > 0) {
				rings = append(rings, corners)
			}
		}
		if len(rings) > 0 {
			sketch = append(sketch, rings)
		}
	}
	return sketch
}

// unwrapped returns the area's longitudes, going east past 180° if that is shorter.
func (a *Area) unwrapped() (west, east int64) {
	west, east = math.MaxInt64, math.MinInt64
	for _, box := range a.boxes {
		var shift int64
		if box.Min.Lon < 0 {
			shift = 360 * osm.Degree
		}
		west, east = min(west, int64(box.Min.Lon)+shift), max(east, int64(box.Max.Lon)+shift)
	}
	if plain := a.bounds; int64(plain.Max.Lon)-int64(plain.Min.Lon) <= east-west {
		return int64(plain.Min.Lon), int64(plain.Max.Lon)
	}
	return west, east
}

func (r ring) size() int64 {
	low, high := extent(r)
	return max(high.x-low.x, high.y-low.y)
}

func (r ring) thin(step, shift int64) (corners [][2]float64) {
	last := r[0]
	for i, v := range r {
		if i == 0 || i == len(r)-1 || max(v.x-last.x, last.x-v.x, v.y-last.y, last.y-v.y) >= step {
			corners, last = append(corners, [2]float64{float64(v.x+shift) / osm.Degree, float64(v.y) / osm.Degree}), v
		}
	}
	return corners
}
