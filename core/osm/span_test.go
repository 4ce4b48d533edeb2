package osm_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/model"
)

func TestBetweenAndFind(t *testing.T) {
	b := &osm.Block{IDs: []int64{1, 3, 5, 7, 9}}
	span := osm.Span{Block: b, From: 1, To: 4}
	for first := range int64(11) {
		for last := first; last < 11; last++ {
			want := slices.DeleteFunc([]int64{3, 5, 7}, func(id int64) bool { return id < first || id > last })
			var found []int64
			span.Between(first, last).Find([]int64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, func(i int) { found = append(found, b.IDs[i]) })
			if got := span.Between(first, last).IDs(); !slices.Equal(got, want) || !slices.Equal(found, want) {
				t.Errorf("%d to %d: Between gives %v and Find %v, want %v", first, last, got, found, want)
			}
		}
	}
}

func TestSpansJoinNeighbours(t *testing.T) {
	a, b := new(osm.Block), new(osm.Block)
	var spans osm.Spans
	spans.Add(a, 0, 2)
	spans.Add(b, 2, 2)
	spans.Add(a, 2, 3)
	spans.Add(b, 3, 4)
	spans.Add(b, 5, 6)
	if want := (osm.Spans{{Block: a, To: 3}, {Block: b, From: 3, To: 4}, {Block: b, From: 5, To: 6}}); !slices.Equal(spans, want) {
		t.Errorf("got %v, want %v", spans, want)
	}
}

func TestGatherCopiesOnlyWhatIsSpanned(t *testing.T) {
	for seed := range uint64(60) {
		random, editor, kind := rand.New(rand.NewPCG(seed, 0)), model.NewEditor(seed, 20), osm.Kind(seed%3)
		sources := []*osm.Block{model.Batch(editor.Edit(40)...)[kind], model.Batch(editor.Edit(40)...)[kind]}
		var spans osm.Spans
		var want []model.Object
		for range random.IntN(6) {
			b := sources[random.IntN(2)]
			to := random.IntN(b.Len() + 1)
			from := random.IntN(to + 1)
			spans, want = append(spans, osm.Span{Block: b, From: from, To: to}), append(want, objectsOf(b)[from:to]...)
		}
		got := spans.Gather(kind)
		if !reflect.DeepEqual(objectsOf(got), want) || got.Strings.Len() > 2*len(got.Tags)+len(got.Roles) {
			t.Fatalf("seed %d: with %d strings\n got %+v\nwant %+v", seed, got.Strings.Len(), objectsOf(got), want)
		}
	}
}

func TestMergeKeepsTheHighestVersionAndOfThoseTheLast(t *testing.T) {
	for seed := range uint64(50) {
		random, want := rand.New(rand.NewPCG(seed, 0)), model.World{}
		edits := model.NewEditor(seed, 10).Edit(random.IntN(100))
		for i := range edits {
			edits[i].Version = random.Int32N(3)
			if key := edits[i].Key(); edits[i].Version >= want[key].Version {
				want[key] = edits[i]
			}
		}
		var batches []osm.Batch
		for part := range slices.Chunk(edits, 1+random.IntN(40)) {
			batches = append(batches, model.Batch(part...))
		}
		if got := osm.Merge(batches...); got.Len() != len(want) || !reflect.DeepEqual(objectsOf(got[:]...), want.Sorted()) {
			t.Fatalf("seed %d:\n got %+v\nwant %+v", seed, objectsOf(got[:]...), want.Sorted())
		}
	}
}
