package tile

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/feature"
	"freshet/core/osm/model"
)

func TestAnIndexFindsWhatALookAtEveryRecordWould(t *testing.T) {
	file, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	w := &indexWriter{index: &Index{file: file, last: map[cell]chunk{}}, cells: map[cell][]byte{}}
	defer w.index.Close()
	random, classes := rand.New(rand.NewPCG(1, 2)), []string{"motorway", "primary", "residential", "path"}
	near := func(p osm.Point, reach int32) osm.Point {
		return osm.Point{Lon: p.Lon + random.Int32N(2*reach) - reach, Lat: p.Lat + random.Int32N(2*reach) - reach}
	}
	var all []record
	for id := range int64(2000) {
		start := near(osm.Point{}, osm.Degree/4)
		road := model.Object{Kind: osm.Way, Head: osm.Head{ID: id}, Tags: [][2]string{{"highway", classes[id%4]}}}
		line := feature.Geometry{Type: feature.LineString, Points: []osm.Point{start, near(start, 1<<(8+random.IntN(17)))}}
		all = append(all, new(recorder).appendRecord(nil, &feature.Feature{Block: model.Batch(road)[osm.Way], Geometry: line}))
		if err := w.add(all[id]); err != nil || id%500 == 499 && w.flush() != nil {
			t.Fatal("the index could not be written")
		}
	}
	shown := 0
	for range 300 {
		id := At(random.IntN(18), near(osm.Point{}, osm.Degree/4))
		want := slices.DeleteFunc(slices.Clone(all), func(r record) bool { return r.zoom() > id.Z || !r.bounds().meets(id.reach()) })
		got, err := w.index.recordsOf(id, nil)
		slices.SortFunc(got, largerFirst)
		slices.SortFunc(want, largerFirst)
		if shown += len(want); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("tile %v has %d records, want %d (%v)", id, len(got), len(want), err)
		}
	}
	if shown < 5000 {
		t.Errorf("the tiles show only %d records, and so test little", shown)
	}
}
