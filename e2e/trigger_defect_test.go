package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"freshet/core/demo/standin"
)

// Each test here is an input that Store Trigger gets wrong.

func TestIngestionOfNothingFailsWithTheReasonAndFreesTheName(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		s := openSite(t, manager, nil)
		check(t, os.MkdirAll(filepath.Join(s.inbox, "hollow", "Data"), 0o755))
		named("archives/a.zip", "archives/b.7z").write(t, s.inbox)
		for path, reason := range map[string]string{"absent": "absent does not exist", "hollow": "empty", "archives": "blacklist"} {
			s.mustFail(s.ingest("id", path), reason)
		}
		s.mustHold(nil)
		want := named("m/a.b3dm").write(t, s.inbox)
		s.mustDeliver(s.ingest("id", "m"), want)
	})
}

func TestIngestionOfAnEmptyPrefixFails(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		s := openSite(t, manager, asInbox(t, keyList{"model2/a.b3dm", "markers/", "markers/d/"}))
		s.mustFail(s.ingest("id", "model"), "model")
		s.mustFail(s.ingest("id", "markers"), "markers")
	})
}

// pagedKeys gives a model a listing of two pages, in which blacklisted files
// spare a test the copying.
func pagedKeys(model string, files int) (keys keyList, wanted tree) {
	paths := numbered(model+"/t%d.b3dm", files)
	keys = append(keys, paths[:files/2]...)
	keys = append(keys, numbered(model+"/%d.zip", keysPerPage)...)
	return append(keys, paths[files/2:]...), named(paths...)
}

func TestListingThatBreaksOffFailsItsJobAndNoOther(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		keys, _ := pagedKeys("broken", 10)
		broken := func(r *http.Request) bool { return isLaterPage(r) && r.URL.Query().Get("prefix") == "broken/" }
		s := openSite(t, manager, asInbox(t, refusing(append(keys, "m/a.b3dm"), broken, http.StatusForbidden, "AccessDenied")))
		job := s.ingest("id", "broken")
		s.mustFail(job, "AccessDenied")
		if s.mustHold(nil); manager != nil && s.managed(job).TaskCount > 0 {
			t.Error("tasks were made from a part of the listing")
		}
		s.mustDeliver(s.ingest("id", "m"), named("m/a.b3dm"))
	})
}

func TestIngestionResumesAfterRestartWhileListing(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		keys, want := pagedKeys("m", 10)
		source := newGate(keys, isLaterPage)
		s := openSite(t, manager, asInbox(t, source))
		job := s.ingest("id", "m")
		for i, end := range []func(){s.stop, s.kill} {
			source.await(t, int64(i+1))
			end()
			s.start()
		}
		source.open()
		s.mustDeliver(job, want)
	})
}

func TestIngestionKeepsAwkwardNames(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		s := openSite(t, manager, nil)
		want := named("עיר/אריח.b3dm", "עיר/caf\u00e9", "עיר/cafe\u0301", "עיר/two\nlines", "עיר/cr\r", "עיר/ a +%20&<\"\\ ",
			"עיר/.hidden", "עיר/\x03", "עיר/"+strings.Repeat("n", 255)).write(t, s.inbox)
		s.mustDeliver(s.ingest("id", "עיר"), want)
	})
}

func TestBadLinksAreReportedAndStopNoOtherFile(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		s := openSite(t, manager, nil)
		want := tree{"m/tileset.json": emptyTileset, "m/d/z.b3dm": "z"}.write(t, s.inbox)
		for link, target := range map[string]string{"m/dangling": "absent", "m/self": "self", "m/d/loop": ".."} {
			check(t, os.Symlink(target, filepath.Join(s.inbox, link)))
		}
		job := s.ingest("id", "m")
		s.mustReport(s.awaitIdle(job), "m/dangling", "m/self", "m/d/loop")
		s.mustHaveDelivered(job, want)
	})
}

func TestFolderMarkersAreNotFiles(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		s := openSite(t, manager, asInbox(t, keyList{"m/", "m/d/", "m/d/a.b3dm", "m/e/"}))
		s.mustDeliver(s.ingest("id", "m"), named("m/d/a.b3dm"))
	})
}

func TestSimultaneousListingsCountTheirOwnFiles(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		northKeys, north := pagedKeys("north", 7)
		southKeys, south := pagedKeys("south", 12)
		source := newGate(append(northKeys, southKeys...), isLaterPage)
		s := openSite(t, manager, asInbox(t, source))
		first, second := s.ingest("one", "north"), s.ingest("two", "south")
		source.await(t, 2)
		source.open()
		s.mustDeliver(first, north)
		s.mustDeliver(second, south)
	})
}

func TestPathsThatLeaveTheStoreAreRefused(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		s := openSite(t, manager, nil)
		named("inbox/m/a.b3dm", "beside/a.b3dm").write(t, filepath.Dir(s.inbox))
		for _, bad := range []string{"..", "../beside", "m/../../beside", "", "m\x00"} {
			s.mustPost(http.StatusBadRequest, ingestionRoute, ingestion("id", bad))
			s.mustPost(http.StatusBadRequest, ingestionRoute, ingestion(bad, "m"))
		}
		s.mustPost(http.StatusBadRequest, "/api/syncs", object{"path": "../beside"})
		s.mustPost(http.StatusBadRequest, "/api/syncs", object{"path": "m", "destinationPath": "../beside"})
		s.mustPost(http.StatusBadRequest, "/api/syncs", object{"path": "m", "paths": []string{"../../beside/a.b3dm"}})
		if jobs := decode[[]syncJob](t, get(t, s.url+"/api/syncs")); len(jobs) > 0 || (manager != nil && len(manager.Jobs()) > 0) {
			t.Errorf("a refused request made a job: %+v", jobs)
		}
	})
}

func TestBlacklistMatchesWholeExtensionsInAnyCase(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		for _, setting := range []string{`BLACK_LIST=[tar zip rar bak]`, `BLACK_LIST=["tar","zip","rar","bak"]`, `FRESHET_SYNC_BLACKLIST=tar, ZIP,rar,bak`} {
			s := openSite(t, manager, nil, setting)
			named("m/a.zip", "m/b.ZIP", "m/d/c.x.tar", "m/e.bak").write(t, s.inbox)
			want := named("m/a.z", "m/a.ar", "m/a.r", "m/a.", "m/zip", "m/a.7z", "m/a.tar.gz", "m/d.zip/a").write(t, s.inbox)
			s.mustDeliver(s.ingest(md5Of([]byte(setting)), "m"), want)
		}
	})
}

func TestJobAbortedWhileListingStaysAborted(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		keys, _ := pagedKeys("m", 10)
		source := newGate(keys, isLaterPage)
		s := openSite(t, manager, asInbox(t, source))
		job := s.ingest("id", "m")
		source.await(t, 1)
		if manager != nil {
			s.abortAtManager(job)
		} else {
			call(t, http.MethodPost, s.syncURL(s.own(job))+"/cancel", nil)
		}
		source.open()
		s.awaitIdle(job)
		s.stop() // which waits for whatever is still under way
		s.start()
		if s.mustHold(nil); s.jobStatus(job).Status != "Aborted" || s.own(job).Status != "Aborted" {
			t.Errorf("the job is %+v, and in the list %+v", s.jobStatus(job), s.own(job))
		}
		if manager != nil && s.managed(job).TaskCount > 0 {
			t.Error("tasks were made for an aborted job")
		}
	})
}

func (s *site) abortAtManager(job ticket) {
	s.tb.Helper()
	call(s.tb, http.MethodPost, hostHandler(s.tb, s.manager)+"/tasks/abort/"+job.jobID, nil)
}

func TestOneOfSimultaneousRequestsForAProductWins(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		s := openSite(t, manager, asInbox(t, newGate(keyList{"m/a.b3dm"}, isListing)))
		var callers sync.WaitGroup
		models := numbered("id%d", 8)
		replies := make([]reply, len(models))
		for i, modelID := range models {
			request := ingestion("same", "m")
			request["modelId"] = modelID
			callers.Go(func() { replies[i], _ = post(t.Context(), s.url+ingestionRoute, request) }) // an error shows as status 0
		}
		callers.Wait()
		winners := 0
		for _, r := range replies {
			if r.status == http.StatusCreated {
				winners++
			} else if r.status != http.StatusBadRequest || decode[object](t, r.body)["message"] != "Job Validation Failed" {
				t.Errorf("got %d %s", r.status, r.body)
			}
		}
		if winners != 1 || (manager != nil && len(manager.Jobs()) != 1) {
			t.Errorf("%d requests were accepted, or the Job Manager has other than one job", winners)
		}
	})
}
