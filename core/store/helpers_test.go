package store

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %.500s\nwant %.500s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func says(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error that says %q", err, words)
	}
}

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func open(t *testing.T, spec Spec) Store {
	t.Helper()
	s, err := Open(spec)
	must(t, err)
	return s
}

func begin(t *testing.T, s Store) FileSet {
	t.Helper()
	b, err := s.Begin(t.Context(), "test")
	must(t, err)
	t.Cleanup(func() { b.Close() })
	return b
}

func write(t *testing.T, s Store, contents files) {
	t.Helper()
	b := begin(t, s)
	for path, content := range contents {
		must(t, b.Put(t.Context(), path, strings.NewReader(content), Info{Size: int64(len(content))}))
	}
	for _, err := range b.Commit(t.Context()) {
		t.Fatal(err)
	}
	must(t, b.Close())
}

func stat(t *testing.T, s Store, path string) Info {
	t.Helper()
	info, err := begin(t, s).Stat(t.Context(), path)
	must(t, err)
	return info
}

// list leaves out empty folders.
func list(t *testing.T, s Store, folder string) map[string]Entry {
	t.Helper()
	entries := entriesOf(t, s.List, folder)
	maps.DeleteFunc(entries, func(_ string, e Entry) bool { return e.Type == Folder && e.Problem == "" })
	return entries
}

func inventory(t *testing.T, s Store, folder string) map[string]Entry {
	t.Helper()
	return entriesOf(t, s.Inventory, folder)
}

func entriesOf(t *testing.T, list func(context.Context, string, func(Entry) error) error, folder string) map[string]Entry {
	t.Helper()
	entries := map[string]Entry{}
	must(t, list(t.Context(), folder, func(entry Entry) error {
		if _, twice := entries[entry.Path]; twice {
			t.Errorf("%q is listed twice", entry.Path)
		}
		entries[entry.Path] = entry
		return nil
	}))
	return entries
}

// expect checks that a store holds exactly these files, and nothing half done.
func expect(t *testing.T, s Store, want files) {
	t.Helper()
	got, b := files{}, begin(t, s)
	for path := range ifOccupied(t, s) {
		body, _, err := b.Open(t.Context(), path)
		must(t, err)
		content, err := io.ReadAll(body)
		must(t, err)
		must(t, body.Close())
		got[path] = string(content)
	}
	equal(t, got, want)
	equal(t, leftovers(t, s), nil)
}

func ifOccupied(t *testing.T, s Store) map[string]Entry {
	t.Helper()
	occupied, err := s.Probe(t.Context(), "")
	must(t, err)
	if !occupied {
		return nil
	}
	return list(t, s, "")
}

// leftovers returns a store's temporary files or unfinished uploads.
func leftovers(t *testing.T, s Store) (names []string) {
	t.Helper()
	if d, ok := s.(*directory); ok {
		must(t, filepath.WalkDir(d.root, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".tmp") {
				names = append(names, path)
			}
			return ignoreMissing(err)
		}))
		return names
	}
	client, err := s.(*bucket).client()
	must(t, err)
	reply, err := client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: &s.(*bucket).name})
	must(t, err)
	for _, upload := range reply.Uploads {
		names = append(names, *upload.Key)
	}
	return names
}

// listed returns all of a store's files, each bound for the same path.
func listed(t *testing.T, s Store) (all []File) {
	t.Helper()
	entries := list(t, s, "")
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		all = append(all, File{Path: path, Target: path, Listed: entries[path].Version()})
	}
	return all
}

func named(paths ...string) (all []File) {
	for _, path := range paths {
		all = append(all, File{Path: path, Target: path})
	}
	return all
}

// resync copies all of a store, and returns the paths that were not skipped.
func resync(t *testing.T, from, to Store) (copied []string) {
	t.Helper()
	all := listed(t, from)
	for i, outcome := range (Copy{From: from, To: to, Tag: "copy"}).Run(t.Context(), all) {
		must(t, outcome.Err)
		equal(t, outcome.Size, all[i].Listed.Size)
		if !outcome.Skipped {
			copied = append(copied, all[i].Path)
		}
	}
	return copied
}
