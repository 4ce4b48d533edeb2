// Package replication follows feeds of numbered diffs, as the planet server and
// Geofabrik publish them, and finds where in a feed a file's data ends.
//
// Diff n leads from state n-1 to state n. Where a position cannot be known
// exactly, the package errs towards replaying a change and never skips one.
package replication

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"freshet/core/fault"
	"freshet/core/textio"
)

const (
	maxSequence   = 999_999_999 // the most that a path can hold
	maxStateFile  = 64 << 10
	planetComment = "original OSM minutely replication sequence number"
)

// State is a position in a feed.
type State struct {
	Sequence int64
	Time     time.Time // of the newest data, in whole seconds
	Planet   int64     // the minutely sequence at which Geofabrik cut the region, or 0
}

// ParseState reads a state.txt file.
func ParseState(text []byte) (State, error) {
	var state State
	values := map[string]string{}
	for line := range strings.Lines(string(textio.Decode(text))) {
		line = strings.TrimSpace(line)
		if comment, ok := strings.CutPrefix(line, "#"); !ok {
			key, value, _ := strings.Cut(strings.ReplaceAll(line, `\`, ""), "=")
			values[strings.ToLower(strings.TrimSpace(key))] = strings.TrimSpace(value)
		} else if _, number, ok := strings.Cut(comment, planetComment); ok {
			state.Planet, _ = parseSequence(strings.TrimSpace(number))
		}
	}
	var ok bool
	if state.Sequence, ok = parseSequence(values["sequencenumber"]); !ok {
		return State{}, fault.New(fault.Invalid, "the state file has no valid sequenceNumber")
	}
	t, err := time.Parse(time.RFC3339, values["timestamp"])
	if state.Time = t.UTC().Truncate(time.Second); err != nil || state.Time.Year() < 1 || state.Time.Year() > 9999 {
		return State{}, fault.New(fault.Invalid, "the state file has no valid timestamp")
	}
	return state, nil
}

func parseSequence(text string) (int64, bool) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n > maxSequence {
		return 0, false
	}
	return int64(n), true
}

// Text returns the state as a state.txt file. pyosmium reads no other spelling
// of the time than this one, and osmupdate no file that starts without a comment.
func (s State) Text() []byte {
	text := []byte("# replication state\n")
	if s.Planet != 0 {
		text = fmt.Appendf(nil, "# %s %d\n", planetComment, s.Planet)
	}
	return fmt.Appendf(text, "sequenceNumber=%d\ntimestamp=%s\n", s.Sequence, s.Time.UTC().Format(`2006-01-02T15\:04\:05Z`))
}

// Path returns where a feed keeps a sequence's files, less their suffixes:
// "007/361/559".
func Path(sequence int64) string {
	return fmt.Sprintf("%03d/%03d/%03d", sequence/1_000_000, sequence/1000%1000, sequence%1000)
}

var pathPattern = regexp.MustCompile(`^\d{3}/\d{3}/\d{3}$`)

// ParsePath is the reverse of Path.
func ParsePath(path string) (int64, bool) {
	if !pathPattern.MatchString(path) {
		return 0, false
	}
	return parseSequence(strings.ReplaceAll(path, "/", ""))
}
