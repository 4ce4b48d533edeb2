package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/db/dbtest"
	"freshet/core/testenv"
)

func (s *server) removeSpool() {
	s.tb.Helper()
	check(s.tb, os.RemoveAll(filepath.Join(s.dataDir, "nodes/1/spool")))
}

// phase is a part of a job in which to kill its server.
type phase struct {
	stage   string
	request object                    // makes the stage long
	amid    func(*site, syncJob) bool // some of the stage's work is done
}

var phases = []phase{
	{"listing", object{"batchNumber": 100}, func(s *site, _ syncJob) bool { return len(s.files("nodes/*/spool/*")) > 0 }},
	{"batching", object{"batchNumber": 1, "maxConcurrency": 1}, func(_ *site, job syncJob) bool { return job.TaskCount > 0 }},
	{"copying", object{"batchNumber": 20}, func(_ *site, job syncJob) bool { return job.FilesCopied > 0 }},
}

func TestSyncSurvivesKillInEachStage(t *testing.T) {
	t.Parallel()
	source := t.TempDir()
	want := writeModel(t, source, 600)
	excluded := padListing(t, source)
	for _, p := range phases {
		for _, variant := range []string{"sqlite", "spool lost", "postgres"} {
			t.Run(p.stage+"/"+variant, func(t *testing.T) {
				t.Parallel()
				var databaseURL string
				if variant == "postgres" {
					databaseURL = dbtest.PostgresURL(t)
				}
				s := openSite(t, nil, map[string]string{"inbox": folderURL(source)}, "FRESHET_DATABASE_URL="+databaseURL)
				job := s.killAmid(p, databaseURL)
				if variant == "spool lost" {
					s.removeSpool()
				}
				s.start()
				counts := want.copied(p.request["batchNumber"].(int))
				counts.FilesExcluded = excluded
				s.mustFinish(job, counts)
				s.mustHold(want)
			})
		}
	}
}

// padListing makes the model slow to list with little on disk: many links to one
// folder of files that the job will exclude. It returns how many those seem to be.
func padListing(t *testing.T, source string) int {
	const files, links = 200, 50
	named(numbered("padding/%d.pad", files)...).write(t, source)
	for _, link := range numbered("m/link%d", links) {
		check(t, os.Symlink("../padding", filepath.Join(source, link)))
	}
	return files * links
}

// killAmid returns a job that the dead server's database has in the phase. If a
// job gets past it before the kill, another is tried.
func (s *site) killAmid(p phase, databaseURL string) syncJob {
	s.tb.Helper()
	request := object{"path": "m", "exclude": []string{"*.pad"}}
	maps.Copy(request, p.request)
	for range 30 {
		// A stage may last only milliseconds, so this asks without a pause.
		job := s.startSync(request)
		for began := time.Now(); !job.ended() && !p.amid(s, job); job = decode[syncJob](s.tb, get(s.tb, s.syncURL(job))) {
			if time.Since(began) > 2*time.Minute {
				s.tb.Fatalf("the job never reached the stage %s: %+v", p.stage, job)
			}
		}
		s.kill()
		if s.storedStage(job, databaseURL) == p.stage {
			return job
		}
		s.start()
		s.awaitStatus(job, "Completed")
		check(s.tb, os.RemoveAll(filepath.Join(s.synced, "m")))
	}
	s.tb.Fatalf("no kill fell in the stage %s", p.stage)
	return syncJob{}
}

// storedStage looks behind the API, since a server that could be asked would
// already have moved the job on.
func (s *site) storedStage(job syncJob, databaseURL string) (stage string) {
	s.tb.Helper()
	database, err := db.Open(s.tb.Context(), databaseURL, s.dataDir)
	check(s.tb, err)
	defer database.Close()
	stage, err = db.One[string](s.tb.Context(), database, "SELECT CASE WHEN ended_at IS NULL THEN stage ELSE '' END FROM syncs WHERE id = $1", job.ID)
	check(s.tb, err)
	return stage
}

func (s *site) mustFinish(job syncJob, want counters) {
	s.tb.Helper()
	mustCount(s.tb, s.awaitStatus(job, "Completed"), want)
	testenv.Eventually(s.tb, func() string {
		return testenv.Unless(len(s.files("nodes/*/spool/*")) == 0, "the spool stays: %q", s.files("nodes/*/spool/*"))
	})
}

func TestSyncSurvivesKillWhileCopyingToAndFromS3(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	up, down := b.gateAfter(http.MethodPut, 70), b.gateAfter(http.MethodGet, 70)
	s := openSite(t, nil, map[string]string{"up": b.urlThrough(up), "down": b.urlThrough(down)}, b.keys()...)
	want := writeModel(t, s.inbox, 150)
	for _, leg := range []struct {
		gate                *gate
		source, destination string
	}{{up, "inbox", "up"}, {down, "down", "synced"}} {
		job := s.startSync(object{"path": "m", "source": leg.source, "destination": leg.destination, "batchNumber": 20})
		leg.gate.await(t, 1)
		testenv.Eventually(t, func() string { return testenv.Unless(leg.gate.passing.Load() == 0, "transfers are still under way") })
		s.kill()
		leg.gate.open()
		s.start()
		s.mustFinish(job, want.copied(20))
		b.mustHold(want)
	}
	s.mustHold(want)
}

// gateAfter lets the first few transfers of tiles through.
func (b minioBucket) gateAfter(method string, transfers int64) *gate {
	var seen atomic.Int64
	return newGate(b.proxy(), func(r *http.Request) bool {
		return r.Method == method && strings.Contains(r.URL.Path, "/Data/") && seen.Add(1) > transfers
	})
}
