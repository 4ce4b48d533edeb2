package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/testenv"

	"golang.org/x/sys/unix"
)

// tree returns a directory that holds the files, and its path.
func tree(t *testing.T, contents files) (Store, string) {
	t.Helper()
	root := t.TempDir()
	for path, content := range contents {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o777))
		must(t, os.WriteFile(filepath.Join(root, path), []byte(content), 0o666))
	}
	return open(t, Spec{URL: root}), root
}

func link(t *testing.T, root string, targets map[string]string) {
	t.Helper()
	for path, target := range targets {
		must(t, os.Symlink(target, filepath.Join(root, path)))
	}
}

func problems(t *testing.T, s Store, folder string) map[string]string {
	t.Helper()
	all := map[string]string{}
	for path, entry := range list(t, s, folder) {
		all[path] = entry.Problem
	}
	return all
}

func TestLinksThatStayInsideAreFollowed(t *testing.T) {
	s, root := tree(t, files{"m/a": "1", "shared/b": "2"})
	link(t, root, map[string]string{
		"m/file": "a", "m/folder": "../shared", "m/abs-file": root + "/m/a", "m/abs-folder": root + "/shared",
	})
	expect(t, s, files{"m/a": "1", "m/file": "1", "m/abs-file": "1", "m/folder/b": "2", "m/abs-folder/b": "2", "shared/b": "2"})
	write(t, s, files{"m/abs-folder/new/c": "3"})
	equal(t, stat(t, s, "shared/new/c").Size, 1)
	equal(t, s.Location("m/abs-folder/not/yet"), s.Location("shared/not/yet"))

	must(t, s.RemoveAll(t.Context(), "m"))
	expect(t, s, files{"shared/b": "2", "shared/new/c": "3"})
}

func TestLoopsAndSpecialFilesAreReportedAndTheListingEnds(t *testing.T) {
	s, root := tree(t, files{"m/d/a": "1", "other/b": "2"})
	link(t, root, map[string]string{"m/d/loop": "..", "m/top": "..", "m/self": "self", "m/dangling": "gone"})
	must(t, unix.Mkfifo(root+"/m/fifo", 0o666))
	want := map[string]string{
		"m/d/a": "", "m/d/loop": errLoop.Error(), "m/top": errLoop.Error(), "m/self": errLoop.Error(),
		"m/dangling": errDangling.Error(), "m/fifo": "it is a FIFO (named pipe), not a regular file",
	}
	equal(t, problems(t, s, "m"), want)
	for _, path := range []string{"m/dangling", "m/fifo"} {
		equal(t, problems(t, s, path), map[string]string{path: want[path]})
		_, _, err := begin(t, s).Open(t.Context(), path)
		says(t, err, want[path])
	}
}

func TestLinksOutOfTheStoreAreNeitherReadNorWritten(t *testing.T) {
	outside, outsideRoot := tree(t, files{"d/private": "x"})
	s, root := tree(t, nil)
	link(t, root, map[string]string{"abs": outsideRoot, "rel": "../" + filepath.Base(outsideRoot), "file": outsideRoot + "/d/private"})
	equal(t, problems(t, s, ""), map[string]string{"abs": errEscapes.Error(), "rel": errEscapes.Error(), "file": errEscapes.Error()})
	b := begin(t, s)
	for _, path := range []string{"abs/d/private", "rel/d/private", "abs/no/such", "file"} {
		_, _, err := b.Open(t.Context(), path)
		says(t, err, "out of the store")
	}
	for _, name := range []string{"abs", "rel"} {
		says(t, b.Put(t.Context(), name+"/new/a", strings.NewReader(""), Info{}), "out of the store")
		says(t, s.RemoveAll(t.Context(), name+"/d"), "out of the store")
		must(t, s.RemoveAll(t.Context(), name))
	}
	expect(t, outside, files{"d/private": "x"})
}

func TestListingSkipsWhatBelongsToTheFileServer(t *testing.T) {
	s, _ := tree(t, files{
		".nfs000000000001a2b300000001": "", ".snapshot/a": "", "m/.zfs/a": "", "m/@eaDir/a": "", "lost+found/a": "",
		"m/.freshet-0123456789abcdef.tmp": "", ".nfsrc": "", "m/a.tmp": "", "m/\xff": "",
	})
	equal(t, problems(t, s, ""), map[string]string{".nfsrc": "", "m/a.tmp": "", "m/\xff": ""})
}

func TestWideAndDeepTreesAreListedWhole(t *testing.T) {
	want := files{strings.Repeat("d/", 40) + "a": ""}
	for i := range 2*listChunk + 1 {
		want[fmt.Sprint("flat/", i)] = ""
		want[fmt.Sprint("many/", i%(3*maxOpenFolders), "/a")] = ""
	}
	from, _ := tree(t, want)
	to := newDirectory(t)
	resync(t, from, to)
	expect(t, to, want)
	children, more, err := to.Browse(t.Context(), "flat", 2)
	must(t, err)
	equal(t, children, []Child{{Name: "0"}, {Name: "1"}})
	equal(t, more, true)
}

// asNobody gives up root's rights, which pass every check, for the rest of a test.
func asNobody(t *testing.T, root string) {
	if os.Geteuid() == 0 {
		const nobody = 65534
		must(t, os.Chmod(filepath.Dir(root), 0o755))
		must(t, unix.Setreuid(-1, nobody))
		t.Cleanup(func() { must(t, unix.Setreuid(-1, 0)) })
	}
}

func chmod(t *testing.T, path string, mode os.FileMode) {
	must(t, os.Chmod(path, mode))
	t.Cleanup(func() { must(t, os.Chmod(path, 0o700)) })
}

func TestAFolderThatCannotBeReadIsReportedAndTheRestListed(t *testing.T) {
	s, root := tree(t, files{"m/a": "", "m/locked/b": "", "m/unsearchable/c": ""})
	chmod(t, root+"/m/locked", 0)
	chmod(t, root+"/m/unsearchable", 0o444)
	asNobody(t, root)
	const denied = "the folder cannot be read: permission denied"
	equal(t, problems(t, s, "m"), map[string]string{"m/a": "", "m/locked": denied, "m/unsearchable": denied})
	says(t, s.List(t.Context(), "m/locked", func(Entry) error { return nil }), "list m/locked: permission denied")
}

func TestADryRunMeetsWhatARealOneWould(t *testing.T) {
	from, root := tree(t, files{"fine": "", "secret": "", "closed/new/a": "", "file/a": ""})
	to, target := tree(t, files{"closed/old": "", "file": ""})
	chmod(t, root+"/secret", 0)
	chmod(t, target, 0o777)
	chmod(t, target+"/closed", 0o555)
	asNobody(t, root)
	for _, dryRun := range []bool{true, false} {
		outcomes := Copy{From: from, To: to, Tag: "t", DryRun: dryRun}.Run(t.Context(), named("fine", "secret", "closed/new/a", "file/a"))
		must(t, outcomes[0].Err)
		says(t, outcomes[1].Err, "read secret: permission denied")
		says(t, outcomes[2].Err, "write closed/new/a: permission denied")
		says(t, outcomes[3].Err, "a file is in the place")
		if _, err := os.Stat(target + "/fine"); dryRun == (err == nil) {
			t.Errorf("with dryRun %v the copy is: %v", dryRun, err)
		}
	}
}

func TestRemoveFollowsNoLinkAndKeepsWhatHasChanged(t *testing.T) {
	s, root := tree(t, files{"m/swapped/a": "1", "m/rewritten": "1", "m/full/a": "1", "outside/a": "1"})
	must(t, os.Symlink("../outside", root+"/m/link"))
	found := inventory(t, s, "m")
	equal(t, found["m/link"].Type, SpecialFile)
	equal(t, found["m/link/a"].Path, "")

	must(t, os.RemoveAll(root+"/m/swapped"))
	must(t, os.Symlink("../outside", root+"/m/swapped"))
	must(t, os.Chtimes(root+"/outside/a", time.Time{}, found["m/swapped/a"].Modified))
	must(t, os.WriteFile(root+"/m/rewritten", []byte("22"), 0o644))
	outcomes := s.Remove(t.Context(), "m", []Entry{found["m/link"], found["m/swapped/a"], found["m/rewritten"], found["m/full"], list(t, s, "outside")["outside/a"]})
	for i, kept := range []bool{false, false, true, true} {
		must(t, outcomes[i].Err)
		equal(t, outcomes[i].Skipped, kept)
	}
	says(t, outcomes[4].Err, "not in the folder")
	expect(t, s, files{"m/swapped/a": "1", "m/rewritten": "22", "m/full/a": "1", "outside/a": "1"})
}

func TestAFolderThatIsRemovedUnderAWriteIsWorthAnotherTry(t *testing.T) {
	s, root := tree(t, files{})
	set, err := s.Begin(t.Context(), "tag")
	must(t, err)
	defer set.Close()
	must(t, set.MakeFolder(t.Context(), "d"))
	must(t, os.Remove(root+"/d"))
	equal(t, Transient(set.Put(t.Context(), "d/a", strings.NewReader(""), Info{})), true)
}

func TestRemoveKeepsAnEqualCopyAndTakesEveryHardLink(t *testing.T) {
	s, root := tree(t, files{"m/a": "1", "m/copied": "1", "m/linked-and-copied": "1"})
	must(t, os.Link(root+"/m/a", root+"/m/b"))
	must(t, os.Link(root+"/m/linked-and-copied", root+"/snapshot"))
	found := inventory(t, s, "m")
	for _, path := range []string{"m/copied", "m/linked-and-copied"} {
		testenv.Eventually(t, func() string {
			must(t, os.WriteFile(root+"/copy", []byte("2"), 0o644))
			must(t, os.Chtimes(root+"/copy", time.Time{}, found[path].Modified))
			must(t, os.Rename(root+"/copy", root+"/"+path))
			return testenv.Unless(inventory(t, s, "m")[path].Changed.After(found[path].Changed), "the kernel's clock has not moved")
		})
	}
	for _, outcome := range s.Remove(t.Context(), "m", slices.Collect(maps.Values(found))) {
		must(t, outcome.Err)
	}
	expect(t, s, files{"m/copied": "2", "m/linked-and-copied": "2", "snapshot": "1"})
}

func TestAFileThatChangesWhileReadGivesAnErrorAndNoEnd(t *testing.T) {
	for name, change := range map[string]func(string) error{
		"grown":       func(path string) error { return os.Truncate(path, 9) },
		"cut":         func(path string) error { return os.Truncate(path, 2) },
		"mtime moved": func(path string) error { return os.Chtimes(path, time.Time{}, time.Now().Add(2*time.Millisecond)) },
	} {
		s, root := tree(t, files{"a": "1234"})
		body, _, err := begin(t, s).Open(t.Context(), "a")
		must(t, err)
		must(t, change(root+"/a"))
		if _, err = io.ReadAll(body); !errors.Is(err, errChanged) || !Transient(err) {
			t.Errorf("%s: got %v", name, err)
		}
		must(t, body.Close())
	}
}

func TestFilesAppearOnlyOnCommit(t *testing.T) {
	s, _ := tree(t, files{"a": "old"})
	modified := time.Unix(1e9, 123456789)
	put := func() FileSet {
		b := begin(t, s)
		must(t, b.Put(t.Context(), "a", strings.NewReader("new"), Info{Size: 3, Modified: modified}))
		return b
	}
	must(t, put().Close())
	says(t, put().Commit(cancelled())["a"], "canceled")
	expect(t, s, files{"a": "old"})
	equal(t, len(put().Commit(t.Context())), 0)
	expect(t, s, files{"a": "new"})
	equal(t, stat(t, s, "a").Modified, modified)
}

func TestDiscardRemovesOnlyItsOwnTemporaryFiles(t *testing.T) {
	s := newDirectory(t)
	must(t, s.Discard(t.Context(), "test", []string{"m/a"}))
	killed := begin(t, s)
	alive, err := s.Begin(t.Context(), "alive")
	must(t, err)
	defer alive.Close()
	for _, b := range []FileSet{killed, alive} {
		must(t, b.Put(t.Context(), "m/a", strings.NewReader("1"), Info{Size: 1}))
	}
	must(t, s.Discard(t.Context(), "test", []string{"m/a", "m/never", "no/folder", "../bad"}))
	equal(t, len(alive.Commit(t.Context())), 0)
	expect(t, s, files{"m/a": "1"})
	if err := killed.Commit(t.Context())["m/a"]; !Transient(err) || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file set that lost its file got %v", err)
	}
}

func TestClashesOfFilesAndFoldersFailAlone(t *testing.T) {
	from, _ := tree(t, files{"file/a": "1", "folder": "2", "good": "3"})
	for _, fresh := range []bool{false, true} {
		to, _ := tree(t, files{"file": "x", "folder/b": "y"})
		all := append(listed(t, from), File{Path: "good", Target: strings.Repeat("n", 256)})
		outcomes := Copy{From: from, To: to, Tag: "t", Fresh: fresh}.Run(t.Context(), all)
		says(t, outcomes[0].Err, "a file is in the place where a folder is needed")
		says(t, outcomes[1].Err, "a folder is in the place where a file is needed")
		says(t, outcomes[3].Err, "256 bytes long, and a directory allows 255")
		expect(t, to, files{"file": "x", "folder/b": "y", "good": "3"})
	}
}

func TestEachWaiterSeesAFlushThatBeganAfterItAsked(t *testing.T) {
	const waiters = 20
	var written, flushed, flushes atomic.Int64
	slowFlush := func(folder) error { //nolint:unparam // It stands in for flushAll.
		covers := written.Load()
		testenv.Eventually(t, func() string { return testenv.Unless(written.Load() == waiters, "some have yet to write") })
		time.Sleep(20 * time.Millisecond) // what a flush takes
		flushed.Store(covers)
		flushes.Add(1)
		return nil
	}
	v := new(volume)
	var group sync.WaitGroup
	for range waiters {
		group.Go(func() {
			mine := written.Add(1)
			if err := (watcher{volume: v}).flush(slowFlush); err != nil || flushed.Load() < mine {
				t.Errorf("write %d returned with %d flushed (%v)", mine, flushed.Load(), err)
			}
		})
	}
	group.Wait()
	if flushes.Load() > waiters/2 {
		t.Errorf("%d waiters took %d flushes", waiters, flushes.Load())
	}
}

func TestAFailedFlushFailsEveryFileSetThatWasUnderWay(t *testing.T) {
	s, _ := tree(t, files{"a": "old"})
	b := begin(t, s)
	must(t, b.Put(t.Context(), "a", strings.NewReader("new"), Info{Size: 3}))
	for _, other := range b.(*dirFileSet).volumes {
		says(t, other.flush(func(folder) error { return unix.EIO }), "input/output error")
	}
	equal(t, Transient(b.Commit(t.Context())["a"]), true)
	expect(t, s, files{"a": "old"})
	write(t, s, files{"a": "later"})
	expect(t, s, files{"a": "later"})
}

func TestAskingAboutLetterCaseLeavesNothingBehind(t *testing.T) {
	root := t.TempDir()
	s := &directory{root: filepath.Join(root, "store")}
	ask := func(folder string) bool {
		ignores, err := s.IgnoresCase(t.Context(), folder)
		if err != nil {
			t.Fatal(err)
		}
		return ignores
	}
	beforeTheStore := ask("m")
	write(t, s, files{"letters/a": "", "digits/1": ""})
	_, err := os.Stat(filepath.Join(s.root, "LETTERS"))
	want := err == nil
	equal(t, []bool{beforeTheStore, ask("letters"), ask("digits"), ask("digits/not/yet")}, []bool{want, want, want, want})
	left, _ := filepath.Glob(filepath.Join(root, "*/*/*"))
	above, _ := os.ReadDir(root)
	equal(t, []int{len(left), len(above)}, []int{2, 1})
}
