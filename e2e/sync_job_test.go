package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"freshet/core/testenv"
)

func TestSyncCopiesAModelAndThenSkipsIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	want := writeModel(t, s.inbox, 250)
	job := s.runSync("Completed", object{"path": "m"})
	s.mustHold(want)
	mustCount(t, job, want.copied(100))
	last := decode[[]object](t, get(t, s.syncURL(job)+"/tasks?offset=2&limit=5"))
	if len(last) != 1 || last[0]["status"] != "Completed" || last[0]["files"] != 50.0 {
		t.Errorf("the tasks after the second are %v", last)
	}

	skipped := want.copied(100)
	skipped.FilesSkipped, skipped.FilesCopied, skipped.BytesCopied = len(want), 0, 0
	mustCount(t, s.runSync("Completed", object{"path": "m"}), skipped)
}

func TestFilesThatTheTilesetLacksAreAWarning(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	want := writeModel(t, s.inbox, 20)
	lost := want.paths()[2]
	check(t, os.Remove(filepath.Join(s.inbox, lost)))
	delete(want, lost)
	job := s.runSync("Completed", object{"path": "m"})
	s.mustReport(job, lost)
	if s.mustHold(want); job.FilesMissing != 1 || job.FilesFailed != 0 || job.Warning == "" {
		t.Errorf("the job is %+v", job)
	}
}

func TestPatternsChooseFilesAndADryRunWritesNone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	named("m/old.b3dm", "m/notes.txt").write(t, s.inbox)
	want := named("m/a.b3dm", "m/d/b.b3dm", "m/c.zip").write(t, s.inbox)
	request := object{"path": "m", "include": []string{"*.b3dm", "*.zip"}, "exclude": []string{"old*"}, "dryRun": true}
	if job := s.runSync("Completed", request); job.FilesTotal != 3 || job.FilesExcluded != 2 {
		t.Errorf("the dry run is %+v", job)
	}
	s.mustHold(nil)
	delete(request, "dryRun")
	s.runSync("Completed", request)
	s.mustHold(want)
}

func TestRetryCopiesWhatFailedAndWhatChanged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	want := named(numbered("m/%d", 10)...).write(t, s.inbox)
	named("m/4/in the way").write(t, s.synced)
	job := s.runSync("Failed", object{"path": "m", "batchNumber": 4})
	s.mustReport(job, "m/4")

	check(t, os.RemoveAll(filepath.Join(s.synced, "m/4")))
	changes := tree{"m/1": "one", "m/added": "new"}.write(t, s.inbox)
	maps.Copy(want, changes)
	call(t, http.MethodPost, s.syncURL(job)+"/retry", nil)
	job = s.awaitStatus(job, "Completed")
	s.mustReport(job)
	s.mustHold(want)
	counts := want.copied(4)
	counts.FilesCopied, counts.FilesSkipped, counts.BytesCopied = 3, 8, 9
	mustCount(t, job, counts)
}

func TestCancelStopsCopyingWithoutWaitingForTheSource(t *testing.T) {
	t.Parallel()
	paths := numbered("m/%03d", 300)
	source := newGate(keyList(paths), func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/models/m/1") })
	s := openSite(t, nil, asInbox(t, source))
	job := s.startSync(object{"path": "m", "batchNumber": 10})
	source.await(t, 1)
	call(t, http.MethodPost, s.syncURL(job)+"/cancel", nil)
	s.awaitStatus(job, "Aborted")
	testenv.Eventually(t, func() string { return testenv.Unless(source.waiting.Load() == 0, "reads of the source go on") })
	s.stop()
	for path, content := range readTree(t, s.synced) {
		if content != path {
			t.Errorf("%s is left with %q", path, content)
		}
	}
}
