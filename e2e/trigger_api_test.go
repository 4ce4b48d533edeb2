package e2e

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

const (
	ingestionRoute = "/jobOperations/ingestion"
	emptyTileset   = `{"asset":{"version":"1.0"},"root":{}}`
)

// ingestion is a request with all that Store Trigger requires. The product is
// named after the model.
func ingestion(modelID, path string) object {
	return object{"modelId": modelID, "pathToTileset": path, "tilesetFilename": "tileset.json", "metadata": object{
		"productName": "product " + modelID, "productType": "3DPhotoRealistic", "producerName": "survey",
		"sourceDateStart": "2024-01-01T00:00:00Z", "sourceDateEnd": "2024-02-01T00:00:00Z",
		"maxAccuracyCE90": 4, "absoluteAccuracyLE90": 2.5, "sensors": []string{"camera"}, "region": []string{"north"},
		"footprint": object{"type": "Polygon", "coordinates": [][][2]float64{{{1.5, 42.5}, {1.6, 42.5}, {1.6, 42.6}, {1.5, 42.5}}}},
		"srsId":     "4326", "srsName": "WGS84GEO", "classification": "4",
		"productionSystem": "mesh", "productionSystemVer": "1", "productSource": path,
	}}
}

// ticket is what a caller of Store Trigger has to follow a job by.
type ticket struct{ jobID, modelID string }

func (s *site) ingest(modelID, path string) ticket {
	s.tb.Helper()
	return s.ingestAt(ingestionRoute, ingestion(modelID, path))
}

func (s *site) ingestAt(route string, request object) ticket {
	s.tb.Helper()
	reply := decode[map[string]string](s.tb, s.mustPost(http.StatusCreated, route, request))
	if reply["jobId"] == "" || reply["jobID"] != reply["jobId"] || reply["status"] != "Pending" {
		s.tb.Fatalf("the reply is %q", reply)
	}
	return ticket{reply["jobId"], request["modelId"].(string)}
}

type jobStatus struct {
	Status     string
	Percentage float64
}

func (s *site) jobStatus(job ticket) jobStatus {
	s.tb.Helper()
	return decode[jobStatus](s.tb, get(s.tb, s.url+"/jobStatus/"+job.jobID))
}

func (s *site) awaitJobStatus(job ticket, want string) {
	s.tb.Helper()
	testenv.Eventually(s.tb, func() string {
		got := s.jobStatus(job).Status
		if got != want && (syncJob{Status: got}).ended() {
			s.tb.Fatalf("want the job %s; it is %s: %s", want, got, s.reason(job))
		}
		return testenv.Unless(got == want, "want the job %s; it is %s", want, got)
	})
}

// own returns the server's record of a job.
func (s *site) own(job ticket) syncJob {
	s.tb.Helper()
	for _, own := range decode[[]syncJob](s.tb, get(s.tb, s.url+"/api/syncs")) {
		if own.ID == job.jobID || own.JobManagerID == job.jobID {
			return own
		}
	}
	s.tb.Fatalf("the job %s is not listed", job.jobID)
	return syncJob{}
}

// idle is true once the server has no more to do than watch a Job Manager's workers.
func idle(own syncJob) bool { return own.ended() || (own.JobManagerID != "" && own.Stage == "copying") }

func (s *site) awaitIdle(job ticket) syncJob {
	s.tb.Helper()
	return s.awaitSync(s.own(job), "it ended or handed over", idle)
}

// managed returns the Job Manager's record of a job.
func (s *site) managed(job ticket) standin.Job {
	s.tb.Helper()
	jobs := s.manager.Jobs()
	i := slices.IndexFunc(jobs, func(j standin.Job) bool { return j.ID == job.jobID })
	if i < 0 {
		s.tb.Fatalf("the Job Manager has no job %s", job.jobID)
	}
	return jobs[i]
}

func (s *site) reason(job ticket) string {
	s.tb.Helper()
	if s.manager != nil {
		return s.managed(job).Reason
	}
	return s.own(job).Reason
}

// mustFail waits for a job to fail with a reason that has the given text.
func (s *site) mustFail(job ticket, text string) {
	s.tb.Helper()
	s.awaitJobStatus(job, "Failed")
	if reason := s.reason(job); !strings.Contains(reason, text) {
		s.tb.Errorf("the reason %q does not say %q", reason, text)
	}
}

// mustDeliver waits for a job to succeed with just these files of the source.
func (s *site) mustDeliver(job ticket, want tree) {
	s.tb.Helper()
	if s.manager != nil {
		s.awaitJobStatus(job, "In-Progress")
	} else {
		s.awaitJobStatus(job, "Completed")
		if own := s.own(job); own.FilesTotal != len(want) || own.FilesCopied != len(want) {
			s.tb.Errorf("want %d files copied; the job is %+v", len(want), own)
		}
	}
	s.mustHaveDelivered(job, want)
}

// mustHaveDelivered looks in the tasks, or else in the destination, where the
// model's id stands for each path's first segment.
func (s *site) mustHaveDelivered(job ticket, want tree) {
	s.tb.Helper()
	if s.manager != nil {
		mustHaveTasks(s.tb, s.managed(job), want.paths())
		return
	}
	renamed := tree{}
	for path, content := range want {
		_, rest, _ := strings.Cut(path, "/")
		renamed[rest] = content
	}
	readTree(s.tb, filepath.Join(s.synced, job.modelID)).mustEqual(s.tb, renamed)
}

// mustHaveTasks fails unless the tasks hold each path once, and the job left
// Pending only after the last of them was made.
func mustHaveTasks(tb testing.TB, job standin.Job, want []string) {
	tb.Helper()
	var paths []string
	for _, task := range job.Tasks {
		paths = append(paths, task.Paths()...)
	}
	mustList(tb, "the paths in tasks", paths, want)
	if count := decode[struct{ FilesCount int }](tb, job.Parameters).FilesCount; count != len(want) {
		tb.Errorf("filesCount is %d, want %d", count, len(want))
	}
	for _, update := range job.Updates {
		if update.Status == "Completed" || (update.Status == "In-Progress" && update.TaskCount != job.TaskCount) {
			tb.Errorf("the job was %s with %d of %d tasks", update.Status, update.TaskCount, job.TaskCount)
		}
	}
}

func mustBeJSON(tb testing.TB, what string, got []byte, want object) {
	tb.Helper()
	wanted, err := json.Marshal(want)
	check(tb, err)
	if !reflect.DeepEqual(decode[any](tb, got), decode[any](tb, wanted)) {
		tb.Fatalf("%s is\n%.2000s, want\n%.2000s", what, got, wanted)
	}
}
