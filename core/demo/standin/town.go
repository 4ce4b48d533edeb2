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

// Town is a generated grid of streets among woods and water, in which houses and lanes
// are built, changed and removed.
type Town struct {
	World model.World

	random *rand.Rand
	lastID int64
	houses []model.Key
	lanes  []model.Key
	edits  []model.Object
}

// NewTown returns the same town each time.
func NewTown() *Town {
	t := &Town{World: model.World{}, random: rand.New(rand.NewPCG(1, 2))}
	var crossings [townStreets][townStreets]model.Member
	for x := range int32(townStreets) {
		for y := range int32(townStreets) {
			crossings[x][y] = t.addNode(inTown(float64(x), float64(y)))
		}
	}
	for n := range townStreets {
		var row []model.Member
		for x := range crossings {
			row = append(row, crossings[x][n])
		}
		class := [...]string{"residential", "secondary"}[max(0, n%12-10)]
		t.addWay(row, "highway", class, "Street "+strconv.Itoa(n+1))
		t.addWay(crossings[n][:], "highway", class, "Avenue "+strconv.Itoa(n+1))
	}
	t.addLandscape()
	for range 4 * townStreets * townStreets {
		t.build()
	}
	for range townStreets {
		t.layLane()
	}
	return t
}

// Edit makes a few changes and returns them.
func (t *Town) Edit() []model.Object {
	t.edits = nil
	work := []func(){t.build, t.build, t.build, t.rename, t.rename, t.extend, t.extend, t.pullDown, t.pullDown, t.pullDown, t.layLane, t.removeLane}
	for range 1 + t.random.IntN(24) {
		work[t.random.IntN(len(work))]()
	}
	return t.edits
}

// Vandalize deletes all houses in the middle of the town, and returns those changes.
func (t *Town) Vandalize() []model.Object {
	t.edits = nil
	middle := osm.Box{Min: inTown(27, 24), Max: inTown(36, 32)}
	for i := len(t.houses) - 1; i >= 0; i-- {
		if middle.Contains(t.World[t.World[t.houses[i]].Members[0].Key].Point) {
			t.remove(&t.houses, i)
		}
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

// someBlock returns one that is not part of the landscape.
func (t *Town) someBlock() (x, y float64) {
	for {
		if x, y = float64(t.random.IntN(townStreets-1)), float64(t.random.IntN(townStreets-1)); isBuiltUp(x+0.5, y+0.5) {
			return x, y
		}
	}
}

func (t *Town) build() {
	x, y := t.someBlock()
	corner := inTown(x+0.08+0.7*t.random.Float64(), y+[]float64{0.06, 0.25, 0.65, 0.85}[t.random.IntN(4)])
	var walls []model.Member
	for _, side := range [][2]int32{{0, 0}, {2 * houseSide, 0}, {2 * houseSide, houseSide}, {0, houseSide}} {
		walls = append(walls, t.addNode(osm.Point{Lon: corner.Lon + side[0], Lat: corner.Lat + side[1]}))
	}
	t.houses = append(t.houses, t.addWay(append(walls, walls[0]), "building", "house", t.houseName()))
}

func (t *Town) someHouse() model.Object { return t.World[t.houses[t.random.IntN(len(t.houses))]] }

func (t *Town) rename() {
	house := t.someHouse()
	house.Tags = [][2]string{house.Tags[0], {"name", t.houseName()}}
	t.save(house)
}

// extend moves a house's eastern wall, and so edits only nodes.
func (t *Town) extend() {
	for _, corner := range t.someHouse().Members[1:3] {
		node := t.World[corner.Key]
		node.Point.Lon += houseSide
		t.save(node)
	}
}

func (t *Town) pullDown() { t.remove(&t.houses, t.random.IntN(len(t.houses))) }

func (t *Town) layLane() {
	x, y := t.someBlock()
	var bends []model.Member
	for n := range 3 + t.random.IntN(6) {
		bends = append(bends, t.addNode(inTown(min(x+float64(n)/2, townStreets-1), y+0.42+0.16*t.random.Float64())))
	}
	t.lanes = append(t.lanes, t.addWay(bends, "highway", "service", "Lane "+strconv.Itoa(t.random.IntN(1000))))
}

func (t *Town) removeLane() {
	if len(t.lanes) > 0 {
		t.remove(&t.lanes, t.random.IntN(len(t.lanes)))
	}
}

// remove deletes a way of a list with its nodes, and puts the last one in its place.
func (t *Town) remove(ways *[]model.Key, i int) {
	way, last := t.World[(*ways)[i]], len(*ways)-1
	(*ways)[i], *ways = (*ways)[last], (*ways)[:last]
	for _, part := range append([]model.Member{{Key: way.Key()}}, way.Members...) {
		if old, exists := t.World[part.Key]; exists { // a ring names its first node twice
			t.save(model.Object{Kind: part.Kind, Head: osm.Head{ID: part.ID, Version: old.Version, Deleted: true}})
		}
	}
}
