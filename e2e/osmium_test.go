package e2e

import (
	"bytes"
	"crypto/sha256"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"freshet/core/testenv"
)

const (
	completeWays = "complete_ways"
	smart        = "smart"
)

var strategies = []string{completeWays, smart}

func osmium(tb testing.TB, args ...string) string {
	tb.Helper()
	return testenv.Run(tb, "osmium", args...)
}

func outFile(tb testing.TB) string { return filepath.Join(tb.TempDir(), "out.osm.pbf") }

// osmiumWrite runs a command of osmium's that makes a file, and returns that.
func osmiumWrite(tb testing.TB, args ...string) string {
	tb.Helper()
	out := outFile(tb)
	osmium(tb, append(args, "-o", out)...)
	return out
}

func osmiumApply(tb testing.TB, source string, diffs ...string) string {
	tb.Helper()
	return osmiumWrite(tb, slices.Concat([]string{"apply-changes", source}, diffs)...)
}

func osmiumCut(tb testing.TB, source string, s shape, strategy string) string {
	tb.Helper()
	return osmiumWrite(tb, "extract", source, "-s", strategy, "-p", s.file(tb))
}

func freshetCut(tb testing.TB, source, coverage string, options ...string) string {
	tb.Helper()
	out := outFile(tb)
	testenv.Run(tb, freshet(tb), append([]string{"cut", source, "--coverage=" + coverage, "-o", out}, options...)...)
	return out
}

// digests are by path, since no test changes a file that it has compared.
var digests sync.Map

// digest sums up a file's objects as osmium reads them, in their order, with
// their versions and timestamps.
func digest(tb testing.TB, path string) string {
	tb.Helper()
	if known, ok := digests.Load(path); ok {
		return known.(string)
	}
	var stderr bytes.Buffer
	hash := sha256.New()
	cmd := exec.CommandContext(tb.Context(), testenv.Program(tb, "osmium"), "cat", path, "-f", "opl,add_metadata=version+timestamp")
	cmd.Stdout, cmd.Stderr = hash, &stderr
	if err := cmd.Run(); err != nil {
		tb.Fatalf("osmium cannot read %s: %v\n%s", path, err, &stderr)
	}
	sum := string(hash.Sum(nil))
	digests.Store(path, sum)
	return sum
}

// mustMatch fails unless two files hold the same objects.
func mustMatch(tb testing.TB, what, got, want string) {
	tb.Helper()
	if digest(tb, got) == digest(tb, want) {
		return
	}
	// Its status says only that they differ.
	differences, _ := exec.CommandContext(tb.Context(), "osmium", "diff", "--summary", "--suppress-common", want, got).CombinedOutput()
	tb.Fatalf("%s differs from what is wanted (- lacking, + extra, * changed):\n%s", what, lastLines(string(differences), 12))
}

var oplTime = regexp.MustCompile(` t\d{4}-\S+`)

// mustHoldTheSame is mustMatch for a copy that follows a feed, in which an object that
// left and returned has a later time. It returns how many do.
func mustHoldTheSame(tb testing.TB, what, got, want string) (later int) {
	tb.Helper()
	objects := func(path string) []string {
		return strings.Split(osmium(tb, "cat", path, "-f", "opl,add_metadata=version+timestamp"), "\n")
	}
	gots, wants := objects(got), objects(want)
	for i := range min(len(gots), len(wants)) { // each ends in "", so a shorter one differs
		if g, w := gots[i], wants[i]; g != w {
			if later++; oplTime.ReplaceAllString(g, "") != oplTime.ReplaceAllString(w, "") || oplTime.FindString(g) < oplTime.FindString(w) {
				tb.Fatalf("%s has\n%.300s\nin place of\n%.300s", what, g, w)
			}
		}
	}
	return later
}
