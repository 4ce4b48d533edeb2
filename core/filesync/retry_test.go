package filesync

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"freshet/core/db"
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
		must(0, r.plan(ctx, ref{first.number}))
		must(0, r.drain(ctx, lane{first.number, "only"}))
		must(0, r.plan(ctx, ref{j.number}))
		g := must(r.claim(ctx, lane{j.number, "only"}, 2))
		r.copyGroup(ctx, g)
		must(0, r.settle(ctx, g))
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
		if again := must(r.Retry(r.Context(), j.ID)); again.Active() || again.round != j.round {
			r.Errorf("a job with nothing amiss was taken up: %+v", again)
		}
	})
}

func TestRetryWaitsForTheLanesOfTheRoundBefore(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 2)
		ctx, j := r.Context(), r.start(Request{Path: "m"})
		must(0, r.plan(ctx, ref{j.number}))
		late := must(r.claim(ctx, lane{j.number, "late"}, 2))
		r.copyGroup(ctx, late)
		must(r.Cancel(ctx, j.ID))
		must(r.Retry(ctx, j.ID))

		brief, stop := context.WithTimeout(ctx, watchInterval)
		defer stop()
		if err := r.plan(brief, ref{j.number}); err == nil || must(r.Batches(ctx, j, db.Page{Limit: 1}))[0].Status != InProgress {
			r.Fatalf("the plan went past a claim, and ended with %v", err)
		}
		must(0, r.settle(ctx, late))
		r.run()
		r.expect(j, "Completed 0+2+0/2")
	})
}
