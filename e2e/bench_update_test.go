package e2e

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"
)

// BenchmarkUpdateCountry times a diff from the request for an update to the task's showing
// it, beside osmium, which does not clip. It then downloads the file beside a plain one.
func BenchmarkUpdateCountry(b *testing.B) {
	w := benchWorld(b)
	up := w.host(b)
	s := serve(b, up)
	tasks, firstCut := s.firstCuts(w.country())
	firstCut.report(b, "first-cut")
	first, firstURL := download(b, tasks[0].URL), tasks[0].VersionURL
	s.awaitPrepared()
	s.peakMB()
	syscall.Sync()
	written := s.written()
	times := s.changingUpdates(up.planet, w.FirstSequence, w.Diffs, tasks)
	cost{median(times), s.peakMB()}.report(b, "freshet")
	reportRatio(b, "written/file", (s.written()-written)/int64(len(times)), tasks[0].Size)
	reportRatio(b, "disk/file", tasks[0].DiskBytes, tasks[0].Size)

	up.addFile("/plain.osm.pbf", download(b, tasks[0].URL))
	var applies, ours, plain []time.Duration
	for n := range 5 {
		applies = append(applies, measure(b, "osmium", "apply-changes", first, w.diff(n+1), "-o", outFile(b)).wall)
		ours, plain = append(ours, timeDownload(b, tasks[0].URL)), append(plain, timeDownload(b, up.URL+"/plain.osm.pbf"))
	}
	reportTime(b, "first-version-download", timeDownload(b, firstURL))
	reportTime(b, "download", median(ours))
	reportRatio(b, "download/plain", median(ours), median(plain))
	reportTime(b, "freshet-slowest", slices.Max(times))
	reportTime(b, "osmium", median(applies))
	reportSize(b, "freshet", tasks[0].Size)
	reportRatio(b, "osmium/freshet", median(applies), median(times))
	mustMatch(b, "the first version", download(b, firstURL), first)
	s.mustServe(tasks[0], osmiumCut(b, osmiumApply(b, w.source(), w.diffs(w.Diffs)...), w.country(), completeWays))
}

func timeDownload(b *testing.B, address string) time.Duration {
	return measure(b, "curl", "--fail", "--silent", "--output", os.DevNull, address).wall
}

// BenchmarkUpdateTowns times a diff for 1,000 towns, beside osmium's applying it to their source.
func BenchmarkUpdateTowns(b *testing.B) {
	w := benchWorld(b)
	up, towns, diffs := w.host(b), w.towns(1000), min(w.Diffs, 15)
	s := serve(b, up)
	tasks, _ := s.firstCuts(towns[0])
	s.awaitPrepared()
	more, firstCuts := s.firstCuts(towns[1:]...)
	firstCuts.report(b, "first-cuts")
	tasks = append(tasks, more...)
	var times, asking []time.Duration
	for n := 1; n <= diffs; n++ {
		asked, took := s.updateTogether(up.planet, w.sequence(n), tasks)
		asking, times = append(asking, asked), append(times, took)
	}
	update := cost{median(times), s.peakMB()}
	reportTime(b, "requests", median(asking))
	reportTime(b, "update-slowest", slices.Max(times))
	update.report(b, "update")

	byOsmium := measure(b, "osmium", "apply-changes", w.source(), w.diff(1), "-o", outFile(b))
	byOsmium.report(b, "osmium")
	reportRatio(b, "osmium/update", byOsmium.wall, update.wall)
	// An edited town and a quiet one, since osmium takes as long over each as the whole run does.
	updated := osmiumApply(b, w.source(), w.diffs(diffs)...)
	for _, i := range []int{len(w.EditedTiles) - 1, len(towns) - 1} {
		s.mustServe(tasks[i], osmiumCut(b, updated, towns[i], completeWays))
	}
}

// updateTogether has the feed answer only once all tasks have been asked to update, as if their
// interval had come round. It returns the time of the asking, and from then to the last task's update.
func (s *server) updateTogether(planet *feed, sequence int64, tasks []task) (asking, took time.Duration) {
	planet.held.Lock()
	planet.moveHead(sequence)
	began := time.Now()
	s.ask(tasks...)
	released := time.Now()
	planet.held.Unlock()
	s.reach(sequence, tasks[len(tasks)-1:]) // looking at all of them would be most of the work
	s.reach(sequence, tasks)
	last := slices.MaxFunc(tasks, func(a, b task) int { return a.LastUpdated.Compare(b.LastUpdated) })
	return released.Sub(began), last.LastUpdated.Sub(released)
}

// firstCuts adds tasks. On a new server their cost includes the source's download and index.
func (s *server) firstCuts(shapes ...shape) (tasks []task, c cost) {
	s.tb.Helper()
	began := time.Now()
	for i, area := range shapes {
		tasks = append(tasks, s.add(fmt.Sprint("area_", len(shapes), "_", i), area.poly(), completeWays))
	}
	s.settle(tasks)
	return tasks, cost{time.Since(began), s.peakMB()}
}

// changingUpdates applies the diffs after a sequence one by one. It returns the
// times of those that changed the first task's file, as the rest cost far less.
func (s *server) changingUpdates(planet *feed, after int64, diffs int, tasks []task) (times []time.Duration) {
	s.tb.Helper()
	for n := range int64(diffs) {
		version := tasks[0].Version
		if took := s.update(planet, after+n+1, tasks); tasks[0].Version > version {
			times = append(times, took)
		}
	}
	if len(times) == 0 {
		s.tb.Fatalf("none of %d diffs changed task %s", diffs, tasks[0].Name)
	}
	return times
}
