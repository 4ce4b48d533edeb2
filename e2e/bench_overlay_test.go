package e2e

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/replication"
)

// Three days of the planet's edits, in diffs of a usual size.
const foreignDiffs, foreignPerDiff = 4000, 3000

// BenchmarkOverlay updates the country above 12 million changes to the rest of
// the planet, and above none.
func BenchmarkOverlay(b *testing.B) {
	w := benchWorld(b)
	want := osmiumCut(b, osmiumApply(b, w.source(), w.diffs(w.Diffs)...), w.country(), completeWays)
	var empty time.Duration
	b.Run("empty", func(b *testing.B) { empty = benchmarkOverlay(b, w, 0, want) })
	b.Run("12-million", func(b *testing.B) {
		if full := benchmarkOverlay(b, w, foreignDiffs, want); empty > 0 {
			reportRatio(b, "update/empty", full, empty)
		}
	})
}

func benchmarkOverlay(b *testing.B, w *world, foreign int, want string) (update time.Duration) {
	up, start := w.host(b), w.sequence(foreign)
	publishForeign(b, w, up.planet, foreign)
	w.publish(up.planet, start)
	s := serve(b, up)
	tasks, first := s.firstCuts(w.country())
	first.report(b, "first-cut")
	s.awaitPrepared()
	if foreign > 0 {
		cost{s.update(up.planet, start, tasks), s.peakMB()}.report(b, "catch-up")
	}
	times := s.changingUpdates(up.planet, start, w.Diffs-1, tasks)
	cost{median(times), s.peakMB()}.report(b, "update")
	reportTime(b, "update-slowest", slices.Max(times))

	s.stop()
	began := time.Now()
	s.start()
	reportTime(b, "restart-to-healthz", time.Since(began))
	s.update(up.planet, start+int64(w.Diffs), tasks)
	cost{time.Since(began), s.peakMB()}.report(b, "restart-to-update")
	s.mustServe(tasks[0], want)
	return median(times)
}

// publishForeign fills the feed after the source with edits far from the world.
func publishForeign(b *testing.B, w *world, planet *feed, diffs int) {
	dir, f := b.TempDir(), foreigner{random: rand.New(rand.NewPCG(1, 2)), ids: w.idSpace(b), time: w.times[0].Unix()}
	for n := 1; n <= diffs; n++ {
		f.changes, f.version = f.changes[:0], int32(n)
		for len(f.changes) < foreignPerDiff {
			f.upload()
		}
		planet.add(replication.State{Sequence: w.sequence(n), Time: w.times[0]}, writeDiff(b, dir, w.sequence(n), f.changes))
	}
}

// foreigner edits the southern hemisphere, with ids among the world's.
type foreigner struct {
	random  *rand.Rand
	ids     *idSpace
	time    int64
	version int32
	changes []model.Object
}

// upload has the mix of a real day: 68% nodes, 12% ways, 0.4% relations and
// 19% deletes.
func (f *foreigner) upload() {
	place := osm.Point{Lon: f.random.Int32N(200*osm.Degree) - 100*osm.Degree, Lat: -f.random.Int32N(50*osm.Degree) - osm.Degree}
	var nodes []model.Member
	for key := f.ids.free(f.random, osm.Node); len(nodes) < 11; key.ID++ {
		node := f.add(key)
		if node.Point = near(f.random, place); f.random.IntN(10) == 0 {
			node.Tags = someTags(f.random)
		}
		nodes = append(nodes, model.Member{Key: key})
	}
	for part := range slices.Chunk(nodes, 6) {
		way := f.add(f.ids.free(f.random, osm.Way))
		way.Tags, way.Members = someTags(f.random), slices.Concat(part, f.members(osm.Node, 4))
	}
	if f.random.IntN(16) == 0 {
		relation := f.add(f.ids.free(f.random, osm.Relation))
		relation.Tags, relation.Members = append(someTags(f.random), [2]string{"type", "route"}), f.members(osm.Way, 60)
	}
	for _, kind := range []osm.Kind{osm.Node, osm.Node, osm.Kind(f.random.IntN(4) / 3)} {
		f.add(f.ids.free(f.random, kind)).Deleted = true
	}
}

func (f *foreigner) add(key model.Key) *model.Object {
	f.changes = append(f.changes, model.Object{Kind: key.Kind, Head: osm.Head{ID: key.ID, Version: f.version, Time: f.time}})
	return &f.changes[len(f.changes)-1]
}

// members names objects that no diff holds.
func (f *foreigner) members(kind osm.Kind, count int) (members []model.Member) {
	for range count {
		members = append(members, model.Member{Key: f.ids.free(f.random, kind)})
	}
	return members
}
