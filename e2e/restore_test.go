package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"freshet/core/db/dbtest"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
)

// restoreAfresh kills the server, and starts it from a backup in a new data folder.
func (s *server) restoreAfresh(backup, databaseURL string) {
	s.tb.Helper()
	s.kill()
	s.dataDir = s.tb.TempDir()
	s.env = append(s.env, "FRESHET_DATA_DIR="+s.dataDir, "FRESHET_DATABASE_URL="+databaseURL)
	s.mustRun("restore", backup)
	s.start()
}

func (l *ledger) awaitStored(entities []*entity) {
	l.tb.Helper()
	for _, e := range entities {
		l.awaitRow(e.ID, "publishing", "")
	}
}

func TestDeploymentsStoredInAnOutageArePublishedAfterARestore(t *testing.T) {
	t.Parallel()
	l, b, backup := newLedger(t, 1), newBucket(t), filepath.Join(t.TempDir(), "backup")
	l.useBucket(b, b.url())
	all, inherited := scenes(60), scene(60)
	l.store.write(inherited.ID, inherited.File())
	l.catalyst.Deploy(all[:10]...)
	l.run("EVENTS_SNS_ARN=")
	l.awaitTally(allPublished(10))
	l.mustRun("backup", backup)
	mustList(t, "the entities before the outage", l.heard(l.deployment), idsOf(all[:10]))

	l.sns.DeleteTopic(l.deployment)
	l.catalyst.Deploy(inherited)
	l.catalyst.Deploy(all[10:]...)
	l.awaitStored(all[10:])
	l.restoreAfresh(backup, dbtest.PostgresURL(t))
	l.awaitTally(tally{Total: 60, Published: 10, Stranded: 50})

	l.sns.CreateTopic("deployment")
	l.restart()
	l.awaitTally(allPublished(60))
	mustList(t, "the entities after the outage", l.heard(l.deployment), idsOf(all[10:]))
}

// A release without the journal left neither it nor freshet.schema.
func TestDeploymentsStoredWithNoJournalArePublishedAfterALostDatabase(t *testing.T) {
	t.Parallel()
	l, inherited, stored := newLedger(t, 1), scene(9), scenes(3)
	l.store.write(inherited.ID, inherited.File())
	l.sns.DeleteTopic(l.deployment)
	l.catalyst.Deploy(inherited)
	l.catalyst.Deploy(stored...)
	l.run("EVENTS_SNS_ARN=")
	l.awaitStored(stored)
	l.stop()
	for _, path := range l.files("freshet.db*", "freshet.schema", "content/"+journalFolder) {
		check(t, os.RemoveAll(filepath.Join(l.dataDir, path)))
	}
	l.sns.CreateTopic("deployment")
	l.start()
	l.awaitTally(allPublished(len(stored)))
	mustList(t, "the entities", l.heard(l.deployment), idsOf(stored))
}

func TestNoTaskIDOrVersionNumberIsUsedTwice(t *testing.T) {
	t.Parallel()
	p, backup := newPlot(t), filepath.Join(t.TempDir(), "backup")
	p.mustRun("backup", backup)
	backedUp := p.task.Version
	lastID, lastVersion := p.task.ID, backedUp
	addTask := func() {
		t.Helper()
		added := p.add("later", "1,1,2,2", "")
		if added.ID <= lastID {
			t.Errorf("the id %d follows %d", added.ID, lastID)
		}
		lastID = added.ID
	}
	update := func() {
		t.Helper()
		p.edit()
		p.ask(p.task)
		if p.mustCatchUp(); p.task.Version <= lastVersion {
			t.Errorf("version %d follows %d", p.task.Version, lastVersion)
		}
		lastVersion = p.task.Version
	}
	addTask()
	update()
	held := lastVersion

	for _, databaseURL := range []string{"", dbtest.PostgresURL(t), ""} {
		lost := lastVersion
		p.restoreAfresh(backup, databaseURL)
		addTask()
		p.mustCatchUp()
		first := p.task.Version
		if first <= lost {
			t.Errorf("version %d is given out again, after %d", first, lost)
		}
		for range 3 {
			update()
		}
		// No diff leads on from a version before the restore, or to the first after it.
		for number, want := range map[int]int{int(backedUp) + 1: 404, int(held) + 1: 404, int(lost) + 1: 404, int(first): 404, int(first) + 1: 200} {
			url := fmt.Sprintf("%s/replication/%d/%03d/%03d/%03d.osc.gz", p.url, p.task.ID, number/1e6, number/1000%1000, number%1000)
			if r, err := send(t.Context(), http.MethodGet, url, nil); err != nil || r.status != want {
				t.Errorf("%s gives %d, %v; want %d", url, r.status, err, want)
			}
		}
	}

	p.stop()
	for _, path := range p.files("freshet.db*") {
		check(t, os.Remove(filepath.Join(p.dataDir, path)))
	}
	p.start()
	addTask()
}

func TestATaskOfALocalSourceIsUpdatedAfterARestore(t *testing.T) {
	t.Parallel()
	p, settings := plotUpstream(t)
	source := osmtest.Write(t, p.editor.World, pbf.Header{Time: p.planet.Head().Time})
	p.server = serve(t, newUpstream(t), append(settings, "FRESHET_OSM_SOURCE="+source)...)
	p.addTask()
	backup := filepath.Join(t.TempDir(), "backup")
	p.mustRun("backup", backup)
	p.restoreAfresh(backup, "")
	p.edit()
	p.mustCatchUp()
}
