package gap_test

import (
	"maps"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/area"
	"freshet/core/osm/cut"
	"freshet/core/osm/gap"
	"freshet/core/osm/layer"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, world model.World) *layer.Layer {
	l := must(layer.Open(t.Context(), osmtest.Write(t, world, pbf.Header{Tombstones: true}), ""))
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func strip(west, east int32) osm.Box {
	return osm.Box{Min: osm.Point{Lon: west * osm.Degree}, Max: osm.Point{Lon: east * osm.Degree, Lat: model.Side * osm.Degree}}
}

// gapsOf cuts the first region from all of them and the edits, and returns that cut's gaps.
func gapsOf(t *testing.T, before, edits model.World, strategy cut.Strategy, regions ...osm.Box) (model.World, gap.Gaps) {
	var data gap.Data
	var layers []*layer.Layer
	known := model.World{}
	for _, region := range regions {
		extract := before.Cut(region.Contains, false)
		maps.Copy(known, extract)
		layers = append(layers, open(t, extract))
		data.Sources = append(data.Sources, gap.Source{Layers: layers[len(layers)-1:], Contains: region.Contains})
	}
	known.Apply(edits.Sorted()...)
	changes := open(t, edits)
	data.View = layer.NewView(append(layers, changes)...)

	selection := cut.NewSelection(area.FromBox(regions[0]), strategy)
	if err := selection.Restore(t.Context(), open(t, known).File); err != nil {
		t.Fatal(err)
	}
	suspects := must(cut.Edited(t.Context(), layer.Stack{changes.File}, selection))
	return known.Cut(regions[0].Contains, strategy == cut.Smart), must(data.Find(t.Context(), selection, suspects[0]))
}

func TestACutWithoutGapsEqualsThePlanetsAndNeighboursCloseThem(t *testing.T) {
	var exact, lacking, mended int
	for seed := range uint64(300) {
		editor, strategy := model.NewEditor(seed, 10), []cut.Strategy{cut.CompleteWays, cut.Smart}[seed%2]
		before, edits := maps.Clone(editor.World), model.World{}
		for _, o := range editor.Edit(4) {
			edits[o.Key()] = o
		}
		want := editor.World.Cut(strip(0, 5).Contains, strategy == cut.Smart)

		got, gaps := gapsOf(t, before, edits, strategy, strip(0, 5))
		united, left := gapsOf(t, before, edits, strategy, strip(0, 5), strip(5, 10))
		if gaps.None() && got.Difference(want) != "" || left.None() && united.Difference(want) != "" {
			t.Fatalf("seed %d: no gap was found, but %s%s", seed, got.Difference(want), united.Difference(want))
		}
		if gaps.None() {
			exact++
		} else if got.Difference(want) != "" {
			lacking++
			if left.None() {
				mended++
			}
		}
	}
	if exact < 20 || lacking < 20 || mended < 10 {
		t.Errorf("%d cuts were exact, %d lacked something and %d were mended, which tests too little", exact, lacking, mended)
	}
}

func TestGapsInWords(t *testing.T) {
	g := gap.Gaps{Missing: osm.IDs{{7, 8}, {3}}, Arrivals: osm.IDs{{9}}}
	const want = "the file lacks 2 nodes and 1 way (such as node 7) that its ways or relations use; " +
		"the file may lack unedited ways and relations of node 9 that came into the area from outside its sources"
	if got := g.String(); got != want {
		t.Errorf("got %q", got)
	}
}
