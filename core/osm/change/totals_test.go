package change_test

import (
	"context"
	"maps"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/change"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
)

// node lies so many thousandths of a degree, of 111.3 m each, east and north of 0°, 0°.
func node(id int64, east, north int32) model.Object {
	return model.Object{Kind: osm.Node, Head: osm.Head{ID: id, Version: 1, Point: osm.Point{Lon: east * 10_000, Lat: north * 10_000}}}
}

func way(id int64, key string, nodes ...int64) model.Object {
	o := model.Object{Kind: osm.Way, Head: osm.Head{ID: id, Version: 1}, Tags: [][2]string{{key, "yes"}}}
	for _, id := range nodes {
		o.Members = append(o.Members, model.Member{Key: model.Key{Kind: osm.Node, ID: id}})
	}
	return o
}

func gone(o model.Object) model.Object {
	return model.Object{Kind: o.Kind, Head: osm.Head{ID: o.ID, Deleted: true}}
}

// compare lists what edits do to a world, as if all of them were made on the planet.
func compare(t *testing.T, before model.World, edits []model.Object) *change.List {
	after, step := maps.Clone(before), change.Step{}
	after.Apply(edits...)
	step.Before = model.Batch(after.Changes(before)...)
	for _, o := range edits {
		step.Created.Add(o.Kind, o.ID)
	}
	step.Created = step.Created.Union()
	step.Deleted = step.Created

	file, err := pbf.Open(osmtest.Write(t, after, pbf.Header{}))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := file.Survey(t.Context()); err != nil {
		t.Fatal(err)
	}
	checksums := [3][]uint32{{0}, {0}, {0}}
	for key := range after {
		if key.Kind != osm.Node {
			step.Parents.Add(key.Kind, key.ID)
		}
	}
	list, err := change.NewState(change.File{File: file, Checksums: checksums}, new(change.Excerpts), context.Cause).Compare(t.Context(), step)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestTotalsCountWhatWasMappedAndNotHowItWasDivided(t *testing.T) {
	world, road := model.World{}, way(1, "highway", 1, 2, 3)
	world.Apply(node(1, 0, 0), node(2, 1, 0), node(3, 3, 0), node(4, 3, 1), road, way(2, "building", 2, 3, 4, 2))
	for name, c := range map[string]struct {
		edits            []model.Object
		roads, buildings change.Total
	}{
		"a new road":        {[]model.Object{way(3, "highway", 3, 4)}, change.Total{Added: 1, MetresAdded: 111}, change.Total{}},
		"a deleted road":    {[]model.Object{gone(road)}, change.Total{Removed: 1, MetresRemoved: 334}, change.Total{}},
		"a split":           {[]model.Object{way(1, "highway", 1, 2), way(3, "highway", 3, 2)}, change.Total{Added: 1, Changed: 1}, change.Total{}},
		"a node on its way": {[]model.Object{node(5, 2, 0), way(1, "highway", 1, 2, 5, 3)}, change.Total{Changed: 1}, change.Total{}},
		"a moved end":       {[]model.Object{node(3, 5, 0)}, change.Total{Changed: 1, MetresAdded: 223}, change.Total{Changed: 1}},
		"other tags":        {[]model.Object{way(2, "highway", 2, 3, 4, 2)}, change.Total{Added: 1, MetresAdded: 583}, change.Total{Removed: 1}},
	} {
		if totals := compare(t, world, c.edits).Totals; totals["roads"] != c.roads || totals["buildings"] != c.buildings {
			t.Errorf("%s gives %+v", name, totals)
		}
	}
}
