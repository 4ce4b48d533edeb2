package e2e

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"freshet/core/db/dbtest"
	"freshet/core/testenv"
)

// editor makes random edits in a folder. Its few names make files and folders often swap.
type editor struct {
	tb     testing.TB
	random *rand.Rand
	dir    string
}

func (e editor) edit(count int) {
	names := []string{"a", "a b", "a.b", "b", "c", "d ", "é"}
	for range count {
		path := e.dir
		for range 2 + e.random.IntN(3) {
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				check(e.tb, os.Remove(path))
			}
			check(e.tb, os.MkdirAll(path, 0o755))
			path = filepath.Join(path, names[e.random.IntN(len(names))])
		}
		check(e.tb, os.RemoveAll(path))
		switch action := e.random.IntN(10); {
		case action == 0:
			check(e.tb, os.Mkdir(path, 0o755))
		case action > 2: // of few sizes, so that many changes keep theirs
			check(e.tb, os.WriteFile(path, []byte(strings.Repeat(fmt.Sprintf("%08x", e.random.Uint32()), 200*e.random.IntN(3))), 0o644))
		}
	}
}

// mirrorTrial harms a mirror in random ways. Each time it must end equal to its source.
type mirrorTrial struct {
	*site
	editor  editor
	bucket  *minioBucket // nil if the destination is a folder
	outside tree         // what no mirror may touch
	harmed  int          // times that the mirror had not ended by then
}

var mirrorRequest = object{"path": "m", "mirror": true, "maxDelete": "100%", "exclude": "*.keep", "batchNumber": 5}

func newMirrorTrial(tb testing.TB, seed uint64, bucket *minioBucket, settings ...string) *mirrorTrial {
	m := &mirrorTrial{bucket: bucket, outside: named("m/notes.keep", "m2/a", "m-/a", "l")}
	stores := map[string]string{}
	if bucket != nil {
		stores["synced"], settings = bucket.url(), append(settings, bucket.keys()...)
	}
	m.site = openSite(tb, nil, stores, settings...)
	m.outside.write(tb, m.inbox)
	m.runSync("Completed", object{"path": "."})
	check(tb, os.RemoveAll(m.inbox+"/m"))
	m.editor = editor{tb, rand.New(rand.NewPCG(seed, 0)), m.inbox + "/m"}
	m.editor.edit(200)
	return m
}

// round picks its moment by a count that the mirror has reached, which is the same on a machine of any speed.
func (m *mirrorTrial) round() {
	random, request := m.editor.random, maps.Clone(mirrorRequest)
	m.editor.edit(60)
	if random.IntN(2) == 0 {
		request["bandwidthLimit"] = "200kB"
	}
	job, moment := m.startSync(request), random.IntN(110)
	for !job.ended() && job.Progress < min(moment-10, 99) {
		job = decode[syncJob](m.tb, get(m.tb, m.syncURL(job)))
	}
	if !job.ended() {
		m.harmed++
	}
	cancelled := random.IntN(2) == 0
	if cancelled {
		call(m.tb, http.MethodPost, m.syncURL(job)+"/cancel", nil)
	}
	if !cancelled || random.IntN(2) == 0 {
		m.kill()
		m.start()
	}
	if cancelled && decode[syncJob](m.tb, get(m.tb, m.syncURL(job))).Status == "Aborted" {
		m.editor.edit(20)
		call(m.tb, http.MethodPost, m.syncURL(job)+"/retry", nil)
	}
	m.awaitStatus(job, "Completed")
	m.mustBeEqual()
}

func (m *mirrorTrial) mustBeEqual() {
	want := readTree(m.tb, m.inbox)
	maps.Copy(want, m.outside)
	if m.bucket != nil {
		m.bucket.mustHold(want)
		return
	}
	m.mustHold(want)
	testenv.Run(m.tb, "diff", "-r", "--exclude=*.keep", m.inbox+"/m", m.synced+"/m") // which also sees empty folders
}

func eachMirrorTrial(run func(name string, trial func(tb testing.TB, seed uint64) *mirrorTrial)) {
	run("folder", func(tb testing.TB, seed uint64) *mirrorTrial { return newMirrorTrial(tb, seed, nil) })
	run("bucket", func(tb testing.TB, seed uint64) *mirrorTrial { return newMirrorTrial(tb, seed, new(newBucket(tb))) })
	run("postgres", func(tb testing.TB, seed uint64) *mirrorTrial {
		return newMirrorTrial(tb, seed, nil, "FRESHET_DATABASE_URL="+dbtest.PostgresURL(tb))
	})
}

func TestAMirrorEndsEqualThroughEditsCrashesAndCancels(t *testing.T) {
	t.Parallel()
	eachMirrorTrial(func(name string, trial func(testing.TB, uint64) *mirrorTrial) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := trial(t, uint64(len(name)))
			for range 4 {
				m.round()
			}
		})
	})
}

func TestAMirrorThatIsKilledWhileDeletingFinishes(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	deletions := newGate(b.proxy(), func(r *http.Request) bool { return r.URL.Query().Has("delete") })
	s := openSite(t, nil, map[string]string{"synced": b.urlThrough(deletions)}, b.keys()...)
	named("m/a", "m/b").write(t, s.inbox)
	s.runSync("Completed", object{"path": "m"})
	check(t, os.Remove(s.inbox+"/m/b"))
	job := s.startSync(mirrorRequest)
	deletions.await(t, 1)
	s.awaitSync(job, "deleting", func(job syncJob) bool { return job.Stage == "deleting" })
	s.kill()
	deletions.open()
	s.start()
	if job = s.awaitStatus(job, "Completed"); job.FilesDeleted != 1 {
		t.Errorf("the job is %+v", job)
	}
	b.mustHold(named("m/a"))
}

func TestLargeUploadsShowTheirProgressAndKeepToALimit(t *testing.T) {
	t.Parallel()
	const size, limit = 9 << 20, 9 << 20
	b := newBucket(t)
	completions := newGate(b.proxy(), func(r *http.Request) bool { return r.Method == http.MethodPost && r.URL.Query().Has("uploadId") })
	s := openSite(t, nil, map[string]string{"synced": b.urlThrough(completions)}, b.keys()...)
	tree{"m/a": strings.Repeat("a", size), "m/b": strings.Repeat("b", size)}.write(t, s.inbox)
	job := s.startSync(object{"path": "m", "bandwidthLimit": limit, "batchNumber": 2})
	job = s.awaitSync(job, "progress", func(job syncJob) bool { return job.Progress > 90 })
	if job.Percentage != 0 || job.BytesCopied != 0 || job.BytesPerSecond == 0 {
		t.Errorf("before any upload is complete, the job is %+v", job)
	}
	completions.open()
	if job = s.awaitStatus(job, "Completed"); job.Ended.Sub(job.Started) < 1900*time.Millisecond {
		t.Errorf("two seconds' worth took %v", job.Ended.Sub(job.Started))
	}
}

func TestTwoNodesStartASavedSyncOnceAndItsFailureIsKnown(t *testing.T) {
	t.Parallel()
	messages := make(chan []byte, 100)
	hook := hostHandler(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a broken one fails to decode
		messages <- body
	}))
	up, settings := newUpstream(t), []string{
		"FRESHET_DATABASE_URL=" + dbtest.PostgresURL(t), fmt.Sprintf("FRESHET_DESTINATIONS={ci = {webhook = %q, secret = 'a long random string'}}", hook),
	}
	first := serve(t, up, settings...)
	second := serve(t, up, append(settings, "FRESHET_DATA_DIR="+first.dataDir)...)
	second.mustPost(http.StatusOK, "/api/saved-syncs", object{"name": "often", "path": "m", "mirror": true, "schedule": "@every 2s"})
	testenv.Eventually(t, func() string { return testenv.Unless(len(messages) > 0, "no message") })
	if got := decode[object](t, <-messages); got["status"] != "Failed" || got["savedSyncID"] != 1.0 || !strings.Contains(string(get(t, second.url)), "A sync failed") {
		t.Errorf("the message is %v, or the overview lacks it", got)
	}

	first.kill()
	named("m/a").write(t, filepath.Join(first.dataDir, "inbox"))
	testenv.Eventually(t, func() string {
		return testenv.Unless(len(decode[[]syncJob](t, get(t, second.url+"/api/syncs?status=Completed"))) > 0, "no run has completed")
	})
	if problems := string(get(t, second.url+"/api/problems")); strings.Contains(problems, "sync_failed") {
		t.Errorf("the problems are %s", problems)
	}
	runs := decode[[]syncJob](t, get(t, second.url+"/api/syncs?savedSync=1"))
	for i, earlier := range runs[1:] {
		if runs[i].Created.Sub(earlier.Created) < 900*time.Millisecond || runs[i].Created.Before(earlier.Ended) {
			t.Errorf("the run %+v follows %+v", runs[i], earlier)
		}
	}
}
