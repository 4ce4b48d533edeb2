package e2e

import (
	"net/http"
	"net/url"
	"slices"
	"testing"

	"freshet/core/osm/filter"
	"freshet/core/testenv"
)

// A theme, and expressions of every form that Andorra's data can match.
var filters = []string{
	"roads",
	"a/landuse,natural\nr/type=route\nn/amenity!=parking\nw/name=Riu*\naddr:*=*Meritxell",
}

func osmiumFilter(tb testing.TB, source, text string) string {
	tb.Helper()
	f, err := filter.Parse(text)
	check(tb, err)
	return osmiumWrite(tb, append([]string{"tags-filter", source}, f.Expressions()...)...)
}

func (s *server) addFiltered(o order, filter string) task {
	s.tb.Helper()
	form := url.Values{"name": {"filtered"}, "coverage": {shapes[o.shape].poly()}, "strategy": {o.strategy}, "filter": {filter}, "updateInterval": {"86400"}}
	return decode[task](s.tb, call(s.tb, http.MethodPost, s.url+"/api/tasks", form))
}

// The restart halfway makes the server work from its sources again.
func TestFilteredTasksAndTheirFeedsFollowEveryDiff(t *testing.T) {
	t.Parallel()
	w := smallWorld(t)
	up := w.host(t)
	s := serve(t, up)
	tasks := []task{s.addFiltered(orders[0], filters[0]), s.addFiltered(orders[1], filters[1])}
	s.settle(tasks)
	first := []string{download(t, tasks[0].URL), download(t, tasks[1].URL)}
	wants, versions := slices.Clone(first), []int64{1, 1}
	for n := range w.Diffs + 1 {
		if n == w.Diffs/2 {
			s.stop()
			s.start()
		}
		s.update(up.planet, w.sequence(n), tasks)
		for i := range tasks {
			want := osmiumFilter(t, w.want(t, orders[i], n), filters[i])
			if digest(t, want) != digest(t, wants[i]) {
				versions[i]++
			}
			wants[i] = want
			s.mustServe(tasks[i], want)
			if tasks[i].Version != versions[i] {
				t.Fatalf("after diff %d the filter %q has version %d, want %d", n, filters[i], tasks[i].Version, versions[i])
			}
		}
	}
	for i := range tasks {
		mustHoldTheSame(t, "the first version plus the task's diffs", replay(t, first[i], tasks[i]), wants[i])
	}

	call(t, http.MethodPatch, s.taskURL(tasks[0]), url.Values{"filter": {"buildings"}})
	changed := s.await(tasks[0], "a new version", func(t task) bool { return t.Version > tasks[0].Version })
	want := osmiumFilter(t, w.want(t, orders[0], w.Diffs), "buildings")
	mustMatch(t, "the old URL with another filter", download(t, tasks[0].URL), want)
	mustHoldTheSame(t, "its feed", osmiumApply(t, wants[0], ownDiff(t, changed, changed.Version)), want)
}

func TestCompleteBoundariesEqualsOsmiumsOption(t *testing.T) {
	t.Parallel()
	source, area := testenv.Shared(t, "data/osm/extracts/andorra-2013.osm.pbf"), valleys.file(t)
	want := osmiumWrite(t, "extract", source, "-p", area, "-s", smart, "-S", "types=multipolygon,boundary")
	mustMatch(t, "the cut", freshetCut(t, source, area, "--strategy=complete_boundaries"), want)
	if digest(t, freshetCut(t, source, area)) == digest(t, want) {
		t.Error("no boundary crosses the area's edge")
	}
}
