package filesync

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/uuid"

	"freshet/core/fault"
	"freshet/core/jobmanager"
	"freshet/standin"
)

func withManager(t *testing.T, test func(*rig, *standin.JobManager)) {
	var manager *standin.JobManager
	each(t, func(r *rig) { test(r, manager) }, func(cfg *Config) {
		manager = standin.NewJobManager()
		server := httptest.NewServer(manager)
		t.Cleanup(server.Close)
		cfg.Manager = ManagerConfig{server.URL, "copy", "tiles", "delete", "model"}
	})
}

func ingestion(folder string) Ingestion {
	return Ingestion{uuid.NewString(), folder, "tileset.json", Product{Name: "town"}, json.RawMessage(`{"productName":"town"}`)}
}

func faultAt(n int, fault standin.Fault) func(int) standin.Fault {
	return func(nth int) standin.Fault {
		if nth == n {
			return fault
		}
		return standin.Fault{}
	}
}

func TestJobFollowsTheManagersWorkers(t *testing.T) {
	withManager(t, func(r *rig, manager *standin.JobManager) {
		manager.Intercept(standin.CreateJob, faultAt(1, standin.Fault{LoseReply: true}))
		manager.Intercept(standin.CreateTask, faultAt(2, standin.Fault{LoseReply: true}))
		r.fill("m", 4)
		r.run()
		ctx := r.Context()
		j := r.await(must(r.Ingest(ctx, ingestion("m"))), func(j Job) bool { return j.Status == InProgress })
		if _, err := r.Ingest(ctx, ingestion("m")); err == nil || err.Error() != "Job Validation Failed" {
			r.Errorf("a second job for the product: %v", err)
		}
		remote := manager.Jobs()
		if len(remote) != 1 || len(remote[0].Tasks) != 2 || remote[0].ID != j.RemoteID {
			r.Fatalf("the Job Manager has %+v", remote)
		}
		report := func(job Status, tasks ...Status) {
			for i, status := range tasks {
				must(0, r.manager.UpdateTask(ctx, j.RemoteID, remote[0].Tasks[i].ID, jobmanager.Change{Status: string(status)}))
			}
			must(0, r.manager.Update(ctx, j.RemoteID, jobmanager.Change{Status: string(job)}))
		}
		report(Failed, Completed, Failed)
		r.expect(j, "Failed 2+0+0/4")
		must(r.Retry(ctx, j.RemoteID))
		if status, _, err := r.Progress(ctx, j.RemoteID); status != InProgress || manager.Jobs()[0].PendingTasks != 1 {
			r.Errorf("after the retry: %s, %v", status, err)
		}
		report(Completed, Completed, Completed)
		r.expect(j, "Completed 4+0+0/4")
		r.expectFiles()
	})
}

func TestEndsReachTheManager(t *testing.T) {
	withManager(t, func(r *rig, manager *standin.JobManager) {
		r.run()
		ctx, remoteIs := r.Context(), func(status Status) func(Job) bool {
			return func(Job) bool { return manager.Jobs()[0].Status == string(status) }
		}
		j := r.await(must(r.Ingest(ctx, ingestion("late"))), remoteIs(Failed))
		if reason := manager.Jobs()[0].Reason; !strings.Contains(reason, "does not exist") {
			r.Errorf("reason: %s", reason)
		}
		r.fill("late", 1)
		r.await(must(r.Retry(ctx, j.ID)), remoteIs(InProgress))
		r.await(must(r.Cancel(ctx, j.ID)), remoteIs(Aborted))
		if _, err := r.Retry(ctx, j.ID); fault.CodeOf(err) != fault.Conflict {
			r.Errorf("retry after an abort: %v", err)
		}
	})
}

func TestCallerLearnsOfARefusalAndNothingLingers(t *testing.T) {
	withManager(t, func(r *rig, manager *standin.JobManager) {
		r.run()
		for _, status := range []int{http.StatusRequestEntityTooLarge, http.StatusBadGateway} {
			manager.Intercept(standin.CreateJob, func(int) standin.Fault { return standin.Fault{Refuse: status} })
			if _, err := r.Ingest(r.Context(), ingestion("m")); jobmanager.Status(err) != status {
				r.Errorf("got %v, want %d", err, status)
			}
		}
		manager.Intercept(standin.CreateJob, nil)
		model, product := uuid.NewString(), Product{Name: "town", ID: "p", Version: 1}
		must(r.Delete(r.Context(), model, product))
		if _, err := r.Delete(r.Context(), model, product); fmt.Sprint(err) != "Delete Job Validation Failed" || len(manager.Jobs()) != 1 {
			r.Errorf("a second deletion: %v", err)
		}
	})
}
