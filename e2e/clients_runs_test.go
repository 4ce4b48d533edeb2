package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"freshet/core/osm/replication"
)

// run is a stretch of a task's feed for a client to catch up over. The task is
// paused at its end, so that all clients can share it.
type run struct {
	name     string
	from, to task
	served   string // the file at the end, which equals osmium's
	returns  bool   // an object may have two entries at one version
	real     bool   // the edits are the world's

	freshTables *shared[tables]
}

// recorder makes runs out of the world's diffs, and then out of edits of its own.
type recorder struct {
	*server
	planet *feed
	head   replication.State
	whole  string // the world at head, by osmium
}

func recordRuns(t *testing.T) []run {
	t.Helper()
	w := smallWorld(t)
	up := w.host(t)
	r := &recorder{
		server: serve(t, up, "FRESHET_OSM_KEEP_VERSIONS=30"), planet: up.planet,
		head: replication.State{Sequence: w.sequence(w.Diffs), Time: w.times[w.Diffs]}, whole: w.after(t, w.Diffs),
	}
	return append(r.realEdits(w), r.nodeCreatedAndDeleted(), r.wayDeletedAndRestored(), r.changeOfArea())
}

func (r *recorder) realEdits(w oracle) []run {
	o := orders[1]
	tasks := r.begin(shapes[o.shape])
	first, previous := tasks[0], tasks[0]
	for n := 1; n <= w.Diffs; n++ {
		previous = tasks[0]
		r.update(r.planet, w.sequence(n), tasks)
	}
	if last := tasks[0].Version; last != previous.Version+1 || last != first.Version+int64(w.Diffs) {
		r.tb.Fatalf("%d diffs made %d versions, so some test nothing", w.Diffs, last-first.Version)
	}
	all := r.end("every real diff", first, tasks[0], w.want(r.tb, o, w.Diffs))
	all.real = true
	one := all
	one.name, one.from = "one real diff", previous
	all.returns = true
	return []run{one, all}
}

func (r *recorder) nodeCreatedAndDeleted() run {
	tasks := r.begin(capital)
	from := tasks[0]
	r.edit(tasks, "n90000000000 v1 dV t%s Tamenity=bench x1.524 y42.507", "n90000000001 v1 dV t%s Tamenity=cafe x1.525 y42.507")
	r.edit(tasks, "n90000000000 v2 dD t%s")
	return r.end("a node created and deleted", from, tasks[0], osmiumCut(r.tb, r.whole, capital, smart))
}

// The way's nodes outside the area leave and return, though nobody edits them.
func (r *recorder) wayDeletedAndRestored() run {
	const way = "w9000000000 v%d dV t%%s Twaterway=river Nn90000000002,n90000000003,n90000000004"
	r.edit(nil, "n90000000002 v1 dV t%s x1.524 y42.508", "n90000000003 v1 dV t%s x1.55 y42.52", "n90000000004 v1 dV t%s x1.56 y42.54", fmt.Sprintf(way, 1))
	tasks := r.begin(capital)
	from := tasks[0]
	r.edit(tasks, "w9000000000 v2 dD t%s")
	if entries := osmium(r.tb, "cat", "-f", "opl", ownDiff(r.tb, tasks[0], tasks[0].Version)); !strings.Contains(entries, "n90000000004 v1 dD") {
		r.tb.Fatalf("the way's last node did not leave:\n%s", entries)
	}
	r.edit(tasks, fmt.Sprintf(way, 3))
	restored := r.end("a way across the edge deleted and restored", from, tasks[0], osmiumCut(r.tb, r.whole, capital, smart))
	restored.returns = true
	return restored
}

// Both versions have data of the same time, and clients go by the state's.
func (r *recorder) changeOfArea() run {
	from := r.begin(capital)[0]
	moved := shape{wavy(box{1.520, 42.504, 1.544, 42.514}, 0.9, 0)}
	to := r.setArea(from, moved)
	if before, after := stateOf(r.tb, from), stateOf(r.tb, to); !to.DataTimestamp.Equal(from.DataTimestamp) || !after.Time.After(before.Time) {
		r.tb.Errorf("state %+v follows %+v, for data of %v and %v", after, before, to.DataTimestamp, from.DataTimestamp)
	}
	return r.end("a change of area", from, to, osmiumCut(r.tb, r.whole, moved, smart))
}

func (r *recorder) begin(area shape) []task {
	tasks := []task{r.add("town", area.poly(), smart)}
	r.settle(tasks)
	r.update(r.planet, r.planet.head.Load(), tasks)
	mustNameItsFeed(r.tb, download(r.tb, tasks[0].URL), tasks[0])
	return tasks
}

// edit publishes a planet diff of OPL lines, each with a %s for its time.
func (r *recorder) edit(tasks []task, lines ...string) {
	r.head.Sequence++
	r.head.Time = r.head.Time.Add(time.Minute)
	text := strings.ReplaceAll(strings.Join(lines, "\n"), "%s", r.head.Time.Format(time.RFC3339))
	diff := tempFile(r.tb, "edit.osc.gz", nil)
	osmium(r.tb, "cat", tempFile(r.tb, "edit.opl", []byte(text+"\n")), "--overwrite", "-o", diff)
	r.whole = osmiumApply(r.tb, r.whole, diff)
	r.planet.add(r.head, diff)
	r.update(r.planet, r.head.Sequence, tasks)
}

func (r *recorder) end(name string, from, to task, want string) run {
	call(r.tb, http.MethodPatch, r.taskURL(to), url.Values{"paused": {"true"}})
	served := download(r.tb, to.URL)
	mustMatch(r.tb, "the file after "+name, served, want)
	return run{name: name, from: from, to: to, served: served, freshTables: new(shared[tables])}
}

func stateOf(tb testing.TB, t task) replication.State {
	tb.Helper()
	state, err := replication.ParseState(get(tb, t.ReplicationURL+"/"+replication.Path(t.Version)+".state.txt"))
	check(tb, err)
	return state
}
