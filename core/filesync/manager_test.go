package filesync

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"freshet/core/demo/standin"
	"freshet/core/fault"
	"freshet/core/filesync/remote"
	"freshet/core/jobmanager"
)

func withManager(t *testing.T, test func(*rig, *standin.JobManager)) {
	var manager *standin.JobManager
	each(t, func(r *rig) { test(r, manager) }, func(cfg *Config) {
		manager = standin.NewJobManager()
		server := httptest.NewServer(manager)
		t.Cleanup(server.Close)
		cfg.Manager = ManagerConfig{URL: server.URL, CopyJob: "copy", CopyTask: "tiles", DeleteJob: "delete", DeleteTask: "model"}
	})
}

func ingestion(folder string) remote.Ingestion {
	return remote.Ingestion{
		ModelID: uuid.NewString(), Folder: folder, Tileset: "tileset.json", Product: remote.Product{Name: "town"}, Metadata: json.RawMessage(`{"productName":"town"}`),
	}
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
		j := r.await(must(r.Trigger.Ingest(ctx, ingestion("m"))), func(j Job) bool { return j.Status == InProgress })
		if _, err := r.Trigger.Ingest(ctx, ingestion("m")); err == nil || err.Error() != "Job Validation Failed" {
			r.Errorf("a second job for the product: %v", err)
		}
		remote := manager.Jobs()
		if len(remote) != 1 || len(remote[0].Tasks) != 2 || remote[0].ID != j.RemoteID {
			r.Fatalf("the Job Manager has %+v", remote)
		}
		report := func(job Status, tasks ...Status) {
			for i, status := range tasks {
				must(0, r.client.UpdateTask(ctx, j.RemoteID, manager.Jobs()[0].Tasks[i].ID, jobmanager.Change{Status: string(status)}))
			}
			must(0, r.client.Update(ctx, j.RemoteID, jobmanager.Change{Status: string(job)}))
		}
		report(Failed, Completed, Failed)
		r.expect(j, "Failed 2+0+0/4")
		must(0, os.Rename(filepath.Join(r.in, "m/003"), filepath.Join(r.in, "m/new")))
		r.await(must(r.Retry(ctx, j.RemoteID)), func(j Job) bool { return j.Status == InProgress })
		if status, _, err := r.manager.Progress(ctx, j.RemoteID); status != InProgress || pendingPaths(manager) != "m/000 m/001 m/002 m/new" {
			r.Errorf("after the retry: %s, %v, with tasks for %s", status, err, pendingPaths(manager))
		}
		report(Completed, Completed, Completed)
		r.expect(j, "Completed 4+0+0/4")
		r.expectFiles()
	})
}

// pendingPaths returns what the workers could take now.
func pendingPaths(manager *standin.JobManager) string {
	var paths []string
	for _, task := range manager.Jobs()[0].Tasks {
		if Status(task.Status) == Pending {
			paths = append(paths, task.Paths()...)
		}
	}
	slices.Sort(paths)
	return strings.Join(paths, " ")
}

func TestWorkersGetATilesetOnlyAfterAllThatItNames(t *testing.T) {
	withManager(t, func(r *rig, manager *standin.JobManager) {
		r.write("m/tileset.json", naming("inner"))
		r.write("m/inner", naming("a.glb"))
		r.write("m/a.glb", "tile")
		r.run()
		ctx := r.Context()
		j := r.await(r.start(Request{Path: "m", BatchSize: 1}), func(j Job) bool { return j.Status == InProgress })
		work := func(path string, result Status) {
			r.await(j, func(Job) bool { return pendingPaths(manager) != "" })
			if got := pendingPaths(manager); got != path {
				r.Fatalf("the workers could take %s, want %s", got, path)
			}
			tasks := manager.Jobs()[0].Tasks
			task := tasks[slices.IndexFunc(tasks, func(task standin.Task) bool { return task.Paths()[0] == path })]
			must(0, r.client.UpdateTask(ctx, j.RemoteID, task.ID, jobmanager.Change{Status: string(result)}))
		}
		work("m/a.glb", Completed)
		work("m/inner", Failed)
		if r.await(j, func(j Job) bool { return j.Batches.Failed == 1 }); pendingPaths(manager) != "" {
			r.Fatalf("after a failure the workers could take %s", pendingPaths(manager))
		}
		must(0, r.client.Update(ctx, j.RemoteID, jobmanager.Change{Status: string(Failed)}))
		r.await(j, func(Job) bool { return manager.Jobs()[0].AbortedTasks == 1 })
		r.await(must(r.Retry(ctx, j.ID)), func(j Job) bool { return j.Status == InProgress })
		for _, path := range []string{"m/a.glb", "m/inner", "m/tileset.json"} {
			work(path, Completed)
		}
	})
}

func TestAModelWithATileThatWorkersCannotTakeIsNotHandedOver(t *testing.T) {
	withManager(t, func(r *rig, manager *standin.JobManager) {
		r.write("m/tileset.json", naming("a.glb"))
		must(0, os.Symlink("nowhere", filepath.Join(r.in, "m/a.glb")))
		r.run()
		j := r.expect(r.start(Request{Path: "m"}), "Failed 0+0+1/2")
		if !strings.Contains(j.Reason, `"m/a.glb"`) || manager.Jobs()[0].TaskCount > 0 {
			r.Errorf("%d tasks were made before: %s", manager.Jobs()[0].TaskCount, j.Reason)
		}
	})
}

func TestEndsReachTheManager(t *testing.T) {
	withManager(t, func(r *rig, manager *standin.JobManager) {
		r.run()
		ctx, remoteIs := r.Context(), func(status Status) func(Job) bool {
			return func(Job) bool { return manager.Jobs()[0].Status == string(status) }
		}
		j := r.await(must(r.Trigger.Ingest(ctx, ingestion("late"))), remoteIs(Failed))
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
			if _, err := r.Trigger.Ingest(r.Context(), ingestion("m")); jobmanager.Status(err) != status {
				r.Errorf("got %v, want %d", err, status)
			}
		}
		manager.Intercept(standin.CreateJob, nil)
		model, product := uuid.NewString(), remote.Product{Name: "town", ID: "p", Version: 1}
		must(r.Trigger.Delete(r.Context(), model, product))
		if _, err := r.Trigger.Delete(r.Context(), model, product); fmt.Sprint(err) != "Delete Job Validation Failed" || len(manager.Jobs()) != 1 {
			r.Errorf("a second deletion: %v", err)
		}
	})
}
