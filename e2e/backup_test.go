package e2e

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"freshet/core/db/dbtest"
	"freshet/core/demo/standin"
	"freshet/core/osm/osmtest"
	"freshet/core/testenv"
)

// estate is an install with something of every kind in it: a task with a history, a
// failed sync, and deployments of which one is stranded.
type estate struct {
	*plot
	ledger   *ledger
	settings []string
	entities []*entity
	restored bool
}

// estateUpstream is the same each time, with the deployment topic missing.
func estateUpstream(t *testing.T) *estate {
	e := &estate{ledger: newLedger(t, 1), entities: []*entity{scene(1), standin.NewEntity(2, "profile", 1, 100)}}
	e.plot, e.settings = plotUpstream(t)
	e.settings = append(e.settings, e.ledger.settings...)
	e.ledger.sns.DeleteTopic(e.ledger.deployment)
	e.ledger.sns.Intercept(standin.SNSHooks{})
	return e
}

const estateEdits = 3

func newEstate(t *testing.T, settings ...string) *estate {
	e := estateUpstream(t)
	e.server = serve(t, newUpstream(t), append(e.settings, settings...)...)
	e.dataDir = e.ledger.dir
	e.addTask()
	call(t, http.MethodDelete, e.taskURL(e.add("deleted", "1,1,2,2", "")), nil)
	for range estateEdits {
		e.edit()
		e.mustCatchUp()
	}
	named("m/a", "m/b").write(t, filepath.Join(e.dataDir, "inbox"))
	named("m/b/in the way").write(t, filepath.Join(e.dataDir, "synced"))
	e.runSync("Failed", object{"path": "m"})
	e.ledger.catalyst.Deploy(e.entities...)
	e.awaitTally(tally{Total: 2, Published: 1, Stranded: 1})
	return e
}

// mustCarryOn checks that a server has the whole estate, and goes on with each part.
func (e *estate) mustCarryOn() {
	t := e.tb
	t.Helper()
	if tasks := decode[[]task](t, get(t, e.url+"/api/tasks")); len(tasks) != 1 || tasks[0].Version <= estateEdits {
		t.Fatalf("the tasks are %+v", tasks)
	}
	if diff := get(t, e.url+"/replication/1/000/000/003.osc.gz"); len(diff) < 500 {
		t.Errorf("a diff has %d bytes", len(diff))
	}
	e.task.ID = 1
	e.edit()
	e.mustCatchUp()
	if next := e.add("next", "1,1,2,2", ""); next.ID < 3 || next.ID > 3 && !e.restored {
		t.Errorf("the next task has the id %d", next.ID)
	}

	job := decode[[]syncJob](t, get(t, e.url+"/api/syncs?status=Failed"))[0]
	e.mustReport(job, "m/b")
	named("m/b").write(t, filepath.Join(e.dataDir, "inbox"))
	check(t, os.RemoveAll(filepath.Join(e.dataDir, "synced/m/b")))
	call(t, http.MethodPost, e.syncURL(job)+"/retry", nil)
	want := named("m/b").copied(100)
	if !e.restored { // a backup holds no store, but otherwise m/a is in both
		want.FilesTotal, want.FilesSkipped, want.BytesTotal = 2, 1, named("m/a", "m/b").size()
	}
	mustCount(t, e.awaitStatus(job, "Completed"), want)

	e.ledger.sns.CreateTopic("deployment")
	e.awaitTally(allPublished(2))
	mustList(t, "the deployment topic's entities", e.ledger.heard(e.ledger.deployment), idsOf(e.entities[:1]))
	mustHaveStored(t, contentFolder{t, filepath.Join(e.dataDir, "content")}, e.entities)
}

func TestABackupTakenWhileRunningIsRestored(t *testing.T) {
	t.Parallel()
	dbtest.EachURL(t, func(t *testing.T, databaseURL string) {
		t.Parallel()
		e, backup := newEstate(t, "FRESHET_DATABASE_URL="+databaseURL, "FRESHET_OSM_KEEP_VERSIONS=2"), filepath.Join(t.TempDir(), "backup")
		e.edit()
		e.ask(e.task)
		e.mustRun("backup", backup)
		e.edit()
		e.mustCatchUp()
		lost := e.task.Version
		if out, err := e.execute("restore", backup); err == nil || !strings.Contains(out, "already has") && !strings.Contains(out, "is using") {
			t.Errorf("restoring over a live install gave %v: %s", err, out)
		}
		e.kill()

		if e.dataDir = t.TempDir(); databaseURL != "" {
			databaseURL = dbtest.PostgresURL(t)
		}
		e.env = append(e.env, "FRESHET_DATA_DIR="+e.dataDir, "FRESHET_DATABASE_URL="+databaseURL)
		e.mustRun("restore", backup)
		e.restored = true
		mend := e.planet.Break("/", http.NotFound)
		e.start()
		osmtest.Read(t, download(t, e.task.URL))
		mend()
		if e.mustCarryOn(); e.task.Version <= lost+1 {
			t.Errorf("version %d follows on from those that were lost", e.task.Version)
		}
	})
}

func TestAnInstallMovesToPostgresWithWorkUnderWay(t *testing.T) {
	t.Parallel()
	databaseURL, e := dbtest.PostgresURL(t), newEstate(t)
	file := get(t, e.task.URL)
	if out, err := e.execute("move-to-postgres", "--database-url", databaseURL); err == nil || !strings.Contains(out, "stop it first") {
		t.Errorf("moving a running install gave %v: %s", err, out)
	}
	big := t.TempDir()
	model := writeModel(t, big, 1000)
	e.stop()
	e.env = append(e.env, "FRESHET_STORES=big="+folderURL(big))
	e.start()
	job := e.startSync(object{"source": "big", "path": "m", "destinationPath": "big/m"})
	e.kill()
	e.env = append(e.env, "FRESHET_DATABASE_URL="+databaseURL)
	e.mustRun("move-to-postgres")
	check(t, os.Remove(filepath.Join(e.dataDir, "freshet.db")))
	e.start()
	if !bytes.Equal(get(t, e.task.URL), file) {
		t.Error("the task's file has changed")
	}
	mustCount(t, e.awaitStatus(job, "Completed"), model.copied(100))
	readTree(t, filepath.Join(e.dataDir, "synced/big")).mustEqual(t, model)
	e.mustCarryOn()
}

// Each archive in testdata/installs was made by a release, and none may be changed.
// FRESHET_TEST_SAVE_INSTALL=NAME adds one.
func TestInstallsOfEarlierReleasesOpen(t *testing.T) {
	t.Parallel()
	if name := os.Getenv("FRESHET_TEST_SAVE_INSTALL"); name != "" {
		saveInstall(t, "testdata/installs/"+name+".tar.gz")
	}
	archives, err := filepath.Glob("testdata/installs/*.tar.gz")
	if check(t, err); len(archives) == 0 {
		t.Fatal("there is none")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			dbtest.EachURL(t, func(t *testing.T, databaseURL string) { openInstall(t, archive, databaseURL) })
		})
	}
}

func openInstall(t *testing.T, archive, databaseURL string) {
	e, dir := estateUpstream(t), t.TempDir()
	testenv.Program(t, "gzip")
	testenv.Run(t, "tar", "-xzf", archive, "-C", dir)
	if databaseURL != "" {
		testenv.Run(t, "psql", "--set", "ON_ERROR_STOP=1", "--file", filepath.Join(dir, "postgres.sql"), databaseURL)
	}
	for range estateEdits {
		e.edit()
	}
	mend := e.planet.Break("/", http.NotFound)
	// Nothing is pruned, however old the archive gets.
	e.server = serve(t, newUpstream(t), append(e.settings, "FRESHET_DATA_DIR="+dir, "FRESHET_DATABASE_URL="+databaseURL,
		"FRESHET_SYNC_KEEP=36500d", "FRESHET_OSM_KEEP_DIFFS=36500d")...)
	e.dataDir = dir
	stored := filepath.Join(dir, "served.osm.pbf")
	e.mustServeReadably(stored)
	if filepath.Base(archive) != "first.tar.gz" { // which had no users and no saved syncs
		e.withKey(string(readFile(t, filepath.Join(dir, "key"))), http.StatusOK, http.MethodGet, "/api/users/team", nil)
		get(t, e.url+string(readFile(t, filepath.Join(dir, "link"))))
		dryRun := decode[[]syncJob](t, get(t, e.url+"/api/syncs?savedSync=1"))[0]
		run := decode[syncJob](t, e.mustPost(http.StatusOK, "/api/saved-syncs/1/run", object{"wait": true}))
		if listed := decode[[]object](t, get(t, e.syncURL(dryRun)+"/changes")); len(listed) != 2 || run.FilesCopied != 2 {
			t.Errorf("the stored dry run lists %v, and the run is %+v", listed, run)
		}
	}
	mend()
	e.mustCarryOn()
	e.mustLeadOnFrom(stored)
}

func saveInstall(t *testing.T, archive string) {
	e, databaseURL := newEstate(t), dbtest.PostgresURL(t)
	link := decode[shareLink](t, call(t, http.MethodPost, e.taskURL(e.task)+"/share", nil))
	e.mustPost(http.StatusOK, "/api/saved-syncs", object{"name": "kept", "path": "m", "destinationPath": "mirror", "mirror": true, "schedule": "@daily", "paused": true})
	e.mustPost(http.StatusOK, "/api/saved-syncs/1/run", object{"dryRun": true, "wait": true})
	tree{"served.osm.pbf": string(get(t, e.task.URL)), "key": e.addUser("team"), "link": strings.TrimPrefix(link.URL, e.url)}.write(t, e.dataDir)
	e.stop()
	e.mustRun("move-to-postgres", "--database-url", databaseURL)
	dump := slices.DeleteFunc(strings.Split(testenv.Run(t, "pg_dump", "--no-owner", "--inserts", databaseURL), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "\\") // commands that older clients lack
	})
	tree{"postgres.sql": strings.Join(dump, "\n")}.write(t, e.dataDir)
	check(t, os.MkdirAll(filepath.Dir(archive), 0o755))
	testenv.Run(t, "tar", "-czf", archive, "--owner=0", "--group=0", "--exclude=freshet.reserve", "-C", e.dataDir, ".")
}
