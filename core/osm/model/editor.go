package model

import (
	"math/rand/v2"
	"strconv"

	"freshet/core/osm"
)

// Side is the length in degrees of the square, north-east of 0°, 0°, in which
// an Editor places nodes.
const Side = 10

// Editor makes a world and edits it at random. The edits are wilder than real
// ones: ways and relations may name deleted objects, and relations each other.
type Editor struct {
	World World
	Time  int64 // given to edited objects

	random   *rand.Rand
	types    []string
	counts   [3]int // of ids in use
	versions map[Key]int32
}

// NewEditor starts from a world of about so many nodes.
func NewEditor(seed uint64, nodes int) *Editor {
	return NewEditorOfTypes(seed, nodes, "multipolygon", "multipolygon", "boundary")
}

// NewEditorOfTypes is NewEditor with the types that relations take in turn.
func NewEditorOfTypes(seed uint64, nodes int, types ...string) *Editor {
	e := &Editor{
		types: types,
		World: World{}, Time: 1_700_000_000, random: rand.New(rand.NewPCG(seed, 0)),
		counts: [3]int{nodes, nodes/3 + 1, nodes/4 + 1}, versions: map[Key]int32{},
	}
	for _, kind := range osm.Kinds {
		for n := range e.counts[kind] {
			e.edit(key(kind, n))
		}
	}
	return e
}

// Edit makes n edits and returns them in order. An object may occur twice.
func (e *Editor) Edit(n int) []Object {
	edits := make([]Object, n)
	for i := range edits {
		edits[i] = e.edit(e.pick(e.kind()))
	}
	return edits
}

// key spreads ids unevenly, and past 32 bits.
func key(kind osm.Kind, n int) Key { return Key{kind, int64(1 + n*7 + n/20*3_000_000_000)} }

func (e *Editor) kind() osm.Kind { return osm.Kind(e.random.IntN(len(osm.Kinds))) }

func (e *Editor) pick(kind osm.Kind) Key { return key(kind, e.random.IntN(e.counts[kind])) }

func (e *Editor) edit(key Key) Object {
	e.versions[key]++
	o := Object{Kind: key.Kind, Head: osm.Head{ID: key.ID, Version: e.versions[key], Time: e.Time}}
	old, exists := e.World[key]
	switch choice := e.random.IntN(6); {
	case choice == 0:
		o.Deleted = true
	case choice == 1 && exists:
		o.Point, o.Members, o.Tags = old.Point, old.Members, e.tags(key)
	default:
		o.Tags = e.tags(key)
		e.shape(&o)
	}
	e.World.Apply(o)
	return o
}

func (e *Editor) tags(key Key) (tags [][2]string) {
	if key.Kind == osm.Relation && e.random.IntN(2) == 0 {
		tags = append(tags, [2]string{"type", e.types[key.ID%int64(len(e.types))]})
	}
	if e.random.IntN(2) == 0 {
		tags = append(tags, [2]string{"name", "<Café & \"bar\">\n" + strconv.Itoa(e.random.IntN(50))})
	}
	return tags
}

func (e *Editor) shape(o *Object) {
	switch o.Kind {
	case osm.Node:
		o.Point = osm.Point{Lon: e.random.Int32N(Side * osm.Degree), Lat: e.random.Int32N(Side * osm.Degree)}
	case osm.Way:
		for range 1 + e.random.IntN(4) {
			o.Members = append(o.Members, Member{Key: e.pick(osm.Node)})
		}
	case osm.Relation:
		for range e.random.IntN(4) {
			o.Members = append(o.Members, Member{e.pick(e.kind()), []string{"", "outer"}[e.random.IntN(2)]})
		}
	}
}
