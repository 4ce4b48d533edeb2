package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"freshet/core/db/dbtest"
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

	onVersion func() // called whenever there may be a new one
}

// startFollowed returns a task, and its file after two diffs.
func startFollowed(t *testing.T, settings ...string) (*followed, string) {
	t.Helper()
	w := smallWorld(t)
	f := &followed{world: w, up: w.host(t), onVersion: func() {}}
	f.server = serve(t, f.up, settings...)
	f.tasks = f.addAll(orders[:1])
	f.settle(f.tasks)
	early := f.advance(2, 0)
	// Given no feed, a client would turn to the real planet's.
	if feed := inspect(t, early).Header.Option.FeedURL; !strings.HasPrefix(feed, f.url+"/") {
		t.Fatalf("the header names the feed %q", feed)
	}
	return f, early
}

// advance applies more diffs and returns the file, which is of the given shape.
func (f *followed) advance(diffs, shape int) string {
	f.tb.Helper()
	for range diffs {
		f.diffs++
		f.update(f.up.planet, f.world.sequence(f.diffs), f.tasks)
		f.onVersion()
	}
	snapshot := download(f.tb, f.tasks[0].URL)
	mustMatch(f.tb, "the snapshot", snapshot, f.world.want(f.tb, order{shape, completeWays}, f.diffs))
	return snapshot
}

func (f *followed) reshape(shape int) {
	f.tb.Helper()
	before := f.tasks[0]
	call(f.tb, http.MethodPatch, f.taskURL(before), url.Values{"coverage": {shapes[shape].poly()}})
	f.tasks[0] = f.await(before, "a new version", func(t task) bool { return t.Version > before.Version })
	f.onVersion()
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
		mustMatch(t, "pyosmium's file", updated, snapshot)
		if header := inspect(t, updated).Header.Option; header.Sequence != f.tasks[0].Version || header.FeedURL != f.tasks[0].ReplicationURL {
			t.Fatalf("pyosmium's file has the header %+v, want version %d", header, f.tasks[0].Version)
		}
		file = updated
	})
}

// osm2pgsql-replication merges the diffs that it finds waiting, by a rule of its
// own: of equal versions of an object it takes the earlier. No feed can then tell
// it of an unedited object that enters and leaves, so the runs here hold none.
func TestOsm2pgsqlFollowsTheFeed(t *testing.T) {
	t.Parallel()
	t.Run("a diff at a time", func(t *testing.T) {
		f, m := startMirror(t)
		f.onVersion = m.update
		f.lead(m.mustHold)
	})
	t.Run("several diffs at once", func(t *testing.T) {
		f, m := startMirror(t)
		m.catchUp(f.advance(4, 0))
		f.reshape(1)
		m.catchUp(f.advance(0, 1))
	})
}

// mirror is a PostGIS database that follows a task's feed.
type mirror struct {
	t        *testing.T
	database string
}

func startMirror(t *testing.T, settings ...string) (*followed, mirror) {
	t.Helper()
	testenv.Program(t, "osm2pgsql-replication")
	m := mirror{t, dbtest.PostgresURL(t)}
	if m.query(`SELECT name FROM pg_available_extensions WHERE name = 'postgis'`) == nil {
		testenv.Lacks(t, "PostGIS")
	}
	m.query(`CREATE EXTENSION postgis`)
	f, early := startFollowed(t, settings...)
	m.load("followed", early)
	testenv.Run(t, "osm2pgsql-replication", "init", "-d", m.database, "--prefix", "followed", "--osm-file", early)
	return f, m
}

func (m mirror) load(prefix, file string) {
	m.t.Helper()
	testenv.Run(m.t, "osm2pgsql", "-d", m.database, "--slim", "--prefix", prefix, file)
}

func (m mirror) update() {
	m.t.Helper()
	testenv.Run(m.t, "osm2pgsql-replication", "update", "-d", m.database, "--prefix", "followed")
}

func (m mirror) catchUp(snapshot string) {
	m.t.Helper()
	m.update()
	m.mustHold(snapshot)
}

// mustHold compares the tables, objects and geometries, with a fresh import's.
// It leaves out the geometries of relations, which have negative ids, because
// osm2pgsql does not redraw one when a member way is deleted.
func (m mirror) mustHold(snapshot string) {
	m.t.Helper()
	m.load("fresh", snapshot)
	const only = `SELECT left(line, 80) FROM (
		SELECT a::text AS line FROM %s a EXCEPT ALL SELECT b::text FROM %s b) rest WHERE line NOT LIKE '(-%%'`
	for _, table := range []string{"nodes", "ways", "rels", "point", "line", "polygon"} {
		got, want := "followed_"+table, "fresh_"+table
		if m.query(`SELECT 1 FROM `+want+` LIMIT 1`) == nil {
			m.t.Errorf("%s is empty", want)
		}
		for _, pair := range [][]any{{got, want}, {want, got}} {
			if rows := m.query(fmt.Sprintf(only, pair...)); rows != nil {
				m.t.Errorf("%d rows are only in %s, such as %s", len(rows), pair[0], rows[0])
			}
		}
	}
}

func (m mirror) query(statement string) []string {
	m.t.Helper()
	return slices.Collect(strings.Lines(testenv.Run(m.t, "psql", "-XAtq", "-d", m.database, "-c", statement)))
}
