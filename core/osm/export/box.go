package export

import (
	"math"

	"freshet/core/osm"
)

// edges returns a box's west, south, east and north in degrees.
func edges(box osm.Box) (degrees [4]float64) {
	for i, units := range [...]int32{box.Min.Lon, box.Min.Lat, box.Max.Lon, box.Max.Lat} {
		degrees[i] = float64(units) / osm.Degree
	}
	return degrees
}

// outerEdges is edges rounded outwards, so that a search by box misses nothing.
func outerEdges(box osm.Box) (degrees [4]float32) {
	for i, exact := range edges(box) {
		degrees[i] = float32(exact)
		if i < 2 && float64(degrees[i]) > exact {
			degrees[i] = math.Nextafter32(degrees[i], -math.MaxFloat32)
		} else if i >= 2 && float64(degrees[i]) < exact {
			degrees[i] = math.Nextafter32(degrees[i], math.MaxFloat32)
		}
	}
	return degrees
}
