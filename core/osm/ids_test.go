package osm_test

import (
	"math/rand/v2"
	"testing"

	"freshet/core/osm"
)

func TestRangesHoldWhatWasAdded(t *testing.T) {
	random, added := rand.New(rand.NewPCG(1, 2)), map[int64]bool{}
	var parts [2]osm.IDRanges
	for n := range 60 {
		first := random.Int64N(400)
		for id := range random.Int64N(6) {
			parts[n%2].Add(osm.Way, first+id)
			added[first+id] = true
		}
	}
	union := parts[0].Union(parts[1])
	for id := range int64(410) {
		if union.Has(osm.Way, id) != added[id] || union.Has(osm.Node, id) {
			t.Errorf("wrong about id %d", id)
		}
	}
}
