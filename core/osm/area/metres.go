package area

import (
	"math"

	"freshet/core/osm"
)

// The metres in a unit of the coordinates. On the WGS 84 ellipsoid a unit of latitude
// lies between the two, and so does one of longitude, times the latitude's cosine.
const (
	shortUnit = 110_574.0 / osm.Degree
	longUnit  = 111_695.0 / osm.Degree
)

// cosine is that of a latitude, and zero past a pole.
func cosine(y float64) float64 {
	return math.Cos(min(math.Abs(y), quarterTurn) * math.Pi / halfTurn)
}

// widestCosine is the largest cosine within some units of the latitudes between a and b.
func widestCosine(a, b vertex, slack float64) float64 {
	return cosine(max(float64(min(a.y, b.y))-slack, float64(-max(a.y, b.y))-slack, 0))
}

// span is at least the distance from a to b, in units of latitude.
func span(a, b vertex) float64 {
	return math.Hypot(float64(a.x-b.x)*widestCosine(a, b, 0), float64(a.y-b.y))
}

// halfWidth is the units of longitude that hold all within a radius of v.
func halfWidth(v vertex, radius float64) float64 {
	return min(radius/cosine(float64(abs(v.y))+radius), halfTurn)
}
