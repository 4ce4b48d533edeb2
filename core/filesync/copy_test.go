package filesync

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/syncjob"
)

func TestTransientFailureIsTriedAgainAlone(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 4)
		var puts, bad atomic.Int64
		r.onPut = func(_ context.Context, path string) error {
			if puts.Add(1); path == "m/001" && bad.Add(1) <= 2 {
				return syscall.EIO
			}
			return nil
		}
		r.run()
		j := r.expect(r.start(Request{Path: "m"}), "Completed 4+0+0/4")
		if puts.Load() != 6 || j.Bytes.Copied != 12 || j.Batches.Done != 2 {
			r.Errorf("%d writes gave %+v", puts.Load(), j)
		}
	})
}

func TestLastingFailureEndsTheJobAndRetryRedoesOnlyIt(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 4)
		var puts atomic.Int64
		var mended atomic.Bool
		r.onPut = func(_ context.Context, path string) error {
			switch puts.Add(1); {
			case mended.Load():
			case path == "m/001":
				return syscall.EIO
			case path == "m/002":
				return errors.New("no \xff entry")
			}
			return nil
		}
		r.run()
		j := r.expect(r.start(Request{Path: "m", BatchSize: 4}), "Failed 2+0+2/4")
		if got := fmt.Sprint(r.failures(j)); got != `[{m/001 input/output error} {m/002 no \xff entry}]` || puts.Swap(0) != 3+maxAttempts {
			r.Errorf("failures: %s", got)
		}
		if got := must(r.Batches(r.Context(), j, db.Page{Limit: 9})); got[0] != (Batch{Number: 1, Status: Failed, Files: 4, FilesFailed: 2, Attempts: maxAttempts}) {
			r.Errorf("batches: %+v", got)
		}
		mended.Store(true)
		j = r.expect(must(r.Retry(r.Context(), j.ID)), "Completed 2+2+0/4")
		if puts.Load() != 2 || len(r.failures(j)) != 0 || j.Reason != "" {
			r.Errorf("the retry wrote %d files, and left %v and %q", puts.Load(), r.failures(j), j.Reason)
		}
	})
}

func TestCancelledJobIsTakenUpWhereItStopped(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 6)
		var open atomic.Bool
		r.onPut = func(ctx context.Context, _ string) error {
			if !open.Load() {
				<-ctx.Done()
			}
			return ctx.Err()
		}
		r.run()
		j := r.await(r.start(Request{Path: "m"}), func(j Job) bool { return j.Status == InProgress })
		r.expect(must(r.Cancel(r.Context(), j.ID)), "Aborted 0+0+0/6")
		r.await(j, func(j Job) bool {
			return strings.Count(fmt.Sprint(must(r.Batches(r.Context(), j, db.Page{Limit: 9}))), "Aborted") == 3
		})
		r.expectFiles()
		open.Store(true)
		r.expect(must(r.Retry(r.Context(), j.ID)), "Completed 6+0+0/6")
	})
}

func TestWorkerThatLostItsLeaseCountsNothing(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 2)
		ctx, j := r.Context(), r.start(Request{Path: "m"})
		must(0, r.planner.Plan(ctx, syncjob.Ref{Sync: j.Number}))
		id := workerID{j.Number, "only"}
		stale := must(r.worker.lease(ctx, id, 10))
		r.worker.copy(ctx, stale)
		must(0, r.worker.run(ctx, id))
		must(0, r.worker.record(ctx, stale))
		r.expect(j, "Completed 2+0+0/2")
	})
}

func TestSupersededPlanChangesNothing(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 3)
		ctx, j := r.Context(), r.start(Request{Path: "m"})
		stale := must(r.planner.Begin(ctx, j.Number))
		r.run()
		r.expect(j, "Completed 3+0+0/3")
		if err := r.copier.Run(ctx, stale); !errors.Is(err, syncjob.ErrSuperseded) {
			r.Errorf("the stale plan ended with %v", err)
		}
		r.expect(j, "Completed 3+0+0/3")
	})
}

func TestDamagedSpoolIsListedAgain(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 3)
		ctx, j := r.Context(), r.start(Request{Path: "m"})
		a := must(r.planner.Begin(ctx, j.Number))
		source := listing.Source{Store: r.stores.ByName["in"], Folder: "m"}
		must(0, a.Spool.Write(r.planner.MinFree, func(add func(listing.File) error) error { return source.List(ctx, add) }))
		must(0, os.Truncate(string(a.Spool), 40))
		r.run()
		r.expect(j, "Completed 3+0+0/3")
	})
}

func TestRemovingAStrayLinkMendsTheJob(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 1)
		link := filepath.Join(r.in, "m", "loop")
		must(0, os.Symlink(".", link))
		r.run()
		j := r.expect(r.start(Request{Path: "m"}), "Failed 1+0+1/2")
		first := r.failures(j)[0]
		if again := r.failures(r.expect(must(r.Retry(r.Context(), j.ID)), "Failed 0+1+1/2"))[0]; again != first {
			r.Errorf("the reason went from %v to %v", first, again)
		}
		must(0, os.Remove(link))
		r.expect(must(r.Retry(r.Context(), j.ID)), "Completed 0+1+0/1")
	})
}

func TestNamedFilesMayStartAtTheFolderOrTheStore(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 3)
		r.write("n/n/x", "inner")
		r.write("n/x", "outer file")
		r.run()
		r.expect(r.start(Request{Path: "m", DestinationPath: "a", Paths: []string{"000", "./000", "gone"}}), "Failed 1+0+1/2")
		r.expect(r.start(Request{Path: "m", DestinationPath: "b", Paths: []string{"m/001"}}), "Completed 1+0+0/1")
		r.expect(r.start(Request{Paths: []string{"m/002"}}), "Completed 1+0+0/1")
		r.expect(r.start(Request{Path: "m/002", DestinationPath: "one"}), "Completed 1+0+0/1")
		if j := r.expect(r.start(Request{Path: "n", Paths: []string{"n/x"}}), "Completed 1+0+0/1"); j.Bytes.Total != 5 {
			r.Errorf("%d bytes", j.Bytes.Total)
		}
		r.expectFiles("a/000", "b/001", "m/002", "n/n/x", "one")
	})
}

func TestFailedListingIsRetriedFromTheStart(t *testing.T) {
	each(t, func(r *rig) {
		r.run()
		j := r.expect(r.start(Request{Path: "late"}), "Failed 0+0+0/0")
		if !strings.Contains(j.Reason, "does not exist") {
			r.Errorf("reason: %s", j.Reason)
		}
		r.fill("late", 3)
		r.expect(must(r.Retry(r.Context(), j.ID)), "Completed 3+0+0/3")
	})
}

func TestTilesetIsFollowedThroughOthers(t *testing.T) {
	each(t, func(r *rig) {
		r.write("m/tileset.json", naming("a/t.json", "broken.json", "../other/here.glb", "../other/gone.glb", "../../out.glb"))
		r.write("m/a/t.json", naming("../tileset.json", "b%20c.glb", "gone.glb", "gone.glb"))
		r.write("m/a/b c.glb", "")
		r.write("m/broken.json", "{")
		r.write("other/here.glb", "")
		r.run()
		j := r.expect(r.start(Request{Path: "m", Exclude: []string{"*.glb"}}), "Completed 3+0+0/3")
		var missing []string
		for _, f := range r.failures(j) {
			missing = append(missing, f.Path)
		}
		if fmt.Sprint(missing) != "[../out.glb m/a/gone.glb other/gone.glb]" || j.Files.Missing != 3 || !strings.Contains(j.Warning, "m/broken.json could not be checked") {
			r.Errorf("missing %q; %s", missing, j.Warning)
		}
	})
}

func TestNoSpoolIsWrittenBelowMinFreeDisk(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 1)
		r.expect(must(r.Cancel(r.Context(), r.start(Request{Path: "m"}).ID)), "Aborted 0+0+0/0")
		r.run()
		j := r.expect(r.start(Request{Path: "m"}), "Failed 0+0+0/0")
		if spools := must(os.ReadDir(r.planner.SpoolDir)); !strings.Contains(j.Reason, "min-free-disk") || len(spools) > 0 {
			r.Errorf("%v are left after: %s", spools, j.Reason)
		}
	}, func(cfg *Config) { cfg.MinFreeDisk = 1 << 60 })
}

func TestOldJobsArePruned(t *testing.T) {
	each(t, func(r *rig) {
		ctx, old, active := r.Context(), r.start(Request{Path: "a"}), r.start(Request{Path: "b"})
		must(r.Cancel(ctx, old.ID))
		r.keep = -time.Second
		must(0, r.prune(ctx))
		if _, err := r.Get(ctx, old.ID); fault.CodeOf(err) != fault.NotFound || must(r.List(ctx, Query{Status: "pending"}, db.Page{Limit: 9}))[0].ID != active.ID {
			r.Errorf("after pruning: %v", err)
		}
	})
}

func TestLinkThatLeadsBackToTheSourceFailsTheJob(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 1)
		must(0, os.Symlink("m", filepath.Join(r.in, "alias")))
		r.run()
		if j := r.expect(r.start(Request{Path: "m", Destination: "in", DestinationPath: "alias/copy"}), "Failed 0+0+0/0"); !strings.Contains(j.Reason, "overlaps the source") {
			r.Errorf("reason: %s", j.Reason)
		}
	})
}
