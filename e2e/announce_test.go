package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"freshet/core/outbox/outboxtest"
	"freshet/core/testenv"
)

func TestVersionIsInTheBucketBeforeItsMessageAndOutagesCollapse(t *testing.T) {
	t.Parallel()
	w, bucket, moto := smallWorld(t), newBucket(t), outboxtest.Moto(t)
	var down atomic.Bool
	front := refusing(bucket.proxy(), func(*http.Request) bool { return down.Load() }, http.StatusForbidden, "AccessDenied")
	queue, up := moto.Queue(t, "rebuilds"), w.host(t)
	config := fmt.Sprintf("[stores]\nrouting = %q\n[destinations.router]\nsqs = %q\nendpoint = %q\nevents = ['Extract changed']", bucket.urlThrough(front), queue, moto.Endpoint)
	s := serve(t, up, append(bucket.keys(), "FRESHET_CONFIG="+tempFile(t, "freshet.toml", []byte(config)))...)

	tasks := s.addAll(orders[:1])
	call(t, http.MethodPatch, s.taskURL(tasks[0]), url.Values{"store": {"Routing"}})
	mustAnnounce := func() {
		t.Helper()
		var bodies []string
		testenv.Eventually(t, func() string {
			// The task may have been announced once before it had a store.
			bodies = moto.Drain(t, queue)
			return testenv.Unless(len(bodies) > 0 && strings.Contains(bodies[len(bodies)-1], `"store":"routing"`), "no message")
		})
		message := decode[struct{ Path, VersionURL string }](t, []byte(bodies[len(bodies)-1]))
		newest := md5Of(get(t, tasks[0].URL))
		if got := bucket.etags()[message.Path]; !strings.Contains(fmt.Sprint(got), newest) || md5Of(get(t, message.VersionURL)) != newest {
			t.Errorf("at %s the bucket has %v, want %s", bodies, got, newest)
		}
	}
	mustAnnounce()

	down.Store(true)
	for n := 1; n <= 4; n++ {
		s.update(up.planet, w.sequence(n), tasks)
	}
	testenv.Eventually(t, func() string {
		task := string(get(t, s.taskURL(tasks[0])))
		return testenv.Unless(strings.Contains(task, "is not in the store routing"), "the task is %s", task)
	})
	s.kill()
	if early := moto.Drain(t, queue); len(early) > 0 {
		t.Errorf("announced without the file: %q", early)
	}
	down.Store(false)
	s.start()
	mustAnnounce()
}

func TestAStoreAloneServesTheFileAndItsFeed(t *testing.T) {
	t.Parallel()
	w, folder := smallWorld(t), t.TempDir()
	up := w.host(t)
	s := serve(t, up, "FRESHET_STORES=site="+folderURL(folder))
	tasks := s.addAll(orders[:1])
	s.settle(tasks)
	first, name := download(t, tasks[0].URL), path.Base(tasks[0].URL)
	for n := 1; n <= 6; n++ {
		if s.update(up.planet, w.sequence(n), tasks); n == 3 {
			call(t, http.MethodPatch, s.taskURL(tasks[0]), url.Values{"store": {"site"}})
		}
	}
	s.await(tasks[0], "it stored", func(t task) bool { return t.StoredVersion == t.Version })
	s.stop()

	site, updated := hostHandler(t, http.FileServer(http.Dir(folder))), outFile(t)
	stored := get(t, site+"/"+name)
	if sum := string(get(t, site+"/"+name+".md5")); sum != md5Of(stored)+"  "+name+"\n" {
		t.Errorf("the checksum is %q", sum)
	}
	mustMatch(t, "the stored file", tempFile(t, "stored.osm.pbf", stored), w.want(t, orders[0], 6))
	testenv.Run(t, "pyosmium-up-to-date", "--force-update-of-old-planet", "--ignore-osmosis-headers", "--server", site+"/replication/1", "-o", updated, first)
	mustHoldTheSame(t, "pyosmium's file", updated, w.want(t, orders[0], 6))
}

func TestFinishedSyncReachesAWebhookThatWasDown(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	bodies := make(chan []byte, 9)
	hook := hostHandler(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); calls.Add(1) == 1 || r.Header.Get("Webhook-Signature") == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			bodies <- body
		}
	}))
	s := serve(t, newUpstream(t), fmt.Sprintf("FRESHET_DESTINATIONS={ci = {webhook = %q, secret = 'a long random string'}}", hook))
	named("m/a", "m/b").write(t, filepath.Join(s.dataDir, "inbox"))
	s.runSync("Completed", object{"path": "m", "dryRun": true})
	job := s.runSync("Completed", object{"path": "m"})
	testenv.Eventually(t, func() string { return testenv.Unless(len(bodies) > 0, "no message") })
	type message struct {
		Event, SyncID, Status string
		FilesCopied           int
	}
	if got, want := decode[message](t, <-bodies), (message{"sync.finished", job.ID, "Completed", 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
