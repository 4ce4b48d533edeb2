package e2e

import (
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

func TestJobManagerGets100000PathsOnceWithinItsLimits(t *testing.T) {
	t.Parallel()
	const batchNumber, maxConcurrency, files = 120, 4, 100_000
	paths, manager := numbered("m/Data/t_%06d.b3dm", files), standin.NewJobManager()
	manager.Intercept(standin.CreateTask, func(nth int) standin.Fault {
		return standin.Fault{Delay: time.Duration(50/min(nth, 10)) * time.Millisecond} // so that requests overlap
	})
	s := openSite(t, manager, asInbox(t, keyList(paths)), "FRESHET_SYNC_BATCH_NUMBER=120", "FRESHET_SYNC_MAX_CONCURRENCY=4")
	request := ingestion("id", "m")
	job := s.ingestAt(ingestionRoute, request)
	s.mustDeliver(job, named(paths...))
	s.awaitIdle(job)

	managed := s.managed(job)
	mustHaveStoreTriggersBodies(t, managed, request, files)
	sizes := map[int]int{}
	for _, task := range managed.Tasks {
		sizes[len(task.Paths())]++
	}
	if want := (map[int]int{batchNumber: files / batchNumber, files % batchNumber: 1}); !maps.Equal(sizes, want) {
		t.Errorf("the tasks by size are %v, want %v", sizes, want)
	}
	if peak := manager.PeakTaskRequests(); peak != maxConcurrency {
		t.Errorf("%d requests were in flight, want %d", peak, maxConcurrency)
	}
}

func mustHaveStoreTriggersBodies(t *testing.T, job standin.Job, request object, files int) {
	t.Helper()
	parameters := maps.Clone(request)
	parameters["filesCount"] = 0
	mustBeJSON(t, "the job", job.Body, object{
		"resourceId": "id", "version": "1", "type": "Ingestion_New_3D", "domain": "3D", "status": "Pending", "percentage": 0,
		"productName": "product id", "productType": "3DPhotoRealistic", "producerName": "survey", "parameters": parameters,
	})
	descriptions := map[string]bool{}
	for _, task := range job.Tasks {
		descriptions[task.Description] = true
		mustBeJSON(t, "a task", task.Body, object{
			"type": "tilesCopying", "description": task.Description,
			"parameters": object{"paths": task.Paths(), "modelId": "id", "lastIndexError": -1},
		})
	}
	if len(descriptions) != len(job.Tasks) || len(job.Updates) != 1 {
		t.Fatalf("%d tasks have %d descriptions, and the job had %d updates", len(job.Tasks), len(descriptions), len(job.Updates))
	}
	parameters["filesCount"] = files
	mustBeJSON(t, "the update", job.Updates[0].Body, object{"status": "In-Progress", "parameters": parameters})
}

// managedSite has a model that makes 30 tasks.
func managedSite(t *testing.T) (*site, tree) {
	t.Helper()
	s := openSite(t, standin.NewJobManager(), nil, "FRESHET_SYNC_BATCH_NUMBER=3")
	return s, writeModel(t, s.inbox, 90)
}

// faultAt spoils the requests with the given numbers.
func faultAt(faults map[int]standin.Fault) func(int) standin.Fault {
	return func(nth int) standin.Fault { return faults[nth] }
}

func (s *site) mustHaveOneJob() {
	s.tb.Helper()
	if jobs := s.manager.Jobs(); len(jobs) != 1 {
		s.tb.Errorf("the Job Manager has %d jobs", len(jobs))
	}
}

func TestLostRepliesMakeNoSecondJobOrTask(t *testing.T) {
	t.Parallel()
	s, want := managedSite(t)
	lost, busy := standin.Fault{LoseReply: true}, standin.Fault{Refuse: http.StatusServiceUnavailable}
	s.manager.Intercept(standin.CreateJob, faultAt(map[int]standin.Fault{1: lost}))
	s.manager.Intercept(standin.CreateTask, faultAt(map[int]standin.Fault{1: lost, 2: busy, 12: lost, 13: lost, 30: lost}))
	s.manager.Intercept(standin.UpdateJob, faultAt(map[int]standin.Fault{1: lost}))
	job := s.ingest("id", "m")
	s.awaitIdle(job)
	s.mustDeliver(job, want)
	s.mustHaveOneJob()
}

func TestKillWhileCreatingTasksMakesNoSecondTask(t *testing.T) {
	t.Parallel()
	for name, loseSpool := range map[string]bool{"spool kept": false, "spool lost": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			paths := numbered("m/%d.b3dm", 90)
			s := openSite(t, standin.NewJobManager(), asInbox(t, shuffling(paths)), "FRESHET_SYNC_BATCH_NUMBER=3", "FRESHET_SYNC_MAX_CONCURRENCY=4")
			s.manager.Intercept(standin.CreateTask, func(nth int) standin.Fault { return standin.Fault{Hang: nth > 10} })
			job := s.ingest("id", "m")
			testenv.Eventually(t, func() string {
				return testenv.Unless(s.managed(job).TaskCount == 14, "want ten tasks answered and four not")
			})
			s.kill()
			if s.manager.Intercept(standin.CreateTask, nil); loseSpool {
				s.removeSpool()
			}
			s.start()
			s.mustDeliver(job, named(paths...))
			s.mustHaveOneJob()
		})
	}
}

// shuffling lists one page of keys in a new order each time, as a store may.
func shuffling(keys keyList) http.Handler {
	var listings atomic.Uint64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys := slices.Clone(keys)
		rand.New(rand.NewPCG(listings.Add(1), 0)).Shuffle(len(keys), reflect.Swapper(keys))
		keys.ServeHTTP(w, r)
	})
}

func TestRefusedTaskFailsTheJobAndRetryMakesTheRest(t *testing.T) {
	t.Parallel()
	s, want := managedSite(t)
	s.manager.Intercept(standin.CreateTask, func(nth int) standin.Fault {
		if nth > 10 {
			return standin.Fault{Refuse: http.StatusBadRequest}
		}
		return standin.Fault{}
	})
	job := s.ingest("id", "m")
	s.mustFail(job, "refused by the stand-in")
	own := s.awaitIdle(job)
	s.manager.Intercept(standin.CreateTask, nil)
	call(t, http.MethodPost, s.syncURL(own)+"/retry", nil)
	s.awaitIdle(job)
	s.mustDeliver(job, want)
}

func TestJobAbortedWhileCreatingTasksStaysAborted(t *testing.T) {
	t.Parallel()
	s, _ := managedSite(t)
	aborted := make(chan struct{})
	s.manager.Intercept(standin.CreateTask, func(int) standin.Fault {
		select {
		case <-aborted:
		case <-t.Context().Done():
		}
		return standin.Fault{}
	})
	job := s.ingest("id", "m")
	testenv.Eventually(t, func() string {
		return testenv.Unless(s.manager.Requests(standin.CreateTask) > 0, "no task is being made")
	})
	s.abortAtManager(job)
	close(aborted)
	if s.awaitIdle(job); s.managed(job).Status != "Aborted" {
		t.Errorf("the job is %s", s.managed(job).Status)
	}
}

// JSON would turn such a name into another, for which the worker would look in vain.
func TestNameThatIsNotUTF8IsReportedInsteadOfSent(t *testing.T) {
	t.Parallel()
	s, want := managedSite(t)
	check(t, os.WriteFile(filepath.Join(s.inbox, "m", "caf\xe9"), nil, 0o644))
	job := s.ingest("id", "m")
	own := s.awaitIdle(job)
	if paths := tree(s.failures(own)).paths(); own.FilesFailed != 1 || len(paths) != 1 || !strings.HasPrefix(paths[0], "m/caf") {
		t.Errorf("%d files failed, and the list has %q", own.FilesFailed, paths)
	}
	s.mustHaveDelivered(job, want)
}

func TestSyncGoesToTheJobManagerToo(t *testing.T) {
	t.Parallel()
	s, want := managedSite(t)
	own := s.awaitSync(s.startSync(object{"path": "m", "destinationPath": "id"}), "it handed over", idle)
	job := ticket{own.JobManagerID, "id"}
	s.mustDeliver(job, want)
	if parameters := decode[object](t, s.managed(job).Tasks[0].Parameters); parameters["modelId"] != "id" {
		t.Errorf("a task has %v", parameters)
	}
	s.mustHold(nil)
}

// Where a job-syncer runs, it must find the job In-Progress to publish the model.
func TestJobManagerAloneCompletesItsJob(t *testing.T) {
	t.Parallel()
	s, want := managedSite(t)
	job := s.ingest("id", "m")
	own, jobURL := s.awaitIdle(job), hostHandler(t, s.manager)+"/jobs/"+job.jobID
	put := func(address, body string) {
		if r, err := sendBody(t.Context(), http.MethodPut, address, "application/json", strings.NewReader(body)); err != nil || r.status != http.StatusOK {
			t.Fatalf("PUT %s: %d %s, %v", address, r.status, r.body, err)
		}
	}
	for _, task := range s.managed(job).Tasks {
		put(jobURL+"/tasks/"+task.ID, `{"status":"Completed","parameters":{"modelId":"id","lastIndexError":-1}}`)
	}
	s.awaitSync(own, "every file copied", func(own syncJob) bool { return own.FilesCopied == len(want) })
	if status := s.jobStatus(job).Status; status != "In-Progress" {
		t.Errorf("the job is %s", status)
	}
	put(jobURL, `{"status":"Completed","percentage":100}`)
	if got := s.jobStatus(job); got != (jobStatus{"Completed", 100}) {
		t.Errorf("the job is %+v", got)
	}
	s.ingest("id", "m") // the name is free at once
	mustCount(t, s.awaitStatus(own, "Completed"), want.copied(3))
}

func TestTaskThatLandsAfterARestartIsNotMadeTwice(t *testing.T) {
	t.Parallel()
	s, want := managedSite(t)
	s.manager.Intercept(standin.CreateTask, faultAt(map[int]standin.Fault{10: {Delay: time.Second}}))
	job := s.ingest("id", "m")
	testenv.Eventually(t, func() string {
		return testenv.Unless(s.managed(job).TaskCount == 29, "want all tasks but the slow one")
	})
	s.kill()
	s.start()
	s.awaitIdle(job)
	testenv.Eventually(t, func() string {
		return testenv.Unless(s.managed(job).TaskCount == s.manager.Requests(standin.CreateTask), "a request has yet to land")
	})
	s.mustDeliver(job, want)
}
