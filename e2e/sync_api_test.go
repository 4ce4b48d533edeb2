package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

// object is a JSON object.
type object = map[string]any

func post(ctx context.Context, address string, body object) (reply, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return reply{}, err
	}
	return sendBody(ctx, http.MethodPost, address, "application/json", bytes.NewReader(data))
}

// mustPost returns the body of a reply that must have the given status.
func (s *server) mustPost(status int, route string, body object) []byte {
	s.tb.Helper()
	r, err := post(s.tb.Context(), s.url+route, body)
	check(s.tb, err)
	if r.status != status {
		s.tb.Fatalf("POST %s %.300v: want %d, got %d %s", route, body, status, r.status, r.body)
	}
	return r.body
}

// site is a server whose default stores, inbox and synced, are folders of the
// test's unless the settings say otherwise.
type site struct {
	*server
	inbox, synced string
	manager       *standin.JobManager // nil if the server does the copying
}

func newSite(tb testing.TB, settings ...string) *site {
	tb.Helper()
	return openSite(tb, nil, nil, settings...)
}

// openSite adds stores, given as URLs by name, or replaces the default ones.
func openSite(tb testing.TB, manager *standin.JobManager, stores map[string]string, settings ...string) *site {
	tb.Helper()
	dir := tb.TempDir()
	s := &site{inbox: filepath.Join(dir, "inbox"), synced: filepath.Join(dir, "synced"), manager: manager}
	check(tb, os.Mkdir(s.inbox, 0o755))
	check(tb, os.Mkdir(s.synced, 0o755))
	urls := map[string]string{"inbox": folderURL(s.inbox), "synced": folderURL(s.synced)}
	maps.Copy(urls, stores)
	setting := "FRESHET_STORES="
	for name, address := range urls {
		setting += name + "=" + address + ","
	}
	settings = append(settings, setting[:len(setting)-1])
	if manager != nil {
		settings = append(settings, "FRESHET_JOB_MANAGER_URL="+hostHandler(tb, manager))
	}
	s.server = serve(tb, newUpstream(tb), settings...)
	return s
}

func folderURL(dir string) string { return (&url.URL{Scheme: "file", Path: dir}).String() }

func hostHandler(tb testing.TB, handler http.Handler) string {
	host := httptest.NewServer(handler)
	tb.Cleanup(host.Close)
	return host.URL
}

// eachMode runs a test on the built-in queue, where the manager is nil, and on
// an outside Job Manager.
func eachMode(t *testing.T, test func(t *testing.T, manager *standin.JobManager)) {
	t.Parallel()
	t.Run("built-in", func(t *testing.T) { t.Parallel(); test(t, nil) })
	t.Run("job-manager", func(t *testing.T) { t.Parallel(); test(t, standin.NewJobManager()) })
}

// syncJob has the fields of the API's job that the tests look at.
type syncJob struct {
	ID, Status, Stage, Reason, Warning, JobManagerID string
	FilesListed, FilesDeleted, Progress              int
	BytesPerSecond                                   int64
	Created, Started, Ended                          time.Time
	counters
}

type counters struct {
	Percentage                                         float64
	TaskCount, CompletedTasks                          int
	FilesTotal, FilesCopied, FilesSkipped, FilesFailed int
	FilesMissing, FilesExcluded                        int
	BytesTotal, BytesCopied                            int64
}

func (j syncJob) ended() bool { return j.Status != "Pending" && j.Status != "In-Progress" }

func (s *server) startSync(request object) syncJob {
	s.tb.Helper()
	return decode[syncJob](s.tb, s.mustPost(http.StatusOK, "/api/syncs", request))
}

func (s *server) syncURL(job syncJob) string { return s.url + "/api/syncs/" + job.ID }

// awaitSync returns the job once it is as wanted.
func (s *server) awaitSync(job syncJob, wanted string, is func(syncJob) bool) syncJob {
	s.tb.Helper()
	testenv.Eventually(s.tb, func() string {
		if job = decode[syncJob](s.tb, get(s.tb, s.syncURL(job))); job.ended() && !is(job) {
			s.tb.Fatalf("want %s; the job ended as %+v, with the failures %.500q", wanted, job, fmt.Sprint(s.failures(job)))
		}
		return testenv.Unless(is(job), "want %s; the job is %+v", wanted, job)
	})
	return job
}

func (s *server) awaitStatus(job syncJob, status string) syncJob {
	s.tb.Helper()
	return s.awaitSync(job, status, func(job syncJob) bool { return job.Status == status })
}

// runSync returns a new job once it has ended, which must be with this status.
func (s *server) runSync(status string, request object) syncJob {
	s.tb.Helper()
	return s.awaitStatus(s.startSync(request), status)
}

// failures returns reasons by path.
func (s *server) failures(job syncJob) map[string]string {
	s.tb.Helper()
	reasons := map[string]string{}
	for _, failure := range decode[[]struct{ Path, Reason string }](s.tb, get(s.tb, s.syncURL(job)+"/failures")) {
		reasons[failure.Path] = failure.Reason
	}
	return reasons
}

// mustReport fails unless just these paths are listed as failures, each with a reason.
func (s *server) mustReport(job syncJob, paths ...string) {
	s.tb.Helper()
	failures := s.failures(job)
	mustList(s.tb, "the failures", slices.Collect(maps.Keys(failures)), paths)
	if slices.Contains(slices.Collect(maps.Values(failures)), "") {
		s.tb.Errorf("a failure has no reason: %q", failures)
	}
}

func mustCount(tb testing.TB, job syncJob, want counters) {
	tb.Helper()
	if job.counters != want {
		tb.Errorf("the job counts\n%+v, want\n%+v", job.counters, want)
	}
}

// mustList compares lists in any order.
func mustList(tb testing.TB, what string, got, want []string) {
	tb.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	if same < max(len(got), len(want)) {
		tb.Errorf("%s: got %d, want %d; they part at %q, want %q",
			what, len(got), len(want), got[same:min(same+5, len(got))], want[same:min(same+5, len(want))])
	}
}
