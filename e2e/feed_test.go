package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"freshet/core/osm/replication"
	"freshet/core/testenv"
)

func ownDiff(t testing.TB, served task, version int64) string {
	t.Helper()
	return tempFile(t, "own.osc.gz", get(t, served.ReplicationURL+"/"+replication.Path(version)+".osc.gz"))
}

// replay applies a task's diffs, one by one, to its first version.
func replay(t *testing.T, first string, served task) string {
	t.Helper()
	for version := int64(2); version <= served.Version; version++ {
		first = osmiumApply(t, first, ownDiff(t, served, version))
	}
	return first
}

// followed is a task whose feed a client reads.
type followed struct {
	*server
	world oracle
	up    *upstream
	tasks []task
	diffs int
}

// startFollowed returns a task, and its file after two diffs.
func startFollowed(t *testing.T, settings ...string) (*followed, string) {
	t.Helper()
	w := smallWorld(t)
	f := &followed{world: w, up: w.host(t)}
	f.server = serve(t, f.up, settings...)
	f.tasks = f.addAll(orders[:1])
	f.settle(f.tasks)
	early := f.advance(2, 0)
	mustNameItsFeed(t, early, f.tasks[0])
	return f, early
}

// mustNameItsFeed comes before any client runs, which given no feed would turn to the real planet's.
func mustNameItsFeed(tb testing.TB, file string, served task) {
	tb.Helper()
	header := inspect(tb, file).Header.Option
	if header.FeedURL != served.ReplicationURL || !strings.HasPrefix(header.FeedURL, "http://127.0.0.1:") || header.Sequence != served.Version {
		tb.Fatalf("the header has %+v, want version %d of %s", header, served.Version, served.ReplicationURL)
	}
}

// advance applies more diffs and returns the file, which is of the given shape.
func (f *followed) advance(diffs, shape int) string {
	f.tb.Helper()
	for range diffs {
		f.diffs++
		f.update(f.up.planet, f.world.sequence(f.diffs), f.tasks)
	}
	snapshot := download(f.tb, f.tasks[0].URL)
	mustMatch(f.tb, "the snapshot", snapshot, f.world.want(f.tb, order{shape, completeWays}, f.diffs))
	return snapshot
}

func (f *followed) reshape(shape int) { f.tasks[0] = f.setArea(f.tasks[0], shapes[shape]) }

// setArea returns the task once its file is of the new area.
func (s *server) setArea(before task, area shape) task {
	s.tb.Helper()
	call(s.tb, http.MethodPatch, s.taskURL(before), url.Values{"coverage": {area.poly()}})
	return s.await(before, "a new version", func(t task) bool { return t.Version > before.Version })
}

// lead gives a client snapshots to catch up with. The second is several diffs
// away, in which objects leave and then return at the same version.
func (f *followed) lead(catchUp func(snapshot string)) {
	f.tb.Helper()
	f.advance(3, 0)
	f.reshape(1)
	catchUp(f.advance(3, 1))
	f.reshape(2)
	f.advance(2, 2)
	f.reshape(0)
	catchUp(f.advance(2, 0))
}

func TestPyosmiumFollowsTheFeed(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "pyosmium-up-to-date")
	f, file := startFollowed(t)
	f.lead(func(snapshot string) {
		updated := outFile(t)
		testenv.Run(t, "pyosmium-up-to-date", "--force-update-of-old-planet", "-o", updated, file)
		mustHoldTheSame(t, "pyosmium's file", updated, snapshot)
		mustNameItsFeed(t, updated, f.tasks[0])
		file = updated
	})
}

func TestOsm2pgsqlFollowsTheFeed(t *testing.T) {
	t.Parallel()
	f, m := startMirror(t)
	f.lead(m.catchUp)
}
