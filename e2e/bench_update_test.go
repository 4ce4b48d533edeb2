package e2e

import (
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
	"time"
)

// BenchmarkUpdateCountry times a diff from the request for an update to the
// task's showing it, beside osmium, which does not clip, and beside the floor
// for any new file: a copy, synced.
func BenchmarkUpdateCountry(b *testing.B) {
	w := benchWorld(b)
	up := w.host(b)
	s := serve(b, up)
	tasks, _ := s.firstCuts(w.country())
	first := download(b, tasks[0].URL)
	times := s.changingUpdates(up.planet, w.FirstSequence, w.Diffs, tasks)
	peak := s.peakMB()
	s.mustServe(tasks[0], osmiumCut(b, osmiumApply(b, w.source(), w.diffs(w.Diffs)...), w.country(), completeWays))

	var applies, copies []time.Duration
	for n := range 3 {
		applies = append(applies, measure(b, "osmium", "apply-changes", first, w.diff(n+1), "-o", outFile(b)).wall)
		copies = append(copies, copyAndSync(b, first))
	}
	cost{median(times), peak}.report(b, "freshet")
	reportTime(b, "freshet-slowest", slices.Max(times))
	reportTime(b, "osmium", median(applies))
	reportTime(b, "copy", median(copies))
	reportSize(b, "freshet", tasks[0].Size)
	b.ReportMetric(float64(len(times)), "diffs")
	reportRatio(b, "osmium/freshet", median(applies), median(times))
	reportRatio(b, "freshet/copy", median(times), median(copies))
}

// BenchmarkUpdateTowns times a diff for 100 towns, from the first of their 100
// requests, beside osmium's applying it to their source.
func BenchmarkUpdateTowns(b *testing.B) {
	w := benchWorld(b)
	run := runTowns(b, w, 100)
	byOsmium := measure(b, "osmium", "apply-changes", w.source(), w.diff(1), "-o", outFile(b))
	byOsmium.report(b, "osmium")
	reportRatio(b, "osmium/update", byOsmium.wall, run.update.wall)
}

// BenchmarkGrowth shows what more data and more tasks cost.
func BenchmarkGrowth(b *testing.B) {
	smaller, larger := smallerBenchWorld(b), benchWorld(b)
	var base, moreData, moreTasks townsRun
	b.Run("smaller-world-10-towns", func(b *testing.B) { base = runTowns(b, smaller, 10) })
	b.Run("larger-world-10-towns", func(b *testing.B) {
		moreData = runTowns(b, larger, 10)
		moreData.reportGrowth(b, base)
		reportRatio(b, "source-growth", fileSize(b, larger.source()), fileSize(b, smaller.source()))
	})
	b.Run("larger-world-100-towns", func(b *testing.B) {
		moreTasks = runTowns(b, larger, 100)
		moreTasks.reportGrowth(b, moreData)
	})
}

type townsRun struct{ firstCuts, update cost }

// runTowns reports the costs of so many towns. It checks an edited and a quiet
// one, since osmium takes as long over each as the whole run does.
func runTowns(b *testing.B, w *world, count int) (run townsRun) {
	up, towns, diffs := w.host(b), w.towns(count), min(w.Diffs, 15)
	s := serve(b, up)
	var tasks []task
	tasks, run.firstCuts = s.firstCuts(towns...)
	run.update = cost{median(s.changingUpdates(up.planet, w.FirstSequence, diffs, tasks)), s.peakMB()}

	updated := osmiumApply(b, w.source(), w.diffs(diffs)...)
	for _, i := range []int{len(w.EditedTiles) - 1, count - 1} {
		s.mustServe(tasks[i], osmiumCut(b, updated, towns[i], completeWays))
	}
	run.firstCuts.report(b, "first-cuts")
	run.update.report(b, "update")
	return run
}

func (run townsRun) reportGrowth(b *testing.B, from townsRun) {
	if from == (townsRun{}) {
		return // -bench left it out
	}
	reportRatio(b, "first-cuts-time-growth", run.firstCuts.wall, from.firstCuts.wall)
	reportRatio(b, "first-cuts-peak-growth", run.firstCuts.peakMB, from.firstCuts.peakMB)
	reportRatio(b, "update-time-growth", run.update.wall, from.update.wall)
	reportRatio(b, "update-peak-growth", run.update.peakMB, from.update.peakMB)
}

// firstCuts adds tasks to a new server. Their cost includes the download of
// the source and its index.
func (s *server) firstCuts(shapes ...shape) (tasks []task, c cost) {
	s.tb.Helper()
	began := time.Now()
	for i, area := range shapes {
		tasks = append(tasks, s.add(fmt.Sprint("area_", i), area.poly(), completeWays))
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

func copyAndSync(b *testing.B, path string) time.Duration {
	to, began := outFile(b), time.Now()
	in, err := os.Open(path)
	check(b, err)
	defer in.Close()
	out, err := os.Create(to)
	check(b, err)
	defer out.Close()
	_, err = io.Copy(out, in)
	check(b, err)
	check(b, out.Sync())
	return time.Since(began)
}
