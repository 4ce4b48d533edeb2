// Package testenv finds the programs, servers and real data that some tests
// need. A test that lacks one is skipped, or fails when CI is set.
//
// Tests that need any of them are the integration half: -short skips them.
package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Lacks ends a test that cannot run without the named thing.
func Lacks(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("needs %s", what)
	}
	tb.Skipf("needs %s", what)
}

// Integration skips the test under -short.
func Integration(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("integration test")
	}
}

// Root returns the repository's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Shared returns the path of a file in the folder of real data and tools:
// FRESHET_TEST_SHARED, or else "shared" beside the repository.
func Shared(tb testing.TB, name string) string {
	tb.Helper()
	Integration(tb)
	dir := os.Getenv("FRESHET_TEST_SHARED")
	if dir == "" {
		dir = filepath.Join(Root(), "..", "shared")
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		Lacks(tb, name+" in the shared folder (FRESHET_TEST_SHARED)")
	}
	return path
}

// SharedFiles returns the files of a shared folder that match the pattern, and
// fails if there are none.
func SharedFiles(tb testing.TB, dir, pattern string) []string {
	tb.Helper()
	files, err := filepath.Glob(filepath.Join(Shared(tb, dir), pattern))
	if err != nil || len(files) == 0 {
		tb.Fatalf("no %s in %s (%v)", pattern, dir, err)
	}
	return files
}

// Program returns the path of an installed program.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	Integration(tb)
	path, err := exec.LookPath(name)
	if err != nil {
		Lacks(tb, "the program "+name)
	}
	return path
}

// Run runs an installed program and returns its output. It must succeed.
func Run(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(tb.Context(), Program(tb, name), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s %q: %v\n%s%s", name, args, err, out, &stderr)
	}
	return string(out)
}
