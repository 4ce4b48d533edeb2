package filesync

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"freshet/core/filesync/internal/syncjob"
)

// naming returns a tileset.
func naming(uris ...string) string {
	return `{"root":{"contents":[{"uri":"` + strings.Join(uris, `"},{"uri":"`) + `"}]}}`
}

func failing(bad string, err error) func(context.Context, string) error {
	return func(_ context.Context, path string) error {
		if path == bad {
			return err
		}
		return nil
	}
}

// nestedModels is two models, with what each tileset names.
var nestedModels = map[string][]string{
	"m/tileset.json":   {"a/EAST.JSON", "a/west", "z.glb"},
	"m/a/EAST.JSON":    {"e.glb", "deep.tileset"},
	"m/a/west":         {"w.glb"},
	"m/a/deep.tileset": {"d.glb", "../z.glb"},
	"m/b/model.json":   {"b.glb"},
}

func (r *rig) writeNestedModels() {
	for path, names := range nestedModels {
		r.write(path, naming(names...))
	}
	for _, path := range []string{"m/z.glb", "m/a/e.glb", "m/a/w.glb", "m/a/d.glb", "m/b/b.glb", "m/other.json"} {
		r.write(path, "tile")
	}
}

func TestTilesetsAreWrittenOnlyOnceAllTheyNameIsInPlace(t *testing.T) {
	each(t, func(r *rig) {
		r.writeNestedModels()
		var tried sync.Map
		r.onPut = func(_ context.Context, target string) error {
			_, rest, _ := strings.Cut(target, "/")
			for _, name := range nestedModels["m/"+rest] {
				if _, err := os.Stat(filepath.Join(r.out, filepath.Dir(target), name)); err != nil {
					r.Errorf("%s is written before %s", target, name)
				}
			}
			if _, again := tried.LoadOrStore(target, true); !again && rest == "a/d.glb" {
				return syscall.EIO
			}
			return nil
		}
		r.run()
		var started []Job
		for _, size := range []int{1, 2, 3, 100} {
			started = append(started, r.start(Request{Path: "m", DestinationPath: fmt.Sprint(size), BatchSize: size}))
		}
		for _, j := range started {
			if j = r.expect(j, "Completed 11+0+0/11"); int(j.Batches.Total) != (10+j.BatchSize)/j.BatchSize || j.Warning != "" {
				r.Errorf("the job is %+v", j)
			}
		}
	})
}

func TestAFailedTileHoldsBackJustTheTilesetsAboveIt(t *testing.T) {
	for _, size := range []int{1, 100} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			each(t, func(r *rig) {
				r.writeNestedModels()
				var mended atomic.Bool
				r.onPut = func(ctx context.Context, path string) error {
					if mended.Load() {
						return nil
					}
					return failing("m/a/d.glb", errors.New("refused"))(ctx, path)
				}
				r.run()
				j := r.expect(r.start(Request{Path: "m", BatchSize: size}), "Failed 7+0+4/11")
				r.expectFiles("m/a/e.glb", "m/a/w.glb", "m/a/west", "m/b/b.glb", "m/b/model.json", "m/other.json", "m/z.glb")
				if got := fmt.Sprint(r.failures(j)); !strings.Contains(got, `m/tileset.json it was held back, since it refers to "m/a/EAST.JSON"`) {
					r.Errorf("failures: %s", got)
				}
				mended.Store(true)
				r.expect(must(r.Retry(r.Context(), j.ID)), "Completed 4+7+0/11")
			})
		})
	}
}

func TestImplicitTilingAndNamedFilesAreHeldBackToo(t *testing.T) {
	each(t, func(r *rig) {
		r.write("m/tileset.json", `{"root":{"content":{"uri":"c/{level}/{x}.glb"},"implicitTiling":{"subtrees":{"uri":"s/{level}.subtree"}}}}`)
		r.write("m/c/1/20.glb", "tile")
		r.write("m/s/0.subtree", "tree")
		r.onPut = func(_ context.Context, path string) error {
			if path == "a/c/1/20.glb" || path == "b/s/0.subtree" {
				return errors.New("refused")
			}
			return nil
		}
		r.run()
		r.expect(r.start(Request{Path: "m", DestinationPath: "a"}), "Failed 1+0+2/3")
		r.expect(r.start(Request{Path: "m", DestinationPath: "b", Paths: []string{"tileset.json", "s/0.subtree"}}), "Failed 0+0+2/2")
		r.expectFiles("a/s/0.subtree")
	})
}

func TestATilesetWaitsForTheLeaseOfAWorkerThatDied(t *testing.T) {
	each(t, func(r *rig) {
		r.write("m/tileset.json", naming("a.glb"))
		r.write("m/a.glb", "tile")
		ctx, j := r.Context(), r.start(Request{Path: "m", BatchSize: 1})
		must(0, r.planner.Plan(ctx, syncjob.Ref{Sync: j.Number}))
		dead := workerID{j.Number, "dead"}
		must(r.worker.lease(ctx, dead, 1))
		if g := must(r.worker.lease(ctx, workerID{j.Number, "other"}, 10)); g.size() > 0 {
			r.Fatalf("another worker got %+v", g.batches)
		}
		must(0, r.worker.run(ctx, dead))
		r.expect(j, "Completed 2+0+0/2")
	})
}

func TestATilesetThatChangedAfterTheListingIsLeftToARetry(t *testing.T) {
	each(t, func(r *rig) {
		r.write("m/tileset.json", naming("a.glb"))
		r.write("m/a.glb", "tile")
		j := r.start(Request{Path: "m"})
		must(0, r.planner.Plan(r.Context(), syncjob.Ref{Sync: j.Number}))
		r.write("m/tileset.json", naming("a.glb", "new.glb"))
		r.write("m/new.glb", "tile")
		r.run()
		r.expect(j, "Failed 1+0+1/2")
		r.expectFiles("m/a.glb")
		r.expect(must(r.Retry(r.Context(), j.ID)), "Completed 2+1+0/3")
	})
}

func TestJSONIsReadForTilesetsOnlyBesideAModel(t *testing.T) {
	each(t, func(r *rig) {
		for _, name := range []string{"a.GLB", "Tileset_2", "a.txt"} {
			r.write(name+"/model.json", naming(name))
			r.write(name+"/"+name, "tile")
		}
		r.onPut = func(_ context.Context, path string) error {
			if strings.HasSuffix(path, ".json") {
				return nil
			}
			return errors.New("refused")
		}
		r.run()
		r.expect(r.start(Request{Path: "a.GLB"}), "Failed 0+0+2/2")
		r.expect(r.start(Request{Path: "Tileset_2"}), "Failed 0+0+2/2")
		r.expect(r.start(Request{Path: "a.txt"}), "Failed 1+0+1/2")
	})
}
