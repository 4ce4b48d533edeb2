package e2e

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"freshet/core/osm/replication"
	"freshet/core/testenv"
)

// BenchmarkNewTown times a new task on a prepared source, from the request to the end
// of its first download, in two worlds of which one is nine times as large.
func BenchmarkNewTown(b *testing.B) {
	var smaller time.Duration
	b.Run("smaller-world", func(b *testing.B) { smaller = benchmarkNewTown(b, smallerBenchWorld(b)) })
	b.Run("larger-world", func(b *testing.B) {
		if larger := benchmarkNewTown(b, benchWorld(b)); smaller > 0 {
			reportRatio(b, "larger/smaller", larger, smaller)
		}
	})
}

func benchmarkNewTown(b *testing.B, w *world) time.Duration {
	s := serve(b, w.host(b))
	took, last, file := timeNewTowns(b, s, w)
	s.stop()
	mustMatch(b, "the last town", file, osmiumCut(b, w.source(), last, completeWays))
	peer := osmconvertCut(b, w.source(), last.file(b))
	peer.report(b, "osmconvert")
	reportRatio(b, "osmconvert/new-town", peer.wall, took)
	return took
}

// timeNewTowns returns the median of seven, and the last town with its file.
func timeNewTowns(b *testing.B, s *server, w *world) (took time.Duration, last shape, file string) {
	towns := w.towns(len(w.EditedTiles) + 7)
	_, first := s.firstCuts(towns[0])
	first.report(b, "first-town")
	began := time.Now()
	s.awaitPrepared()
	cost{time.Since(began), s.peakMB()}.report(b, "prepare")

	var times []time.Duration
	for i, town := range towns[len(towns)-7:] {
		began := time.Now()
		t := s.await(s.add(fmt.Sprint("town_", i), town.poly(), completeWays), "a file", func(t task) bool { return t.Version > 0 })
		data := get(b, t.URL)
		times, file = append(times, time.Since(began)), tempFile(b, "town.osm.pbf", data)
		s.settle([]task{t})
	}
	cost{median(times), s.peakMB()}.report(b, "new-town")
	reportRatio(b, "kept/source", s.diskSize("sources/*/*"), fileSize(b, w.source()))
	return median(times), towns[len(towns)-1], file
}

// BenchmarkSizing has no peers, so that it can run on a world that is too large for them.
func BenchmarkSizing(b *testing.B) {
	w := benchWorld(b)
	up := w.host(b)
	s := serve(b, up)
	timeNewTowns(b, s, w)
	tasks, first := s.firstCuts(w.country())
	first.report(b, "country")
	written := s.written()
	times := s.changingUpdates(up.planet, w.FirstSequence, w.Diffs, tasks)
	cost{median(times), s.peakMB()}.report(b, "update")
	reportSize(b, "written", (s.written()-written)/int64(len(times)))
}

// BenchmarkDaily compares the processor time of a restart and a daily diff with that of the
// country's first cut. The daily diff holds all of the world's edits.
func BenchmarkDaily(b *testing.B) {
	w := benchWorld(b)
	up, updated, daily := w.host(b), osmiumApply(b, w.source(), w.diffs(w.Diffs)...), filepath.Join(b.TempDir(), "daily.osc.gz")
	osmium(b, "derive-changes", w.source(), updated, "-o", daily)
	s := serve(b, up, "FRESHET_OSM_SOURCE_CHECK=1s")
	tasks, _ := s.firstCuts(w.country())
	firstCut := s.cpu()
	s.awaitPrepared()
	s.update(up.planet, w.sequence(w.Diffs), tasks)
	before := tasks[0]
	testenv.Eventually(b, func() string { // or that update's own work would be left for the restart
		return testenv.Unless(bytes.Contains(get(b, s.taskURL(before)+"/totals"), []byte("totals")), "the update is not counted")
	})
	s.stop()

	day := replication.State{Sequence: up.dailies.head.Load() + 1, Time: w.times[w.Diffs], Planet: w.sequence(w.Diffs)}
	up.dailies.add(day, daily)
	s.start()
	(&dailies{region: up.dailies, planet: up.planet}).release(s, day)
	asked := time.Now()
	s.ask(tasks...)
	after := s.await(before, "a check", func(t task) bool {
		return t.State == "ready" && !t.LastChecked.Before(asked.Truncate(time.Millisecond))
	})
	spent := s.cpu()
	if after.Version != before.Version {
		b.Errorf("the daily diff made version %d of a task that already had its edits", after.Version)
	}
	s.mustServe(after, osmiumCut(b, updated, w.country(), completeWays))
	reportTime(b, "first-cut-cpu", firstCut)
	reportTime(b, "restart-and-daily-cpu", spent)
	reportRatio(b, "daily/first-cut", spent, firstCut)
}
