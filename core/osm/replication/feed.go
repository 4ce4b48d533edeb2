// Package replication follows feeds of numbered diffs, as the planet server and
// Geofabrik publish them, and finds where in a feed a file's data ends.
//
// Diff n leads from state n-1 to state n. Where a position cannot be known
// exactly, the package errs towards replaying a change and never skips one.
package replication

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"freshet/core/fault"
	"freshet/core/fetch"
	"freshet/core/textio"
)

// Feed is a folder of diffs on a server. The error for a file that it lacks
// matches fetch.ErrNotFound.
type Feed struct {
	client *fetch.Client
	folder string // with no slash at the end
	query  string // with its question mark, if there is one
}

// NewFeed returns the feed whose state.txt lies in the folder at url.
func NewFeed(client *fetch.Client, url string) *Feed {
	folder, _, _ := strings.Cut(url, "?")
	return &Feed{client: client, folder: strings.TrimRight(folder, "/"), query: url[len(folder):]}
}

// String returns the feed's URL without credentials.
func (f *Feed) String() string { return fetch.Redact(f.folder) }

// Head returns the newest state. Files beyond it may exist but are not final.
func (f *Feed) Head(ctx context.Context) (State, error) {
	return f.readState(ctx, "state.txt")
}

// State returns the state that the given diff leads to.
func (f *Feed) State(ctx context.Context, sequence int64) (State, error) {
	name := Path(sequence) + ".state.txt"
	state, err := f.readState(ctx, name)
	if err == nil && state.Sequence != sequence {
		return State{}, fault.New(fault.Unavailable, "read %s/%s: it holds state %d", f, name, state.Sequence)
	}
	return state, err
}

// Diff returns a gzipped osmChange document, which the caller must close.
func (f *Feed) Diff(ctx context.Context, sequence int64) (io.ReadCloser, error) {
	return f.client.Open(ctx, f.url(Path(sequence)+".osc.gz"))
}

func (f *Feed) readState(ctx context.Context, name string) (State, error) {
	text, err := f.client.Bytes(ctx, f.url(name), maxStateFile)
	if err != nil {
		return State{}, err
	}
	state, err := ParseState(text)
	if err != nil {
		// Servers do show a file half written, so this is worth another try.
		return State{}, fault.New(fault.Unavailable, "read %s/%s: %w", f, name, err)
	}
	return state, nil
}

func (f *Feed) url(name string) string { return f.folder + "/" + name + f.query }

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
