package filesync

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"freshet/core/db"
	"freshet/core/filesync/internal/syncjob"
)

func (r *rig) expectContent(path, want string) {
	r.Helper()
	if got, err := os.ReadFile(filepath.Join(r.out, path)); string(got) != want {
		r.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func TestRetryOfACancelledResyncCopiesTheSourceAsItIsNow(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 6)
		ctx := r.Context()
		first, j := r.start(Request{Path: "m"}), r.start(Request{Path: "m"})
		must(0, r.planner.Plan(ctx, syncjob.Ref{Sync: first.Number}))
		must(0, r.worker.run(ctx, workerID{first.Number, "only"}))
		must(0, r.planner.Plan(ctx, syncjob.Ref{Sync: j.Number}))
		g := must(r.worker.lease(ctx, workerID{j.Number, "only"}, 2))
		r.worker.copy(ctx, g)
		must(0, r.worker.record(ctx, g))
		r.expect(must(r.Cancel(ctx, j.ID)), "Aborted 0+2+0/6")

		for _, path := range []string{"m/000", "m/001", "m/002", "m/003", "m/added"} {
			r.write(path, "new")
		}
		must(0, os.Remove(filepath.Join(r.in, "m/004")))
		r.run()
		j = r.expect(must(r.Retry(ctx, j.ID)), "Completed 5+1+0/6")
		if j.Bytes.Total != 18 || j.Bytes.Copied != 15 || j.Bytes.Skipped != 3 || j.Batches.Done != 3 || j.Batches.Total != 3 {
			r.Errorf("the job is %+v", j)
		}
		for _, path := range []string{"m/000", "m/001", "m/002", "m/003", "m/added"} {
			r.expectContent(path, "new")
		}
	})
}

func TestRetryForgetsAFailedFileThatWasDeleted(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 2)
		r.onPut = failing("m/001", errors.New("refused"))
		r.run()
		j := r.expect(r.start(Request{Path: "m"}), "Failed 1+0+1/2")
		must(0, os.Remove(filepath.Join(r.in, "m/001")))
		if j = r.expect(must(r.Retry(r.Context(), j.ID)), "Completed 0+1+0/1"); len(r.failures(j)) > 0 {
			r.Errorf("failures: %v", r.failures(j))
		}
	})
}

func TestRetryCopiesARestoredTile(t *testing.T) {
	each(t, func(r *rig) {
		r.write("m/tileset.json", naming("a.glb"))
		r.run()
		j := r.expect(r.start(Request{Path: "m"}), "Completed 1+0+0/1")
		r.write("m/a.glb", "back")
		j = r.expect(must(r.Retry(r.Context(), j.ID)), "Completed 1+1+0/2")
		if r.expectContent("m/a.glb", "back"); j.Warning != "" || j.Files.Missing != 0 || len(r.failures(j)) > 0 {
			r.Errorf("the job is %+v", j)
		}
		if again := must(r.Retry(r.Context(), j.ID)); again.Active() || again.Generation != j.Generation {
			r.Errorf("a job with nothing amiss was taken up: %+v", again)
		}
	})
}

func TestRetryWaitsForTheWorkersOfTheGenerationBefore(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 2)
		ctx, j := r.Context(), r.start(Request{Path: "m"})
		must(0, r.planner.Plan(ctx, syncjob.Ref{Sync: j.Number}))
		late := must(r.worker.lease(ctx, workerID{j.Number, "late"}, 2))
		r.worker.copy(ctx, late)
		must(r.Cancel(ctx, j.ID))
		must(r.Retry(ctx, j.ID))

		brief, stop := context.WithTimeout(ctx, syncjob.WatchInterval)
		defer stop()
		if err := r.planner.Plan(brief, syncjob.Ref{Sync: j.Number}); err == nil || must(r.Batches(ctx, j, db.Page{Limit: 1}))[0].Status != InProgress {
			r.Fatalf("the plan went past a lease, and ended with %v", err)
		}
		must(0, r.worker.record(ctx, late))
		r.run()
		r.expect(j, "Completed 0+2+0/2")
	})
}
