package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/replication"
)

const wearCrashes, wearMoments = 20, 5

// BenchmarkWear updates a file over and over, and kills the server now and then. It
// compares the file with a fresh cut, and some past moments with osmium's.
func BenchmarkWear(b *testing.B) {
	w := benchWorld(b)
	b.Run("town", func(b *testing.B) {
		town := w.towns(1)[0]
		benchmarkWear(b, w, town, 10_000, 6, shape{wavy(town.bounds(), 1.4, 0)})
	})
	b.Run("country", func(b *testing.B) {
		// The edits are in a strip from the country's middle to beyond its edge.
		all := w.country().bounds()
		lon, lat := (all[0]+all[2])/2, (all[1]+all[3])/2
		benchmarkWear(b, w, w.country(), 1000, 30, shape{wavy(box{lon, lat - 0.2, all[2] + 0.5, lat + 0.2}, 1, 0)})
	})
}

func benchmarkWear(b *testing.B, w *world, area shape, updates, edits int, edited shape) {
	up, dir, m := w.host(b), b.TempDir(), newMapper(b, w, edited)
	at := func(n int) time.Time { return w.times[0].Add(time.Duration(n) * time.Minute) }
	var diffs []string
	for n := 1; n <= updates; n++ {
		diffs = append(diffs, writeDiff(b, dir, w.sequence(n), m.edit(edits, at(n))))
		up.planet.add(replication.State{Sequence: w.sequence(n), Time: at(n)}, diffs[n-1])
	}
	c := &crasher{server: serve(b, up), random: rand.New(rand.NewPCG(5, 6))}
	tasks, _ := c.firstCuts(area)
	c.awaitPrepared()
	var times []time.Duration
	for n := 1; n <= updates; n++ {
		if n%(updates/wearCrashes) == 1 {
			c.crashInUpdate(up.planet, w.sequence(n), tasks)
		} else {
			times = append(times, c.update(up.planet, w.sequence(n), tasks))
		}
	}
	cost{median(times), c.peakMB()}.report(b, "update")
	b.ReportMetric(float64(tasks[0].Version), "versions")
	reportSize(b, "worn", tasks[0].Size)
	reportRatio(b, "packs/file", c.diskSize("extracts/*/*.pack"), tasks[0].Size)
	reportSize(b, "history", c.diskSize("extracts/*/*.record"))

	source, done := w.source(), 0
	for moment := range wearMoments + 1 { // the last is the present
		n := max(1, moment*updates/wearMoments)
		source, done = osmiumApply(b, source, diffs[done:n]...), n
		began := time.Now()
		past := download(b, tasks[0].URL+"?at="+at(n).Format(time.RFC3339))
		if moment == 0 {
			reportTime(b, "oldest-moment", time.Since(began))
		}
		mustMatch(b, fmt.Sprint("the data of ", at(n)), past, osmiumCut(b, source, area, completeWays))
	}
	fresh := freshetCut(b, source, area.file(b), "--strategy", completeWays)
	c.mustServe(tasks[0], fresh)
	reportRatio(b, "size/fresh", tasks[0].Size, fileSize(b, fresh))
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
