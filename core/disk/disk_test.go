package disk

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"freshet/core/testenv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantNames(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil || !slices.EqualFunc(entries, want, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
		t.Errorf("the folder holds %v, want %q (%v)", entries, want, err)
	}
}

func wantText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("the file holds %q, want %q (%v)", got, want, err)
	}
}

func TestWriteReplacesAFileWholeOrNotAtAll(t *testing.T) {
	dir, broken := t.TempDir(), errors.New("broken")
	path := filepath.Join(dir, "file")
	check(t, os.WriteFile(path, []byte("old"), 0o600))
	for _, c := range []struct {
		outcome error
		want    string
	}{{broken, "old"}, {nil, "new"}} {
		err := Write(path, func(file *os.File) error {
			_, err := file.WriteString("new")
			wantText(t, path, "old")
			return errors.Join(err, c.outcome)
		})
		if !errors.Is(err, c.outcome) {
			t.Errorf("got %v, want %v", err, c.outcome)
		}
		wantText(t, path, c.want)
		wantNames(t, dir, "file")
	}
}

func TestADraftThatCannotBeKeptIsRemoved(t *testing.T) {
	dir := t.TempDir()
	draft, err := NewDraft(dir)
	check(t, err)
	if err := draft.Keep(filepath.Join(dir, "missing", "file")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	draft.Discard()
	wantNames(t, dir)
}

func TestRemoveDraftsLeavesTheRest(t *testing.T) {
	dir := t.TempDir()
	draft, err := NewDraft(dir)
	check(t, err)
	check(t, errors.Join(draft.Close(), os.WriteFile(filepath.Join(dir, "a.draft.pbf"), nil, 0o600), RemoveDrafts(dir)))
	wantNames(t, dir, "a.draft.pbf")
}

func TestSweep(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	check(t, errors.Join(
		MakeDir(filepath.Join(dir, "kept", "inner")), MakeDir(filepath.Join(dir, "gone", "inner")),
		MakeDir(filepath.Join(elsewhere, "inner")), os.Symlink(elsewhere, filepath.Join(dir, "link")),
	))
	keep := func(name string) bool { return name == "kept" }
	check(t, errors.Join(Sweep(dir, keep), Sweep(filepath.Join(dir, "missing"), keep)))
	wantNames(t, dir, "kept")
	wantNames(t, filepath.Join(dir, "kept"), "inner")
	wantNames(t, elsewhere, "inner")
}

func TestMakeDir(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	file := filepath.Join(dir, "file")
	check(t, errors.Join(MakeDir(dir), os.WriteFile(file, nil, 0o600), MakeDir(dir)))
	wantNames(t, dir, "file")
	if MakeDir(file) == nil {
		t.Error("a file passes for a folder")
	}
}

func TestFreeAgreesWithDf(t *testing.T) {
	dir := t.TempDir()
	_, row, _ := strings.Cut(testenv.Run(t, "df", "-Pk", dir), "\n")
	kibibytes, err := strconv.ParseInt(strings.Fields(row)[3], 10, 64)
	check(t, err)
	// Others write to the same disk, so this catches only a wrong unit or field.
	if free, err := Free(dir); err != nil || free < kibibytes<<9 || free > kibibytes<<11 {
		t.Errorf("got %d bytes, %v; df says %d KiB", free, err, kibibytes)
	}
	if _, err := Free(filepath.Join(dir, "missing")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing folder: %v", err)
	}
}

func TestDraftsAreKeptTogetherOrDiscarded(t *testing.T) {
	dir, drafts := t.TempDir(), map[string]*Draft{}
	for _, name := range []string{"one", "two", "unwanted"} {
		draft, err := NewDraft(dir)
		if err == nil {
			_, err = draft.WriteString(name)
		}
		if drafts[name] = draft; err != nil {
			t.Fatal(err)
		}
	}
	if err := KeepAll(dir, map[string]*Draft{"one": drafts["one"], "two": drafts["two"]}); err != nil {
		t.Fatal(err)
	}
	for _, draft := range drafts {
		draft.Discard()
	}
	entries, _ := os.ReadDir(dir)
	if text, err := os.ReadFile(filepath.Join(dir, "two")); string(text) != "two" || len(entries) != 2 {
		t.Errorf("%d files; the second holds %q, %v", len(entries), text, err)
	}
}

func TestACheckReclaimsWhatIsLacking(t *testing.T) {
	const needed = 1 << 60
	var asked []int64
	space := Space{Dir: t.TempDir(), Reclaim: func(bytes int64) { asked = append(asked, bytes) }}
	check(t, space.Check(0))
	if err := space.Check(needed); err == nil || len(asked) != 1 || asked[0] >= needed || asked[0] < needed/2 {
		t.Errorf("got %v, after asking for %d", err, asked)
	}
}
