package area

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"freshet/core/osm"
)

// String returns the form to store, from which Load makes the same area again:
// "west,south,east,north" for a box, and otherwise WKT.
func (a *Area) String() string {
	if !a.isBox {
		return a.WKT()
	}
	text := vertexAt(a.boxes[0].Min).append(nil, ",")
	return string(vertexAt(a.boxes[len(a.boxes)-1].Max).append(append(text, ','), ","))
}

// WKT returns the area as a POLYGON or, if it has several parts, a MULTIPOLYGON.
func (a *Area) WKT() string {
	if len(a.parts) == 1 {
		return string(appendPolygon([]byte("POLYGON"), a.parts[0]))
	}
	return string(appendList([]byte("MULTIPOLYGON"), a.parts, appendPolygon))
}

func appendPolygon(dst []byte, p polygon) []byte {
	return appendList(dst, p, func(dst []byte, r ring) []byte {
		return appendList(dst, r, func(dst []byte, v vertex) []byte { return v.append(dst, " ") })
	})
}

func appendList[T any](dst []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	dst = append(dst, '(')
	for n, item := range items {
		if n > 0 {
			dst = append(dst, ',')
		}
		dst = appendItem(dst, item)
	}
	return append(dst, ')')
}

// Poly returns the area in the polygon filter format of Osmosis, which osmium
// and osmconvert read too.
func (a *Area) Poly(name string) []byte {
	// The name must stay one line that no reader takes for anything else.
	if name = strings.Join(strings.Fields(name), "_"); name == "" || strings.EqualFold(name, "END") {
		name = "area"
	}
	text, label := []byte(name+"\n"), 0
	for _, part := range a.parts {
		for n, r := range part {
			if n > 0 {
				text = append(text, '!')
			}
			label++
			text = fmt.Appendln(text, label)
			for _, v := range r {
				text = append(v.append(append(text, "   "...), "   "), '\n')
			}
			text = append(text, "END\n"...)
		}
	}
	return append(text, "END\n"...)
}

func (v vertex) append(dst []byte, separator string) []byte {
	dst = strconv.AppendFloat(dst, float64(v.x)/osm.Degree, 'f', -1, 64)
	return osm.AppendDegrees(append(dst, separator...), int32(v.y))
}

// String names the place for a message.
func (v vertex) String() string { return "longitude " + string(v.append(nil, ", latitude ")) }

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
