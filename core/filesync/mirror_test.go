package filesync

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"freshet/core/db"
	"freshet/core/store"
	"freshet/core/testenv"
)

func (r *rig) changes(j Job) (lines []string) {
	for _, c := range must(r.Changes(r.Context(), j, "", db.Page{Limit: 100})) {
		lines = append(lines, string(c.Action)+" "+c.Path)
	}
	slices.Sort(lines)
	return lines
}

func (r *rig) expectFolders(present bool, paths ...string) {
	r.Helper()
	for _, path := range paths {
		if info, err := os.Lstat(filepath.Join(r.out, path)); present != (err == nil && info.IsDir()) {
			r.Errorf("the folder %s: %v", path, err)
		}
	}
}

func TestAMirrorDeletesOnlyWhatItMayAndADryRunListsIt(t *testing.T) {
	each(t, func(r *rig) {
		for _, path := range []string{"m/kept", "m/was-file/a", "m/was-folder", "m/was-link/a"} {
			r.write(path, "new")
		}
		must(0, os.MkdirAll(filepath.Join(r.in, "m/empty/inner"), 0o755))
		r.plant("m/kept", "m/gone/d/a", "m/gone/.freshet-0123456789abcdef.tmp", "m/was-file", "m/was-folder/d/a", "m/empty", "m/notes/a.bak", "m2/a", "other/a")
		must(0, os.Symlink("../other", filepath.Join(r.out, "m/was-link")))
		r.run()

		dry := r.expect(r.start(Request{Path: "m", Mirror: true, MaxDelete: "5", Exclude: []string{"*.bak"}, DryRun: true}), "Completed 4+0+0/4")
		want := []string{
			"copy m/kept", "copy m/was-file/a", "copy m/was-folder", "copy m/was-link/a", "delete m/empty", "delete m/gone/", "delete m/gone/d/", "delete m/gone/d/a",
			"delete m/notes/", "delete m/was-file", "delete m/was-folder/", "delete m/was-folder/d/", "delete m/was-folder/d/a", "delete m/was-link",
		}
		if got := r.changes(dry); !slices.Equal(got, want) || dry.Files.Deleted != 5 {
			r.Errorf("the dry run counts %+v and lists %q", dry.Files, got)
		}
		r.expectFolders(true, "m/gone/d")
		r.expectFolders(false, "m/empty")

		j := r.expect(must(r.Again(r.Context(), dry, false)), "Completed 4+0+0/4")
		r.expectFiles("m/kept", "m/notes/a.bak", "m/was-file/a", "m/was-folder", "m/was-link/a", "m2/a", "other/a")
		r.expectFolders(true, "m/empty/inner")
		r.expectFolders(false, "m/gone")
		if other := must(os.ReadFile(filepath.Join(r.out, "other/a"))); j.Files.Deleted != 5 || j.Batches.Done != j.Batches.Total || string(other) != "old" {
			r.Errorf("the job is %+v, and the link's target holds %q", j, other)
		}
		if j = r.expect(must(r.Again(r.Context(), j, false)), "Completed 0+4+0/4"); len(r.changes(j)) > 0 {
			r.Errorf("a second run lists %q", r.changes(j))
		}
	})
}

func TestAMirrorDeletesNothingAfterAFailure(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 3)
		r.write("m/swapped/a", "new")
		r.plant("m/extra", "m/swapped")
		r.onPut = func(_ context.Context, path string) error {
			if _, err := os.Stat(filepath.Join(r.in, "mended")); err != nil && path == "m/001" {
				return errors.New("refused")
			}
			return nil
		}
		r.run()
		j := r.expect(r.start(Request{Path: "m", Mirror: true, MaxDelete: "100%"}), "Failed 2+0+2/4")
		r.expectFiles("m/000", "m/002", "m/extra", "m/swapped")
		if !strings.Contains(j.Reason, "2 files that the source lacks stayed") {
			r.Errorf("the reason is %q", j.Reason)
		}

		r.write("mended", "")
		r.expect(r.start(Request{Path: "m", Exclude: []string{"swapped"}}), "Completed 1+2+0/3")
		if len(must(r.Unmended(r.Context()))) != 1 {
			r.Error("a sync that deletes nothing has mended a mirror")
		}
		r.expect(must(r.Retry(r.Context(), j.ID)), "Completed 1+3+0/4")
		r.expectFiles("m/000", "m/001", "m/002", "m/swapped/a")
	})
}

func TestAMirrorRefusesToDeleteOverATenth(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 9)
		r.run()
		r.expect(r.start(Request{Path: "m"}), "Completed 9+0+0/9")
		r.plant("m/x", "m/y")
		r.write("m/new", "abc")
		j := r.expect(r.start(Request{Path: "m", Mirror: true}), "Failed 0+9+0/10")
		if !strings.Contains(j.Reason, "delete 2 of the 11 files") || !slices.Equal(r.changes(j), []string{"delete m/x", "delete m/y"}) {
			r.Errorf("it says %q, and lists %q", j.Reason, r.changes(j))
		}
		r.expect(r.start(Request{Path: "m", Mirror: true, DryRun: true}), "Failed 1+9+0/10")

		must(0, os.Mkdir(filepath.Join(r.in, "unmounted"), 0o755))
		r.expect(r.start(Request{Path: "unmounted", DestinationPath: "m", Mirror: true, MaxDelete: "100%"}), "Failed 0+0+0/0")
		if j = r.expect(r.start(Request{Path: "m", Mirror: true, Exclude: []string{"y"}}), "Completed 1+9+0/10"); j.Files.Deleted != 1 {
			r.Errorf("a tenth was not deleted: %+v", j.Files)
		}
	})
}

func TestAMirrorKeepsWhatALinkThatDanglesMayHaveHeld(t *testing.T) {
	each(t, func(r *rig) {
		r.write("m/a.glb", "new")
		must(0, os.Symlink("../unmounted", filepath.Join(r.in, "m/Data")))
		r.plant("m/Data/b.glb", "m/old/c.glb")
		must(0, os.Mkdir(filepath.Join(r.out, "m/unnamed"), 0o755))
		r.run()
		r.expect(r.start(Request{Path: "m", Mirror: true, MaxDelete: "100%", Include: []string{"*.glb"}}), "Completed 1+0+0/1")
		r.expectFiles("m/Data/b.glb", "m/a.glb")
		r.expectFolders(true, "m/unnamed")
		r.expectFolders(false, "m/old")
	})
}

func TestAMirrorWritesThroughNoLink(t *testing.T) {
	each(t, func(r *rig) {
		r.write("m/Data/a.glb", "new")
		r.write("m/b.glb", "new")
		r.plant("other/a.glb", "m/b.glb")
		must(0, os.Symlink("../other", filepath.Join(r.out, "m/Data")))
		r.run()
		j := r.expect(r.start(Request{Path: "m", Mirror: true, Include: []string{"*.glb"}}), "Failed 1+0+1/2")
		r.expectContent("other/a.glb", "old")
		if !strings.Contains(j.Reason, "the patterns protect") {
			r.Errorf("the reason is %q", j.Reason)
		}

		for _, target := range []string{r.in, "Data", "nowhere"} {
			must(0, os.RemoveAll(filepath.Join(r.out, "m/Data")))
			must(0, os.Symlink(target, filepath.Join(r.out, "m/Data")))
			dry := r.expect(r.start(Request{Path: "m", Mirror: true, MaxDelete: "1", DryRun: true}), "Completed 1+1+0/2")
			r.expect(must(r.Again(r.Context(), dry, false)), "Completed 1+1+0/2")
		}
	})
}

// caseless takes every name as if in lower case. Like exFAT, it cannot tell a new file from the old.
type caseless struct{ store.Store }

type caselessFileSet struct{ store.FileSet }

func (c caseless) Begin(ctx context.Context, tag string) (store.FileSet, error) {
	files, err := c.Store.Begin(ctx, tag)
	return caselessFileSet{files}, err
}

func (caseless) IgnoresCase(context.Context, string) (bool, error) { return true, nil }

func (c caseless) Remove(ctx context.Context, folder string, entries []store.Entry) []store.Outcome {
	must(0, c.Inventory(ctx, folder, func(now store.Entry) error {
		if i := slices.IndexFunc(entries, func(e store.Entry) bool { return e.Path == now.Path }); i >= 0 {
			entries[i] = now
		}
		return nil
	}))
	return c.Store.Remove(ctx, folder, entries)
}

func (c caselessFileSet) Stat(ctx context.Context, path string) (store.Info, error) {
	return c.FileSet.Stat(ctx, strings.ToLower(path))
}

func (c caselessFileSet) Put(ctx context.Context, path string, body io.Reader, info store.Info) error {
	return c.FileSet.Put(ctx, strings.ToLower(path), body, info)
}

func TestAMirrorKeepsARenamedFileWhereLetterCaseIsIgnored(t *testing.T) {
	each(t, func(r *rig) {
		for _, path := range []string{"m/DATA/a", "m/B", "m/new"} {
			r.write(path, "new")
		}
		r.plant("m/data/a", "m/b", "m/gone")
		r.run()
		r.expect(r.start(Request{Path: "m", Mirror: true, MaxDelete: "3"}), "Completed 3+0+0/3")
		r.expectFiles("m/b", "m/data/a", "m/new")
		r.expectContent("m/data/a", "new")
	}, func(cfg *Config) { cfg.Stores["out"] = caseless{cfg.Stores["out"]} })
}

func TestNamesThatDifferOnlyInLetterCaseNeverOverwriteEachOther(t *testing.T) {
	each(t, func(r *rig) {
		for _, path := range []string{"m/Data/a", "m/data/A", "m/data/b", "m/x.bak", "m/X.BAK"} {
			r.write(path, path)
		}
		r.run()
		for _, mirror := range []bool{false, true} {
			r.expect(r.start(Request{Path: "m", Destination: "exact", DestinationPath: fmt.Sprint(mirror), Mirror: mirror}), "Completed 5+0+0/5")
			must(0, os.RemoveAll(filepath.Join(r.out, "m")))
			j := r.expect(r.start(Request{Path: "m", Exclude: []string{"*.BAK"}, Mirror: mirror}), "Failed 2+0+2/4")
			r.expectFiles("m/data/b", "m/x.bak")
			if !strings.Contains(j.Reason, "only in letter case") {
				r.Errorf("the reason is %q", j.Reason)
			}
		}
	}, func(cfg *Config) {
		cfg.Stores["out"], cfg.Stores["exact"] = caseless{cfg.Stores["out"]}, must(store.Open(store.Spec{URL: t.TempDir()}))
	})
}

func TestAMirrorBetweenFoldersBatchesOnlyWhatHasChanged(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 9)
		r.run()
		r.expect(r.start(Request{Path: "m", Mirror: true}), "Completed 9+0+0/9")
		r.write("m/004", "xyz")
		changed := r.expect(r.start(Request{Path: "m", Mirror: true}), "Completed 1+8+0/9")
		r.expectContent("m/004", "xyz")
		same := r.expect(r.start(Request{Path: "m", Mirror: true}), "Completed 0+9+0/9")
		verified := r.expect(r.start(Request{Path: "m", Mirror: true, Verify: true}), "Completed 0+9+0/9")
		if got := []int64{changed.Batches.Total, same.Batches.Total, verified.Batches.Total, same.Bytes.Skipped}; !slices.Equal(got, []int64{1, 0, 5, 27}) {
			r.Errorf("the batches and the skipped bytes are %d", got)
		}
		testenv.Eventually(r.T, func() string { return testenv.Unless(r.Totals().Skipped == 26, "the totals are %+v", r.Totals()) })
	})
}

func TestAMirrorDeletesFilesThatAreLinkedToEachOther(t *testing.T) {
	each(t, func(r *rig) {
		r.write("m/a", "new")
		r.plant("m/a")
		for _, name := range []string{"m/b", "m/c"} {
			must(0, os.Link(filepath.Join(r.out, "m/a"), filepath.Join(r.out, name)))
		}
		r.run()
		r.expect(r.start(Request{Path: "m", Mirror: true, MaxDelete: "2"}), "Completed 1+0+0/1")
		r.expectFiles("m/a")
	})
}

func TestOneFileGoesIntoAFolder(t *testing.T) {
	each(t, func(r *rig) {
		r.write("m/a", "new")
		r.plant("existing/b")
		r.run()
		for _, folder := range []string{".", "new/", "existing", "renamed"} {
			r.expect(r.start(Request{Path: "m/a", DestinationPath: folder, Mirror: true}), "Completed 1+0+0/1")
		}
		r.expectFiles("a", "existing/a", "existing/b", "new/a", "renamed")
	})
}

func TestSpaceAroundAPathCountsIfANameHasIt(t *testing.T) {
	each(t, func(r *rig) {
		r.write("town/sibling", "")
		r.write("town /meant", "")
		r.write("village/a", "")
		r.run()
		j := r.expect(r.start(Request{Path: "town "}), "Completed 1+0+0/1")
		r.expect(r.start(Request{Path: " village\r\n", DestinationPath: "copy "}), "Completed 1+0+0/1")
		must(0, os.RemoveAll(filepath.Join(r.in, "town ")))
		r.expect(must(r.Again(r.Context(), j, false)), "Failed 0+0+0/0")
		r.expectFiles("copy/a", "town /meant")
	})
}

func TestEmptyFoldersAreCopiedAndAreNoFiles(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 2)
		for _, folder := range []string{"m/empty", "m/tmp"} {
			must(0, os.Mkdir(filepath.Join(r.in, folder), 0o755))
		}
		r.run()
		j := r.expect(r.start(Request{Path: "m", Exclude: []string{"tmp"}}), "Completed 2+0+0/2")
		r.expectFolders(true, "m/empty")
		r.expectFolders(false, "m/tmp")
		if batches := must(r.Batches(r.Context(), j, db.Page{Limit: 9})); j.EmptyFolders != 1 || j.Batches.Total != 1 || len(batches) != 1 || j.Files.Excluded != 0 {
			r.Errorf("the job is %+v, with %+v", j, batches)
		}
	})
}
