package e2e

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"freshet/core/testenv"
)

// Each client starts from an older version of a task's file, and must end with the newest.
func TestClientsCatchUp(t *testing.T) {
	t.Parallel()
	runs := recordRuns(t)
	for _, c := range []struct {
		name     string
		programs []string
		catchUp  func(*testing.T, *shell, run)
		takes    func(run) bool // nil for all
	}{
		{"osm2pgsql", []string{"curl", "osm2pgsql-replication"}, osm2pgsqlCatchesUp, nil},
		{"Nominatim's calls", []string{"osm2pgsql", "pyosmium-up-to-date"}, nominatimCatchesUp, nil},
		{"osmosis", []string{"curl", "osmosis"}, fileRecipe("osmosis"), nil},
		{"osmosis --rri", []string{"curl", "osmosis"}, osmosisReadsIntervals, func(r run) bool { return !r.returns }},
		{"pyosmium", []string{"curl", "pyosmium-up-to-date"}, pyosmiumCatchesUp, nil},
		{"osmconvert", []string{"curl", "osmconvert"}, fileRecipe("osmconvert"), nil},
		{"osmupdate", []string{"curl", "wget", "osmupdate"}, fileRecipe("osmupdate", 21), nil},
		{"GDAL", []string{"wget", "ogr2ogr", "ogrinfo"}, gdalConvertsAgain, func(r run) bool { return r.real }},
	} {
		for _, r := range runs {
			if c.takes != nil && !c.takes(r) {
				continue
			}
			t.Run(c.name+"/"+r.name, func(t *testing.T) {
				t.Parallel()
				for _, program := range c.programs {
					testenv.Program(t, program)
				}
				c.catchUp(t, newShell(t, r.from.VersionURL, r.to.ReplicationURL), r)
			})
		}
	}
}

// fileRecipe follows a recipe that keeps town.osm.pbf. When there is nothing new,
// it may end with one of the given statuses.
func fileRecipe(heading string, upToDate ...int) func(*testing.T, *shell, run) {
	return func(t *testing.T, sh *shell, r run) {
		blocks := recipe(t, heading, 2)
		sh.run(blocks[0])
		sh.run(blocks[1])
		r.mustEndWith(t, sh.path("town.osm.pbf"))
		if r.real && !r.returns { // once is enough
			sh.run(blocks[1], upToDate...)
			r.mustEndWith(t, sh.path("town.osm.pbf"))
		}
	}
}

func (r run) mustEndWith(t *testing.T, file string) {
	t.Helper()
	later := mustHoldTheSame(t, "the client's file", file, r.served)
	if later > 0 && !r.returns {
		t.Errorf("%d objects have a later time than in the served file, though none returned", later)
	}
	t.Logf("%d objects have a later time", later)
}

func pyosmiumCatchesUp(t *testing.T, sh *shell, r run) {
	fileRecipe("pyosmium")(t, sh, r)
	mustNameItsFeed(t, sh.path("town.osm.pbf"), r.to)
}

func osmosisReadsIntervals(t *testing.T, sh *shell, r run) {
	sh.set("STATE", string(stateOf(t, r.from).Text()))
	sh.run(`curl -fsS -o town.osm.pbf "$FILE"
		printf %s "$STATE" > state.txt
		printf 'baseUrl=%s\nmaxInterval=0\n' "$FEED" > configuration.txt
		osmosis -q --rri --simplify-change --read-pbf town.osm.pbf --apply-change --write-pbf new.osm.pbf`)
	r.mustEndWith(t, sh.path("new.osm.pbf"))
	if got, want := readState(t, sh.path("state.txt")), stateOf(t, r.to); got != want {
		t.Errorf("osmosis is at %+v, want %+v", got, want)
	}
}

func osm2pgsqlCatchesUp(t *testing.T, sh *shell, r run) {
	m, blocks := newMirror(t), recipe(t, "osm2pgsql", 2)
	sh.set("DB", m.database)
	sh.run(blocks[0])
	sh.run(blocks[1])
	m.mustEqual(r.freshTables.get(func() tables { return m.importFresh(r.served) }))
}

// The feed's URL ends in a slash, as in Nominatim's manual.
func nominatimCatchesUp(t *testing.T, sh *shell, r run) {
	m, file := newMirror(t), download(t, r.from.VersionURL)
	m.load(followedPrefix, file)
	newest := strings.TrimSpace(osmium(t, "fileinfo", "--extended", "--get", "data.timestamp.last", file))
	// The first python3 on the path may not be the one that has pyosmium.
	python, _, _ := bytes.Cut(readFile(t, testenv.Program(t, "pyosmium-up-to-date")), []byte("\n"))
	sh.set("SCRIPT", filepath.Join(testenv.Root(), "e2e", "testdata", "nominatim_calls.py"))
	reached := sh.run(strings.TrimPrefix(string(python), "#!") + ` "$SCRIPT" "$FEED/" ` + newest + ` changes.osc.gz`)
	if decode[int64](t, []byte(reached)) != r.to.Version {
		t.Errorf("it reached version %s, want %d", reached, r.to.Version)
	}
	m.load(followedPrefix, sh.path("changes.osc.gz"), "--append")
	m.mustEqual(r.freshTables.get(func() tables { return m.importFresh(r.served) }))
}

func gdalConvertsAgain(t *testing.T, sh *shell, r run) {
	sh.run(`wget "$FILE" && mv 1_town-v*.osm.pbf 1_town.osm.pbf && ogr2ogr town.gpkg 1_town.osm.pbf`)
	sh.set("FILE", r.to.URL)
	sh.run(recipe(t, "GDAL", 1)[0])
	sh.set("OSMIUMS", osmiumWrite(t, "cat", r.served))
	sh.run(`ogr2ogr want.gpkg "$OSMIUMS"`)
	for _, layer := range []string{"points", "lines", "multilinestrings", "multipolygons", "other_relations"} {
		features := func(file string) []string {
			return strings.Split(sh.run("ogrinfo -q "+file+" "+layer), "OGRFeature")[1:]
		}
		mustHaveTheSameRows(t, layer, features("town.gpkg"), features("want.gpkg"))
	}
}

// The versions come as fast as the server makes them, and so several in a second.
func TestWgetFetchesEachVersionOnce(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "wget")
	s := serve(t, smallWorld(t).host(t))
	tasks := []task{s.add("town", capital.poly(), completeWays)}
	s.settle(tasks)
	served := tasks[0]
	sh, fetch := newShell(t, served.URL, served.ReplicationURL), "exec 2>&1; LC_ALL=C "+recipe(t, "wget", 1)[0]
	for n := range 6 {
		sh.run(fetch)
		if !bytes.Equal(readFile(t, sh.path("1_town.osm.pbf")), get(t, served.VersionURL)) {
			t.Fatalf("wget did not fetch version %d", served.Version)
		}
		if said := sh.run(fetch); !strings.Contains(said, "304 Not Modified") {
			t.Fatalf("wget fetched version %d again:\n%s", served.Version, said)
		}
		served = s.setArea(served, shape{wavy(capital.bounds(), 0.8, float64(n))})
	}
}
