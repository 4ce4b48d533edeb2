package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"freshet/core/testenv"
)

// hostFolder serves a world as it lies, so that osmworld.py can move it on.
func (w *world) hostFolder(tb testing.TB) *upstream {
	tb.Helper()
	up := newUpstream(tb)
	up.addText(indexPath, strings.ReplaceAll(string(readFile(tb, filepath.Join(w.dir, indexPath))), "ORIGIN", up.URL))
	up.Handle("/europe/", http.FileServer(http.Dir(w.dir)))
	w.publishFromSource(tb, up.planet)
	return up
}

// mustMend waits until a task's file equals want. Meanwhile the task must say what it lacks.
func (s *server) mustMend(t task, want string) (wasLacking bool) {
	s.tb.Helper()
	testenv.Eventually(s.tb, func() string {
		t = s.await(t, "a file", func(t task) bool { return t.VersionURL != "" })
		got := download(s.tb, t.VersionURL)
		if t.Exact || t.Warning == "" {
			mustMatch(s.tb, fmt.Sprintf("task %s, which reports no gap at sequence %d,", t.Name, t.Sequence), got, want)
		}
		equal := digest(s.tb, got) == digest(s.tb, want)
		wasLacking = wasLacking || !equal
		return testenv.Unless(equal, "task %s from %v is not mended: %s", t.Name, t.Sources, t.Warning)
	})
	return wasLacking
}

func TestAWholeRegionEqualsTheCutOfThePlanet(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "osmium")
	dir := t.TempDir()
	osmworld(t, "build", testenv.Shared(t, "data/osm/history/andorra.osh.pbf"), dir, "--outline=1.48,42.48,1.58,42.55")
	w := openWorld(t, dir)
	up := w.hostFolder(t)
	s := serve(t, up, "FRESHET_OSM_SOURCE_CHECK=1s")
	tasks := []task{s.add(completeWays, w.Region, completeWays), s.add(smart, w.Region, smart)}
	s.settle(tasks)
	outline := tempFile(t, "region.poly", get(t, strings.TrimSuffix(tasks[0].URL, ".osm.pbf")+".poly"))

	planet := filepath.Join(dir, "whole.osm.pbf")
	for n := 1; n <= w.Diffs; n++ {
		planet = osmiumApply(t, planet, w.diff(n))
		wants := map[string]string{}
		s.update(up.planet, w.sequence(n), tasks)
		for _, region := range tasks {
			wants[region.Name] = osmiumWrite(t, "extract", planet, "-s", region.Name, "-p", outline)
			if s.mustMend(region, wants[region.Name]) {
				t.Logf("%s had a gap after diff %d", region.Name, n)
			}
		}
		if n == 2 || n == 14 {
			osmworld(t, "day", dir, fmt.Sprint(n))
			testenv.Eventually(t, func() string {
				return testenv.Unless(len(s.files("nodes/*/overlay/*")) == 0, "the sources have not taken the daily diffs")
			})
			for _, region := range tasks {
				asked := s.await(region, "it ready", func(t task) bool { return t.State == "ready" })
				s.ask(asked)
				s.await(asked, "another update", func(t task) bool { return t.State == "ready" && t.LastChecked.After(asked.LastChecked) })
				s.mustMend(asked, wants[region.Name])
			}
		}
	}
	for _, region := range tasks {
		t.Logf("%s ends with %v, exact %v %s", region.Name, region.Sources, region.Exact, region.Warning)
		if len(region.Sources) < 2 {
			t.Errorf("%s needed no neighbour, so the world tests nothing", region.Name)
		}
	}
}
