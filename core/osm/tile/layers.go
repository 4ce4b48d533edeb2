package tile

import (
	"cmp"
	"math/bits"

	"freshet/core/osm/feature"
)

// Layers names a tile's layers, from the bottom of a map to its top.
var Layers = [...]string{"land", "water", "other", "buildings", "railways", "roads", "boundaries", "places"}

// These are indexes into Layers.
const (
	land = iota
	water
	other
	buildings
	railways
	roads
	boundaries
	places
)

// The zooms from which features show, by the value of a key. Other values show later.
var (
	roadZooms = map[string]int{
		"motorway": 5, "trunk": 6, "primary": 8, "secondary": 9, "tertiary": 10, "motorway_link": 10, "trunk_link": 10,
		"primary_link": 11, "secondary_link": 11, "unclassified": 11, "road": 11, "residential": 12, "living_street": 12, "track": 12,
	}
	placeZooms    = map[string]int{"country": 2, "state": 4, "city": 5, "town": 8, "village": 10, "suburb": 11, "hamlet": 12}
	waterwayZooms = map[string]int{"river": 8, "canal": 10}
	railwayZooms  = map[string]int{"rail": 9}
	amenityZooms  = map[string]int{"hospital": 10, "clinic": 12, "university": 12, "school": 12}
	boundaryZooms = map[string]int{"2": 1, "3": 4, "4": 4, "5": 7, "6": 7}
)

// classify returns a feature's layer, and the zoom from which it shows.
func classify(shape feature.Type, tags *feature.Row, bounds box) (layer, zoom int) {
	switch shape {
	case feature.Point:
		return classifyPoint(tags)
	case feature.LineString:
		return classifyLine(tags)
	}
	layer, zoom = classifyArea(tags)
	// An area shows once it spans about a hundredth of a tile.
	return layer, min(FullZoom, max(zoom, worldBits-6-bits.Len64(uint64(bounds.side()))))
}

func classifyPoint(tags *feature.Row) (layer, zoom int) {
	if tags.Text("place") != "" && tags.Text("name") != "" {
		return places, cmp.Or(placeZooms[tags.Text("place")], FullZoom-1)
	}
	return other, cmp.Or(amenityZooms[tags.Text("amenity")], FullZoom)
}

func classifyLine(tags *feature.Row) (layer, zoom int) {
	switch {
	case tags.Text("highway") != "":
		return roads, cmp.Or(roadZooms[tags.Text("highway")], FullZoom-1)
	case tags.Text("railway") != "":
		return railways, cmp.Or(railwayZooms[tags.Text("railway")], FullZoom-1)
	case tags.Text("waterway") != "":
		return water, cmp.Or(waterwayZooms[tags.Text("waterway")], FullZoom-2)
	case tags.Text("natural") == "coastline":
		return water, 4
	}
	return other, FullZoom
}

func classifyArea(tags *feature.Row) (layer, zoom int) {
	natural, landuse := tags.Text("natural"), tags.Text("landuse")
	switch {
	case tags.Text("building") != "" && tags.Text("building") != "no":
		return buildings, FullZoom - 1
	case natural == "water" || landuse == "reservoir" || landuse == "basin" || tags.Text("waterway") != "":
		return water, 0
	case natural != "" || landuse != "" || tags.Text("leisure") != "":
		return land, 0
	case tags.Text("boundary") == "administrative":
		return boundaries, cmp.Or(boundaryZooms[tags.Text("admin_level")], 10)
	case tags.Text("highway") != "":
		return roads, FullZoom
	}
	return other, cmp.Or(amenityZooms[tags.Text("amenity")], FullZoom)
}
