package e2e

import (
	"slices"
	"strings"
	"testing"

	"freshet/core/db/dbtest"
	"freshet/core/testenv"
)

// followedPrefix is osm2pgsql's default.
const followedPrefix = "planet_osm"

// mirror is a PostGIS database that follows a task's feed.
type mirror struct {
	t        *testing.T
	database string
}

// tables holds osm2pgsql's rows, objects and geometries, as text.
type tables map[string][]string

func newMirror(t *testing.T) mirror {
	t.Helper()
	m := mirror{t, dbtest.PostgresURL(t)}
	if m.query(`SELECT name FROM pg_available_extensions WHERE name = 'postgis'`) == nil {
		testenv.Lacks(t, "PostGIS")
	}
	m.query(`CREATE EXTENSION postgis`)
	return m
}

func startMirror(t *testing.T, settings ...string) (*followed, mirror) {
	t.Helper()
	testenv.Program(t, "osm2pgsql-replication")
	m := newMirror(t)
	f, early := startFollowed(t, settings...)
	m.load(followedPrefix, early)
	testenv.Run(t, "osm2pgsql-replication", "init", "-d", m.database, "--osm-file", early)
	return f, m
}

func (m mirror) load(prefix, file string, options ...string) {
	m.t.Helper()
	testenv.Run(m.t, "osm2pgsql", append(options, "-d", m.database, "--slim", "--prefix", prefix, file)...)
}

func (m mirror) update() {
	m.t.Helper()
	testenv.Run(m.t, "osm2pgsql-replication", "update", "-d", m.database)
}

func (m mirror) catchUp(snapshot string) {
	m.t.Helper()
	m.update()
	m.mustEqual(m.importFresh(snapshot))
}

func (m mirror) importFresh(file string) tables {
	m.t.Helper()
	m.load("fresh", file)
	return m.tables("fresh")
}

func (m mirror) tables(prefix string) tables {
	m.t.Helper()
	all := tables{}
	for _, name := range []string{"nodes", "ways", "rels", "point", "line", "polygon", "roads"} {
		all[name] = m.query(`SELECT a::text FROM ` + prefix + `_` + name + ` a`)
	}
	return all
}

func (m mirror) mustEqual(want tables) {
	m.t.Helper()
	for name, rows := range m.tables(followedPrefix) {
		mustHaveTheSameRows(m.t, name, rows, want[name])
	}
}

func (m mirror) query(statement string) []string {
	m.t.Helper()
	return slices.Collect(strings.Lines(testenv.Run(m.t, "psql", "-XAtq", "-d", m.database, "-c", statement)))
}

// mustHaveTheSameRows disregards their order.
func mustHaveTheSameRows(t *testing.T, table string, got, want []string) {
	t.Helper()
	if len(want) == 0 {
		t.Errorf("%s is empty, and so tests nothing", table)
	}
	surplus := map[string]int{}
	for _, row := range got {
		surplus[row]++
	}
	for _, row := range want {
		surplus[row]--
	}
	var extra, lacking []string
	for row, n := range surplus {
		if n > 0 {
			extra = append(extra, row)
		} else if n < 0 {
			lacking = append(lacking, row)
		}
	}
	if extra != nil || lacking != nil {
		t.Errorf("%s has %d extra rows and lacks %d of %d:\n+ %.120q\n- %.120q",
			table, len(extra), len(lacking), len(want), extra[:min(3, len(extra))], lacking[:min(3, len(lacking))])
	}
}
