package e2e

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/osc"
	"freshet/core/osm/pbf"
)

// bucket is how many consecutive ids are free or taken together.
const bucket = 256

// idSpace knows which ids a world has or names, in its source and its diffs.
type idSpace struct {
	taken   [3]map[int64]bool
	highest [3]int64 // in the source
}

func (w *world) idSpace(tb testing.TB) *idSpace {
	tb.Helper()
	space := &idSpace{taken: [3]map[int64]bool{{}, {}, {}}}
	source, err := pbf.Open(w.source())
	check(tb, err)
	defer source.Close()
	for _, kind := range osm.Kinds {
		check(tb, source.Scan(tb.Context(), kind, pbf.Shape, nil, func(b *osm.Block) func() error {
			keys := buckets(b)
			return func() error { return space.take(keys) }
		}))
		extents := source.Layout()[kind]
		space.highest[kind] = extents[len(extents)-1].Last
	}
	for _, path := range w.diffs(w.Diffs) {
		diff, err := os.Open(path)
		check(tb, err)
		check(tb, osc.Read(diff, 10_000, func(batch osm.Batch) error {
			return space.take(buckets(batch[:]...))
		}))
		check(tb, diff.Close())
	}
	return space
}

func buckets(blocks ...*osm.Block) (keys []model.Key) {
	add := func(kind osm.Kind, id int64) {
		if key := (model.Key{Kind: kind, ID: id / bucket}); len(keys) == 0 || keys[len(keys)-1] != key {
			keys = append(keys, key)
		}
	}
	for _, b := range blocks {
		for _, id := range b.IDs {
			add(b.Kind, id)
		}
		for n, id := range b.Refs {
			add(b.RefKind(n), id)
		}
	}
	return keys
}

func (s *idSpace) take(keys []model.Key) error {
	for _, key := range keys {
		s.taken[key.Kind][key.ID] = true
	}
	return nil
}

// free returns the first of half a bucket of ids that lie anywhere among the
// world's, and are not the world's.
func (s *idSpace) free(random *rand.Rand, kind osm.Kind) model.Key {
	for {
		if n := 1 + random.Int64N(s.highest[kind]/bucket); !s.taken[kind][n] {
			return model.Key{Kind: kind, ID: n*bucket + random.Int64N(bucket/2)}
		}
	}
}

func writeDiff(tb testing.TB, dir string, sequence int64, changes []model.Object) string {
	tb.Helper()
	file, err := os.Create(filepath.Join(dir, strconv.FormatInt(sequence, 10)+".osc.gz"))
	check(tb, err)
	out := osc.NewWriter(file)
	for _, block := range model.Batch(changes...) {
		for i := range block.Len() {
			action := osm.Modify
			if block.Versions[i] == 1 {
				action = osm.Create
			}
			if err := out.Write(action, block, i); err != nil {
				tb.Fatal(err)
			}
		}
	}
	check(tb, out.Close())
	check(tb, file.Close())
	return file.Name()
}

// near returns a point within about 100 m.
func near(random *rand.Rand, p osm.Point) osm.Point {
	return osm.Point{Lon: p.Lon + random.Int32N(20_000) - 10_000, Lat: p.Lat + random.Int32N(20_000) - 10_000}
}

func someTags(random *rand.Rand) [][2]string {
	kinds := [][2]string{{"building", "yes"}, {"highway", "residential"}, {"amenity", "cafe"}, {"landuse", "meadow"}}
	return [][2]string{kinds[random.IntN(len(kinds))], {"name", "Place " + strconv.Itoa(random.IntN(100_000))}}
}
