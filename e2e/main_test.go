package e2e

import (
	"flag"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"testing"

	"freshet/core/testenv"
)

// scratch holds what the tests of one run share.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "freshet-e2e-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	// freshet cut looks up in the index whatever coverage it cannot read.
	noIndex := httptest.NewServer(http.NotFoundHandler())
	defer noIndex.Close()
	if err := os.Setenv("FRESHET_OSM_INDEX_URL", noIndex.URL); err != nil {
		panic(err)
	}
	// Many tests mostly wait, for a timeout or for a node to be given up.
	if err := flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+2)); err != nil {
		panic(err)
	}
	m.Run()
}

// shared is a value that the first test to need it makes. If that test fails or
// skips meanwhile, the next one tries, and so meets the same end.
type shared[T any] struct {
	mu    sync.Mutex
	made  bool
	value T
}

func (s *shared[T]) get(build func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.made {
		s.value = build()
		s.made = true
	}
	return s.value
}

var builtBinary shared[string]

// freshet returns the path of the binary, built with the test's tags and no race detector.
func freshet(tb testing.TB) string {
	tb.Helper()
	return builtBinary.get(func() string {
		dependOnSources(tb)
		path := filepath.Join(scratch, "freshet")
		testenv.Run(tb, "go", "build", "-C", testenv.Root(), "-buildvcs=false", "-tags", buildTags(), "-o", path, ".")
		return path
	})
}

func buildTags() string {
	info, _ := debug.ReadBuildInfo()
	for _, setting := range info.Settings {
		if setting.Key == "-tags" {
			return setting.Value
		}
	}
	return ""
}

// dependOnSources lists the product's folders. go test sees which folders a test
// reads, but not which a child reads, and would reuse a pass after they changed.
func dependOnSources(tb testing.TB) {
	tb.Helper()
	check(tb, fs.WalkDir(os.DirFS(testenv.Root()), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (path == ".git" || path == "data" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return err
	}))
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func readFile(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	check(tb, err)
	return data
}

// tempFile saves data under a name whose ending tells programs its format.
func tempFile(tb testing.TB, name string, data []byte) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	check(tb, os.WriteFile(path, data, 0o600))
	return path
}

func fileSize(tb testing.TB, path string) int64 {
	tb.Helper()
	info, err := os.Stat(path)
	check(tb, err)
	return info.Size()
}

func lastLines(text string, n int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "")
}
