package replication

import (
	"context"
	"io"
	"strings"

	"freshet/core/fault"
	"freshet/core/fetch"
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
