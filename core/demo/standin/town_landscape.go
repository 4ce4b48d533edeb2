package standin

import (
	"math"

	"freshet/core/osm"
	"freshet/core/osm/model"
)

// ground is a rounded area with no houses. Its middle and radii are in blocks.
type ground struct {
	key, value, name string
	x, y, wide, high float64
}

var grounds = []ground{
	{"landuse", "forest", "North Wood", 12, 48, 10, 7},
	{"landuse", "forest", "East Wood", 52, 33, 5, 8},
	{"landuse", "meadow", "The Common", 34, 54, 9, 3},
	{"leisure", "park", "Town Park", 45, 8, 5, 3},
	{"leisure", "park", "Market Green", 23, 30, 2.5, 1.6},
	{"natural", "water", "Mill Pond", 39.5, 36.5, 2.6, 1.5},
}

// inTown returns the position so many blocks east and north of the town's corner. Streets bend a little.
func inTown(x, y float64) osm.Point {
	bend := func(along, across float64) int32 {
		return int32((along + 0.9*math.Sin(across/4.5)*math.Sin(along*math.Pi/(townStreets-1))) * townBlock)
	}
	return osm.Point{Lon: TownBox.Min.Lon + bend(x, y), Lat: TownBox.Min.Lat + bend(y, x)}
}

// riverAt returns how many blocks north the river is, so many blocks east.
func riverAt(x float64) float64 { return 12 + 0.4*x + 2*math.Sin(x/5) }

func isBuiltUp(x, y float64) bool {
	for _, g := range grounds {
		if math.Hypot((x-g.x)/(g.wide+0.8), (y-g.y)/(g.high+0.8)) < 1 {
			return false
		}
	}
	return math.Abs(y-riverAt(x)) > 0.8
}

func (t *Town) addLandscape() {
	const corners = 40
	for _, g := range grounds {
		var edge []model.Member
		for n := range corners {
			angle := 2 * math.Pi * float64(n) / corners
			reach := 0.93 + 0.07*math.Sin(5*angle+g.x)
			edge = append(edge, t.addNode(inTown(g.x+reach*g.wide*math.Cos(angle), g.y+reach*g.high*math.Sin(angle))))
		}
		t.addWay(append(edge, edge[0]), g.key, g.value, g.name)
	}
	var river []model.Member
	for x := range townStreets {
		river = append(river, t.addNode(inTown(float64(x), riverAt(float64(x)))))
	}
	t.addWay(river, "waterway", "river", "Mill River")
	for _, place := range []ground{
		{key: "place", value: "town", name: "Generated Town", x: 30, y: 36},
		{key: "place", value: "suburb", name: "Old Quarter", x: 26, y: 21},
		{key: "place", value: "suburb", name: "Harbour Quarter", x: 11, y: 7},
		{key: "amenity", value: "hospital", name: "Town Hospital", x: 25.5, y: 33.5},
	} {
		t.save(model.Object{Kind: osm.Node, Head: osm.Head{Point: inTown(place.x, place.y)}, Tags: [][2]string{{place.key, place.value}, {"name", place.name}}})
	}
}
