package store

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"freshet/core/store/storetest"
)

// files maps paths to contents.
type files = map[string]string

// maker returns an empty store.
type maker func(t *testing.T) Store

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	m.Run()
}

func TestDirectoryContract(t *testing.T) { testContract(t, newDirectory) }

func TestBucketContract(t *testing.T) { testContract(t, bucketsOf(storetest.MinIO(t))) }

func testContract(t *testing.T, newStore maker) {
	for name, test := range map[string]func(*testing.T, Store){
		"awkward names come back as they went in":   testAwkwardNames,
		"a listing keeps to its folder":             testListing,
		"a listing ends with the visitor's error":   testListingStops,
		"what is missing says so":                   testMissing,
		"a listing and a look-up agree":             testInfo,
		"a body of the wrong size replaces nothing": testBadBodies,
		"paths are refused, not cleaned":            testBadPaths,
		"browsing is sorted and limited":            testBrowse,
		"removal keeps to its folder":               testRemoveAll,
		"what an inventory finds can be removed":    testRemove,
		"verifying finds what a stamp hides":        testVerify,
		"a check for writing leaves nothing":        testCheckPut,
		"a limit holds and progress adds up":        testLimit,
		"locations nest as paths do":                testLocations,
	} {
		t.Run(name, func(t *testing.T) { test(t, newStore(t)) })
	}
}

func testAwkwardNames(t *testing.T, s Store) {
	want := files{"m/empty": "", "m/" + strings.Repeat("n", 255): "long", "m/big": noise(3*blockSize + 1)}
	for _, name := range awkwardNames {
		want["m/"+name] = name
	}
	write(t, s, want)
	expect(t, s, want)
	must(t, s.RemoveAll(t.Context(), "m"))
	expect(t, s, files{})
}

var awkwardNames = []string{
	"a 1", "a+3", "100%", "%20", "q?x=1&y#z", "שלום/é.json", "line\nbreak", "control\x03", "<&>", ".hidden", "a-b", "a.b", "a/b", " edge ",
}

func testListing(t *testing.T, s Store) {
	write(t, s, files{"m/a": "1", "m/d/e/b": "2", "m2/c": "3", "top": "4"})
	for folder, want := range map[string][]string{
		"":    {"m/a", "m/d/e/b", "m2/c", "top"},
		"m":   {"m/a", "m/d/e/b"},
		"m/d": {"m/d/e/b"},
		"m/a": {"m/a"},
	} {
		equal(t, slices.Sorted(maps.Keys(list(t, s, folder))), want)
		if occupied, err := s.Probe(t.Context(), folder); !occupied || err != nil {
			t.Errorf("Probe(%q) = %v, %v", folder, occupied, err)
		}
	}
}

func testListingStops(t *testing.T, s Store) {
	write(t, s, files{"a/1": "", "a/2": "", "b/1": "", "c/1": ""})
	calls := 0
	err := s.List(t.Context(), "", func(Entry) error { calls++; return io.ErrClosedPipe })
	if !errors.Is(err, io.ErrClosedPipe) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
	if err := s.List(cancelled(), "", func(Entry) error { return nil }); err == nil || Transient(err) {
		t.Errorf("a cancelled listing gave %v", err)
	}
}

func testMissing(t *testing.T, s Store) {
	if occupied, err := s.Probe(t.Context(), ""); occupied || err != nil {
		t.Errorf("Probe of a new store = %v, %v", occupied, err)
	}
	write(t, s, files{"m/a": "1"})
	b := begin(t, s)
	for _, path := range []string{"nothing", "m/b", "m/a/below/file"} {
		_, statErr := b.Stat(t.Context(), path)
		_, _, openErr := b.Open(t.Context(), path)
		_, _, browseErr := s.Browse(t.Context(), path, 1)
		for _, err := range []error{statErr, openErr, browseErr, s.List(t.Context(), path, nil)} {
			if !errors.Is(err, fs.ErrNotExist) || Transient(err) {
				t.Errorf("%s: got %v", path, err)
			}
		}
		if occupied, err := s.Probe(t.Context(), path); occupied || err != nil {
			t.Errorf("Probe(%q) = %v, %v", path, occupied, err)
		}
	}
}

func testInfo(t *testing.T, s Store) {
	write(t, s, files{"a": "12345"})
	listed, seen := list(t, s, "")["a"], stat(t, s, "a")
	if listed.Size != 5 || seen.Size != 5 || listed.ETag != seen.ETag || !listed.Changed.Equal(seen.Changed) ||
		listed.Modified.IsZero() || listed.Modified.Unix() != seen.Modified.Unix() {
		t.Errorf("listed %+v, saw %+v", listed, seen)
	}
}

func testBadBodies(t *testing.T, s Store) {
	write(t, s, files{"a": "old"})
	b := begin(t, s)
	for want, body := range map[error]io.Reader{
		errCutShort:      strings.NewReader("123"),
		errTooLong:       strings.NewReader("12345"),
		io.ErrClosedPipe: io.MultiReader(strings.NewReader("1234"), iotest.ErrReader(io.ErrClosedPipe)),
	} {
		if err := b.Put(t.Context(), "a", body, Info{Size: 4}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	must(t, b.Put(t.Context(), "b", iotest.OneByteReader(strings.NewReader("new")), Info{Size: 3}))
	equal(t, len(b.Commit(t.Context())), 0)
	expect(t, s, files{"a": "old", "b": "new"})
}

func testBadPaths(t *testing.T, s Store) {
	write(t, s, files{"m/a": "1"})
	b := begin(t, s)
	for _, path := range []string{"/m", "m/", "m//a", "./m", "../m", "x/../m", "m\x00", strings.Repeat("long/", 1000) + "a"} {
		_, statErr := b.Stat(t.Context(), path)
		putErr := b.Put(t.Context(), path, strings.NewReader(""), Info{})
		for _, err := range []error{statErr, putErr, s.List(t.Context(), path, nil), s.RemoveAll(t.Context(), path)} {
			if err == nil || errors.Is(err, fs.ErrNotExist) || Transient(err) {
				t.Errorf("%.20q: got %.100v", path, err)
			}
		}
	}
	_, err := s.Begin(t.Context(), "../tag")
	says(t, err, "letters, digits and dashes")
	expect(t, s, files{"m/a": "1"})
}

func testBrowse(t *testing.T, s Store) {
	write(t, s, files{"m/c": "123", "m/b/1": "", "m/b/2": "", "m/a b": "1", "m2/x": ""})
	want := []Child{{Name: "a b", Size: 1}, {Name: "b", Folder: true}, {Name: "c", Size: 3}}
	for limit := 1; limit <= 4; limit++ {
		children, more, err := s.Browse(t.Context(), "m", limit)
		must(t, err)
		equal(t, children, want[:min(limit, 3)])
		equal(t, more, limit < 3)
	}
}

func testRemoveAll(t *testing.T, s Store) {
	must(t, s.RemoveAll(t.Context(), "missing/too"))
	write(t, s, files{"m/a": "1", "m/d/b": "2", "m2/c": "3", "file": "4"})
	says(t, s.RemoveAll(t.Context(), ""), "whole store")
	must(t, s.RemoveAll(t.Context(), "m"))
	must(t, s.RemoveAll(t.Context(), "file"))
	expect(t, s, files{"m2/c": "3", "file": "4"})
}

func testLocations(t *testing.T, s Store) {
	for pair, want := range map[[2]string]bool{
		{"", "m"}: true, {"m", "m"}: true, {"m", "m/d"}: true, {"a?b#", "a?b#/c"}: true,
		{"m", "m2"}: false, {"a?b", "a?c"}: false, {"a%2Fb", "a/b"}: false,
	} {
		a, b := s.Location(pair[0]), s.Location(pair[1])
		if Overlap(a, b) != want || Overlap(b, a) != want {
			t.Errorf("Overlap(%s, %s) is not %v", a, b, want)
		}
	}
}

func newDirectory(t *testing.T) Store {
	return open(t, Spec{URL: filepath.Join(t.TempDir(), "not", "yet")})
}

func bucketsOf(server *storetest.Server) maker {
	return func(t *testing.T) Store {
		return open(t, Spec{
			URL: "s3://" + server.Bucket(t) + "/the prefix", Endpoint: server.Endpoint,
			AccessKeyID: server.AccessKeyID, SecretAccessKey: server.SecretAccessKey,
		})
	}
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return string(bytes.ReplaceAll(data, []byte(gzipMagic), []byte("--")))
}

func testRemove(t *testing.T, s Store) {
	equal(t, len(inventory(t, s, "m")), 0)
	write(t, s, files{"m/a": "1", "m/d/e/b\x03": "2", "m/kept": "3", "m2/a": "4"})
	found := inventory(t, s, "m")
	delete(found, "m/kept")
	entries := slices.SortedFunc(maps.Values(found), func(a, b Entry) int { return strings.Compare(b.Path, a.Path) })
	for range 2 { // as after a crash
		for _, outcome := range s.Remove(t.Context(), "m", entries) {
			must(t, outcome.Err)
			equal(t, outcome.Skipped, false)
		}
	}
	expect(t, s, files{"m/kept": "3", "m2/a": "4"})
	equal(t, len(inventory(t, s, "m")), 1)
}

func testVerify(t *testing.T, s Store) {
	want := files{"damaged": "right", "whole": "right"}
	from, _ := tree(t, want)
	resync(t, from, s)
	b := begin(t, s)
	must(t, b.Put(t.Context(), "damaged", strings.NewReader("wrong"), stat(t, s, "damaged")))
	equal(t, len(b.Commit(t.Context())), 0)
	equal(t, resync(t, from, s), nil)

	outcomes := Copy{From: from, To: s, Tag: "t", Verify: true}.Run(t.Context(), listed(t, from))
	equal(t, outcomes, []Outcome{{Size: 5}, {Skipped: true, Size: 5}})
	expect(t, s, want)
}

func testCheckPut(t *testing.T, s Store) {
	must(t, begin(t, s).CheckPut(t.Context(), "new/folder/a"))
	equal(t, len(inventory(t, s, "")), 0)
	equal(t, leftovers(t, s), nil)
}

func testLimit(t *testing.T, s Store) {
	const size, rate = 100_000, 1_000_000
	want := files{"a": noise(size), "b": noise(size), "c": noise(size)}
	from, _ := tree(t, want)
	back := newDirectory(t)
	for _, c := range []Copy{{From: from, To: s}, {From: s, To: back}} {
		c.Tag, c.Limit, c.Progress = "t", NewLimit(rate), new(Progress)
		all, began := listed(t, c.From), time.Now()
		equal(t, c.Run(t.Context(), all), []Outcome{{Size: size}, {Size: size}, {Size: size}})
		if least := time.Second * (3*size - rate/20) / rate; time.Since(began) < least {
			t.Errorf("it took %v, and the limit allows no less than %v", time.Since(began), least)
		}
		equal(t, []int64{c.Progress.Files.Load(), c.Progress.Bytes.Load(), c.Progress.Moved.Load()}, []int64{3, 3 * size, 3 * size})
	}
	expect(t, back, want)
}
