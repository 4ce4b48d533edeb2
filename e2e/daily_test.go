package e2e

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"freshet/core/osm/replication"
	"freshet/core/testenv"
)

// The planet feed's diffs are empty here, so that changes can come from the
// daily diffs alone.
func TestSourceMovesForwardByDailyDiffs(t *testing.T) {
	t.Parallel()
	for region, folder := range map[string]string{"monaco": "monaco-2021", "liechtenstein": "liechtenstein-2019"} {
		t.Run(region, func(t *testing.T) {
			t.Parallel()
			source := testenv.SharedFiles(t, "data/osm/geofabrik/"+folder, "*.osm.pbf")[0]
			up := hostRealIndex(t)
			up.addSource(t, "/europe/"+region+"-latest.osm.pbf", source)
			d := hostDailies(t, up, region, source)
			s := serve(t, up, "FRESHET_OSM_SOURCE_CHECK=1s")
			tasks := []task{s.add("whole", region, completeWays)}
			s.settle(tasks)
			outline := tempFile(t, "region.poly", get(t, strings.TrimSuffix(tasks[0].URL, ".osm.pbf")+".poly"))
			s.mustServe(tasks[0], osmiumWrite(t, "extract", source, "-p", outline))

			day := 0
			for _, until := range []int{1, len(d.states) - 1} { // one day, then all the rest at once
				for ; day < until; day++ {
					source = osmiumApply(t, source, d.file(d.states[day+1].Sequence, ".osc.gz"))
				}
				d.release(s, d.states[day])
				s.update(up.planet, d.states[day].Planet, tasks)
				s.mustServe(tasks[0], osmiumWrite(t, "extract", source, "-p", outline))
			}
			if tasks[0].Version != 3 || !tasks[0].DataTimestamp.Equal(d.states[day].Time) {
				t.Errorf("the task is at version %d of %v, want 3 of %v", tasks[0].Version, tasks[0].DataTimestamp, d.states[day].Time)
			}
			checkFetchedOnce(t, up, ".osm.pbf", 1)
		})
	}
}

// dailies is a region's real feed, and a planet feed made to suit it.
type dailies struct {
	dir            string
	region, planet *feed
	states         []replication.State // the source's, then those of the diffs after it
}

func (d *dailies) file(sequence int64, suffix string) string {
	return filepath.Join(d.dir, replication.Path(sequence)+suffix)
}

func hostDailies(t *testing.T, up *upstream, region, source string) *dailies {
	t.Helper()
	d := &dailies{dir: filepath.Join(filepath.Dir(source), "updates"), region: up.addFeed("/europe/" + region + "-updates"), planet: up.planet}
	header := inspect(t, source).Header.Option
	paths, err := filepath.Glob(filepath.Join(d.dir, "*/*/*.state.txt"))
	check(t, err)
	for _, path := range paths {
		state := readState(t, path)
		d.states = append(d.states, state)
		d.region.steps.Store(state.Sequence, step{readFile(t, path), d.file(state.Sequence, ".osc.gz")})
	}
	if next := d.states[0]; next.Sequence > header.Sequence { // the source's own state is lost
		planet := next.Planet - int64(next.Time.Sub(header.Time).Minutes())
		d.states = append([]replication.State{{Sequence: header.Sequence, Time: header.Time, Planet: planet}}, d.states...)
	}
	d.fillPlanet(writeDiff(t, t.TempDir(), 0, nil))
	d.region.moveHead(header.Sequence)
	d.planet.moveHead(d.states[0].Planet)
	return d
}

// fillPlanet spaces minutes evenly between the days, from two hours before the first.
func (d *dailies) fillPlanet(emptyDiff string) {
	from := replication.State{Planet: d.states[0].Planet - 120, Time: d.states[0].Time.Add(-2 * time.Hour)}
	for _, to := range d.states {
		minutes := to.Planet - from.Planet
		for back := range minutes {
			at := to.Time.Add(-to.Time.Sub(from.Time) / time.Duration(minutes) * time.Duration(back))
			d.planet.add(replication.State{Sequence: to.Planet - back, Time: at}, emptyDiff)
		}
		from = to
	}
}

// release publishes the days up to a state, and waits until the server has
// taken them and dropped the minutes before, unasked.
func (d *dailies) release(s *server, state replication.State) {
	s.tb.Helper()
	d.planet.moveHead(state.Planet)
	d.region.moveHead(state.Sequence)
	testenv.Eventually(s.tb, func() string {
		moved := strings.Contains(s.log(), "dataTimestamp="+state.Time.Format("2006-01-02T15:04:05"))
		return testenv.Unless(moved && len(s.files("nodes/*/overlay/*")) == 0, "want the source at %v and no overlay, have %v", state.Time, s.files("sources/*/*", "nodes/*/overlay/*"))
	})
}
