package extract_test

import (
	"testing"

	"freshet/core/extract"
	"freshet/core/osm/cut"
	"freshet/core/osm/model"
)

func TestFilteredExtractsAndTheirFeedsEqualTheModel(t *testing.T) {
	r := largeRig(t, 400)
	r.planet.AddRegion("land", land)
	r.start()
	ids := []int64{
		r.create(extract.Request{Coverage: coverage(town), Filter: &[]string{"w/name=*1*", "n/name=*2*"}}),
		r.create(extract.Request{Coverage: coverage("1,1,7,7"), Filter: &[]string{"r/type=boundary"}, Strategy: new(cut.CompleteBoundaries)}),
	}
	r.update(ids...)
	first := []model.World{r.read(ids[0]), r.read(ids[1])}
	for n := range 12 {
		switch n {
		case 3:
			r.start()
		case 6:
			r.change(ids[0], extract.Request{Filter: &[]string{"name"}})
		case 9:
			r.change(ids[1], extract.Request{Filter: &[]string{}})
		}
		r.edit(30)
		r.update(ids...)
	}
	for i, id := range ids {
		if difference := r.replay(id, first[i], 1).Difference(r.read(id)); difference != "" {
			t.Errorf("the feed of extract %d: %s", id, difference)
		}
	}
}

func TestAFilteredExtractGetsNoVersionForOtherEdits(t *testing.T) {
	r := largeRig(t, 150)
	r.planet.AddRegion("land", land)
	r.start()
	whole, filtered := r.add(town), r.create(extract.Request{Coverage: coverage(town), Filter: &[]string{"w/name"}})
	before := r.current(filtered).Current
	for version := range int32(2) {
		r.commit(node(2, 1+version, 3, 3))
		r.update(whole, filtered)
		r.start()
	}
	if after := r.get(filtered).Current; after != before || r.get(whole).Current.Number != 3 {
		t.Errorf("the versions are %d with the filter and %d without", after.Number, r.get(whole).Current.Number)
	}
}

func TestAVersionsGISFilesKeepTheirFilter(t *testing.T) {
	r := largeRig(t, 150)
	r.planet.AddRegion("land", land)
	r.start()
	id := r.create(extract.Request{Coverage: coverage(town), Filter: &[]string{"w/name"}})
	first := r.current(id).Current
	tagOf := func(number int64) string {
		return must(r.GIS.Resolve(r.Context(), r.get(id), extract.GISRequest{Number: number})).Tag()
	}
	before := tagOf(first.Number)
	r.change(id, extract.Request{Filter: &[]string{"w/name", "n/unused"}})
	second := r.await(id, "the new cut", func(e extract.Extract) bool { return !e.Superseded }).Current
	if second.Number != first.Number+1 || second.Total() != first.Total() || tagOf(first.Number) != before {
		t.Errorf("version %d has %d objects of %d, and the file %s is now %s", second.Number, second.Total(), first.Total(), before, tagOf(first.Number))
	}
}
