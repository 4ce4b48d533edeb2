package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"freshet/core/testenv"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// recipe returns the blocks of commands under a heading of the manual.
func recipe(t *testing.T, heading string, blocks int) (commands []string) {
	t.Helper()
	_, section, _ := strings.Cut(string(readFile(t, filepath.Join(testenv.Root(), "docs", "clients.md"))), "\n### "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n### ")
	for _, match := range shellBlock.FindAllStringSubmatch(section, -1) {
		commands = append(commands, match[1])
	}
	if len(commands) != blocks {
		t.Fatalf("the manual has %d blocks for %s, want %d", len(commands), heading, blocks)
	}
	return commands
}

// shell is a user's folder, and the variables that the recipes take.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func newShell(t *testing.T, file, feed string) *shell {
	dir := t.TempDir()
	return &shell{t, dir, append(os.Environ(),
		"FILE="+file, "FEED="+feed, "TMPDIR="+dir, "no_proxy=127.0.0.1,localhost",
		"JAVACMD_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC", // osmosis ends before more would pay
	)}
}

func (s *shell) set(name, value string) { s.env = append(s.env, name+"="+value) }

func (s *shell) path(name string) string { return filepath.Join(s.dir, name) }

// run fails unless the commands succeed or end with one of the given statuses.
func (s *shell) run(commands string, statuses ...int) string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(s.t.Context(), "sh", "-ec", commands)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, s.env, &stderr
	out, err := cmd.Output()
	if err != nil && !slices.Contains(statuses, cmd.ProcessState.ExitCode()) {
		s.t.Fatalf("%s: %v\n%s", commands, err, lastLines(string(out)+stderr.String(), 25))
	}
	return string(out)
}
