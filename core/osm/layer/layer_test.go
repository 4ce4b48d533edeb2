package layer

import (
	"os"
	"slices"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
)

func open(t *testing.T, path, indexPath string) *Layer {
	t.Helper()
	l, err := Open(t.Context(), path, indexPath)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// expectParents holds the index against a search of the whole world.
func expectParents(t *testing.T, l *Layer, world model.World) {
	t.Helper()
	objects := world.Sorted()
	ids := []int64{objects[0].ID, objects[5000].ID, objects[5001].ID, objects[20_000].ID}
	var want []int64
	for _, o := range objects {
		if o.Kind == osm.Way && slices.ContainsFunc(o.Members, func(m model.Member) bool { return slices.Contains(ids, m.ID) }) {
			want = append(want, o.ID)
		}
	}
	if got, err := NewView(l).Parents(t.Context(), osm.Way, osm.Node, ids); err != nil || len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("got ways %v, %v; want %v", got, err, want)
	}
}

func TestAnIndexIsReusedUnlessDamagedOrStale(t *testing.T) {
	world := model.NewEditor(1, 30_000).World
	path := osmtest.Write(t, world, pbf.Header{})
	indexPath := path + ".index"
	stat := func() os.FileInfo {
		info, err := os.Stat(indexPath)
		if err != nil {
			t.Fatal(err)
		}
		return info
	}
	if l := open(t, path, indexPath); l.Objects != int64(len(world)) {
		t.Errorf("counted %d objects, want %d", l.Objects, len(world))
	}
	first := stat()
	expectParents(t, open(t, path, indexPath), world)
	if !os.SameFile(first, stat()) {
		t.Error("a sound index was rebuilt")
	}
	for _, size := range []int64{first.Size() - 3, 5} {
		if err := os.Truncate(indexPath, size); err != nil {
			t.Fatal(err)
		}
		expectParents(t, open(t, path, indexPath), world)
	}
	other := model.NewEditor(2, 30_000).World
	expectParents(t, open(t, osmtest.Write(t, other, pbf.Header{}), indexPath), other)
}

func TestDamagedEntriesAreNeverBelieved(t *testing.T) {
	world := model.NewEditor(1, 30_000).World
	path := osmtest.Write(t, world, pbf.Header{})
	for name, damage := range map[string]func(entry []byte){
		"zeroed":              func(entry []byte) { clear(entry) },
		"wrong block numbers": func(entry []byte) { entry[0], entry[1], entry[2] = 0xff, 0xff, 0xff },
	} {
		t.Run(name, func(t *testing.T) {
			indexPath := t.TempDir() + "/index"
			runs := open(t, path, indexPath).index.Load().Runs
			data, err := os.ReadFile(indexPath)
			if err != nil {
				t.Fatal(err)
			}
			for entry := range slices.Chunk(data[runs[0].Offset:][:runs[0].Entries*entrySize], entrySize) {
				damage(entry)
			}
			if err := os.WriteFile(indexPath, data, 0o600); err != nil {
				t.Fatal(err)
			}
			expectParents(t, open(t, path, indexPath), world)
		})
	}
}

func TestTheHighestVersionWinsAndThenTheUpperLayer(t *testing.T) {
	node := func(id int64, version, lon int32) model.Object {
		return model.Object{Head: osm.Head{ID: id, Version: version, Point: osm.Point{Lon: lon}, Deleted: lon == 0}}
	}
	var layers []*Layer
	for _, objects := range [][]model.Object{
		{node(1, 5, 10), node(2, 1, 10), node(3, 1, 10), node(4, 3, 10)},
		{node(1, 4, 20), node(2, 1, 20), node(3, 2, 0), node(4, 2, 0), node(5, 1, 20)},
	} {
		world := model.World{}
		for _, o := range objects {
			world[o.Key()] = o
		}
		layers = append(layers, open(t, osmtest.Write(t, world, pbf.Header{Tombstones: true}), ""))
	}
	got, err := NewView(layers...).Lookup(t.Context(), osm.Node, []int64{1, 2, 3, 4, 5, 6})
	if err != nil || !slices.Equal(got.IDs, []int64{1, 2, 4, 5}) || !slices.Equal(got.Points, []osm.Point{{Lon: 10}, {Lon: 20}, {Lon: 10}, {Lon: 20}}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
