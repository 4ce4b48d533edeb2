package area

import (
	"freshet/core/osm"
	"freshet/core/osm/area/shapes"
)

// parseBox is loadBox with the checks for what a user wrote.
func parseBox(corners shapes.Line) (*Area, error) {
	a, err := loadBox(corners)
	if err != nil {
		return nil, err
	}
	if box := a.boxes[0]; box.Min.Lon == box.Max.Lon || box.Min.Lat == box.Max.Lat {
		return nil, invalid("the box is empty: it has no width or no height")
	}
	// A box across the Pacific has an eastern west and a western east, far apart on the flat map.
	if west, east := corners[0].X, corners[1].X; west > east && (west-east < 120 || west < 0 || east > 0) {
		return nil, invalid("the box's west, %v, and east, %v, are swapped, so that it would go most of the way round the globe: "+
			"write west,south,east,north", west, east)
	}
	return a, nil
}

func loadBox(corners shapes.Line) (*Area, error) {
	var r rounder
	low, high := r.vertex(corners[0]), r.vertex(corners[1])
	switch {
	case r.outOfRange != nil:
		return nil, r.outOfRange
	case low.y > high.y:
		return nil, invalid("the box's south, %v, is north of its north, %v: write west,south,east,north", corners[0].Y, corners[1].Y)
	case low.x > halfTurn || low.x > high.x && low.x < -halfTurn:
		return nil, errLongitude(corners[0].X)
	case high.x < -halfTurn:
		return nil, errLongitude(corners[1].X)
	}
	return fromBoxes(splitBox(low, high)...), nil
}

// splitBox returns the box that runs east from low to high: in two pieces, the
// western first, if it passes the antimeridian.
func splitBox(low, high vertex) []osm.Box {
	between := func(west, east int64) osm.Box {
		return osm.Box{Min: vertex{west, low.y}.point(), Max: vertex{east, high.y}.point()}
	}
	west, width := low.x, high.x-low.x
	if width < 0 {
		width += fullTurn
	}
	if west < -halfTurn {
		west += fullTurn
	} else if west == halfTurn && width > 0 {
		west = -halfTurn
	}
	switch {
	case width >= fullTurn:
		return []osm.Box{between(-halfTurn, halfTurn)}
	case west+width > halfTurn:
		return []osm.Box{between(west, halfTurn), between(-halfTurn, west+width-fullTurn)}
	}
	return []osm.Box{between(west, west+width)}
}
