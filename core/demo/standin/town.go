package standin

import (
	"math/rand/v2"
	"strconv"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/model"
)

const (
	townStreets = 60               // each way
	townBlock   = osm.Degree / 500 // between two
	houseSide   = townBlock / 12
)

// TownBox holds a Town.
var TownBox = osm.Box{
	Min: osm.Point{Lon: 14_8400000, Lat: 55_0600000},
	Max: osm.Point{Lon: 14_8400000 + townStreets*townBlock, Lat: 55_0600000 + townStreets*townBlock},
}

// Town is a generated grid of streets, in which houses are built, renamed and
// pulled down.
type Town struct {
	World model.World

	random *rand.Rand
	lastID int64
	houses []model.Key
	edits  []model.Object
}

// NewTown returns the same town each time.
func NewTown() *Town {
	t := &Town{World: model.World{}, random: rand.New(rand.NewPCG(1, 2))}
	var crossings [townStreets][townStreets]model.Member
	for x := range int32(townStreets) {
		for y := range int32(townStreets) {
			crossings[x][y] = t.addNode(osm.Point{Lon: TownBox.Min.Lon + x*townBlock, Lat: TownBox.Min.Lat + y*townBlock})
		}
	}
	for n := range townStreets {
		var row []model.Member
		for x := range crossings {
			row = append(row, crossings[x][n])
		}
		t.addWay(row, "highway", "residential", "Street "+strconv.Itoa(n+1))
		t.addWay(crossings[n][:], "highway", "residential", "Avenue "+strconv.Itoa(n+1))
	}
	for range 4 * townStreets * townStreets {
		t.build()
	}
	return t
}

// Edit makes a few changes and returns them.
func (t *Town) Edit() []model.Object {
	t.edits = nil
	for range 1 + t.random.IntN(24) {
		[]func(){t.build, t.rename, t.rename, t.pullDown}[t.random.IntN(4)]()
	}
	return t.edits
}

func (t *Town) save(o model.Object) model.Key {
	if o.Version == 0 {
		t.lastID++
		o.ID = t.lastID
	}
	o.Version, o.Time = o.Version+1, time.Now().Unix()
	t.World.Apply(o)
	t.edits = append(t.edits, o)
	return o.Key()
}

func (t *Town) addNode(at osm.Point) model.Member {
	return model.Member{Key: t.save(model.Object{Kind: osm.Node, Head: osm.Head{Point: at}})}
}

func (t *Town) addWay(nodes []model.Member, key, value, name string) model.Key {
	return t.save(model.Object{Kind: osm.Way, Members: nodes, Tags: [][2]string{{key, value}, {"name", name}}})
}

func (t *Town) houseName() string { return "House " + strconv.Itoa(t.random.IntN(100_000)) }

func (t *Town) build() {
	inBlock := func() int32 {
		return t.random.Int32N(townStreets-1)*townBlock + houseSide + t.random.Int32N(townBlock-3*houseSide)
	}
	west, south := TownBox.Min.Lon+inBlock(), TownBox.Min.Lat+inBlock()
	var walls []model.Member
	for _, corner := range [][2]int32{{0, 0}, {houseSide, 0}, {houseSide, houseSide}, {0, houseSide}} {
		walls = append(walls, t.addNode(osm.Point{Lon: west + corner[0], Lat: south + corner[1]}))
	}
	t.houses = append(t.houses, t.addWay(append(walls, walls[0]), "building", "house", t.houseName()))
}

func (t *Town) rename() {
	house := t.World[t.houses[t.random.IntN(len(t.houses))]]
	house.Tags = [][2]string{house.Tags[0], {"name", t.houseName()}}
	t.save(house)
}

func (t *Town) pullDown() {
	i, last := t.random.IntN(len(t.houses)), len(t.houses)-1
	house := t.houses[i]
	t.houses[i], t.houses = t.houses[last], t.houses[:last]
	for _, part := range append([]model.Member{{Key: house}}, t.World[house].Members[1:]...) {
		t.save(model.Object{Kind: part.Kind, Head: osm.Head{ID: part.ID, Version: t.World[part.Key].Version, Deleted: true}})
	}
}
