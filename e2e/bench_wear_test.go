package e2e

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/replication"
)

const wearUpdates, wearEdits = 1000, 30

// BenchmarkWear compares a town's file after 1,000 updates with a fresh cut.
func BenchmarkWear(b *testing.B) {
	w := benchWorld(b)
	up, town, dir := w.host(b), w.towns(1)[0], b.TempDir()
	m := newMapper(b, w, shape{wavy(town.bounds(), 1.4, 0)})
	var diffs []string
	for n := 1; n <= wearUpdates; n++ {
		state := replication.State{Sequence: w.sequence(n), Time: w.times[0].Add(time.Duration(n) * time.Minute)}
		diffs = append(diffs, writeDiff(b, dir, state.Sequence, m.edit(wearEdits, state.Time)))
		up.planet.add(state, diffs[n-1])
	}
	s := serve(b, up)
	tasks, _ := s.firstCuts(town)
	times := s.changingUpdates(up.planet, w.FirstSequence, wearUpdates, tasks)
	cost{median(times), s.peakMB()}.report(b, "update")

	updated := osmiumApply(b, w.source(), diffs...)
	byOsmium := osmiumCut(b, updated, town, completeWays)
	s.mustServe(tasks[0], byOsmium)
	b.ReportMetric(float64(len(times)), "versions")
	reportSize(b, "worn", tasks[0].Size)
	reportRatio(b, "size/fresh", tasks[0].Size, fileSize(b, freshetCut(b, updated, town.file(b))))
	reportRatio(b, "size/osmium", tasks[0].Size, fileSize(b, byOsmium))
}

// mapper edits at random all over an area, which is wider than the town, so
// that objects enter and leave.
type mapper struct {
	random  *rand.Rand
	ids     *idSpace
	newest  [3]int64
	objects [3][]model.Object // the living
}

func newMapper(b *testing.B, w *world, area shape) *mapper {
	m := &mapper{random: rand.New(rand.NewPCG(3, 4)), ids: w.idSpace(b)}
	world, _ := osmtest.Read(b, freshetCut(b, w.source(), area.file(b)))
	for _, o := range world.Sorted() {
		m.objects[o.Kind] = append(m.objects[o.Kind], o)
	}
	for kind, highest := range m.ids.highest {
		m.newest[kind] = 2 * highest
	}
	return m
}

func (m *mapper) edit(count int, at time.Time) (changes []model.Object) {
	kinds := slices.Concat(slices.Repeat([]osm.Kind{osm.Node}, 22), slices.Repeat([]osm.Kind{osm.Way}, 7), []osm.Kind{osm.Relation})
	for range count {
		kind := kinds[m.random.IntN(len(kinds))]
		living := m.objects[kind]
		o := &living[m.random.IntN(len(living))]
		switch m.random.IntN(5) {
		case 0:
			o.Deleted = true
		case 1:
			o.Tags = someTags(m.random)
		case 2:
			m.reshape(o)
		default:
			living = append(living, model.Object{Kind: kind, Head: osm.Head{ID: m.newID(kind)}, Tags: someTags(m.random)})
			o = &living[len(living)-1]
			m.reshape(o)
		}
		o.Version, o.Time = o.Version+1, at.Unix()
		if changes = append(changes, *o); o.Deleted {
			*o, living = living[len(living)-1], living[:len(living)-1]
		}
		m.objects[kind] = living
	}
	return changes
}

// newID is as often past the file's end, where new objects go, as amid its blocks.
func (m *mapper) newID(kind osm.Kind) int64 {
	if m.random.IntN(2) == 0 {
		m.newest[kind]++
		return m.newest[kind]
	}
	id := m.ids.free(m.random, kind).ID
	m.ids.taken[kind][id/bucket] = true
	return id
}

// reshape moves a node to anywhere, and swaps some members for others from anywhere.
func (m *mapper) reshape(o *model.Object) {
	if o.Kind == osm.Node {
		o.Point = near(m.random, m.pick(osm.Node).Point)
		return
	}
	o.Members = slices.Clone(o.Members[min(2, len(o.Members)):])
	for range 2 {
		kind := osm.Node
		if o.Kind == osm.Relation {
			kind = osm.Kinds[m.random.IntN(len(osm.Kinds))]
		}
		o.Members = append(o.Members, model.Member{Key: m.pick(kind).Key()})
	}
}

func (m *mapper) pick(kind osm.Kind) model.Object {
	return m.objects[kind][m.random.IntN(len(m.objects[kind]))]
}
