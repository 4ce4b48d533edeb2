// Package testenv finds the programs, servers and real data that some tests
// need. A test that lacks one is skipped, or fails when CI is set.
//
// Tests that need any of them are the integration half: -short skips them.
package testenv

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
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

// Eventually tries until there is nothing to complain of. In a benchmark it pauses for
// a hundredth of the time so far, so that it blurs a measurement by no more.
func Eventually(tb testing.TB, complaint func() string) {
	tb.Helper()
	patience, tries := 2*time.Minute, time.Duration(10)
	if _, isBenchmark := tb.(*testing.B); isBenchmark {
		patience, tries = 20*time.Minute, 100
	}
	for began := time.Now(); ; time.Sleep(min(max(2*time.Millisecond, time.Since(began)/tries), 200*time.Millisecond)) {
		if text := complaint(); text == "" {
			return
		} else if time.Since(began) > patience {
			tb.Fatalf("after %v: %s", patience, text)
		}
	}
}

// Unless returns a complaint for Eventually, or "" if all is good.
func Unless(good bool, format string, args ...any) string {
	if good {
		return ""
	}
	return fmt.Sprintf(format, args...)
}
