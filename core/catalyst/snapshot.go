package catalyst

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"freshet/core/fetch"
	"freshet/core/textio"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxSnapshots = 100_000
	maxLine      = 10 << 20
)

var errLongLine = fmt.Errorf("it is longer than %d bytes", maxLine)

// Snapshot is a file that lists the entities of a range of time.
type Snapshot struct {
	Hash string
	End  int64
}

// Snapshots returns a server's snapshots, oldest first and each hash once, with
// its greatest End. Bad entries are left out and reported.
//
// What a snapshot replaces is ignored on purpose: one that was rebuilt for a
// late entity holds more than those it replaces.
func (c *Client) Snapshots(ctx context.Context, server string) (list []Snapshot, invalid []error, err error) {
	address, entries := join(server, "/snapshots"), capped[jsontext.Value]{limit: maxSnapshots}
	if err := c.getJSON(ctx, address, &entries); err != nil {
		return nil, nil, fetch.Explain(ctx, address, err)
	}
	places := map[string]int{}
	for i, entry := range entries.items {
		snapshot, err := parseSnapshot(entry)
		if err != nil {
			invalid = append(invalid, fmt.Errorf("snapshot %d of the list: %w", i+1, err))
		} else if at, seen := places[snapshot.Hash]; seen {
			list[at].End = max(list[at].End, snapshot.End)
		} else {
			places[snapshot.Hash], list = len(list), append(list, snapshot)
		}
	}
	slices.SortStableFunc(list, func(a, b Snapshot) int { return cmp.Compare(a.End, b.End) })
	return list, invalid, nil
}

func parseSnapshot(text []byte) (Snapshot, error) {
	var entry struct {
		Hash  string `json:"hash"`
		Range struct {
			Start *float64 `json:"initTimestamp"`
			End   *float64 `json:"endTimestamp"`
		} `json:"timeRange"`
	}
	if err := decode(text, &entry); err != nil {
		return Snapshot{}, err
	}
	if !ValidHash(entry.Hash) {
		return Snapshot{}, notAHash(entry.Hash)
	}
	start, badStart := timestamp("initTimestamp", entry.Range.Start)
	end, badEnd := timestamp("endTimestamp", entry.Range.End)
	err := cmp.Or(badStart, badEnd)
	if err == nil && start > end {
		err = errors.New("its range ends before it starts")
	}
	return Snapshot{entry.Hash, end}, err
}

// ReadSnapshot calls visit for each row of a snapshot file, and invalid for each
// bad line, counted from 1. It stops only when reading or visit fails.
func ReadSnapshot(file io.Reader, visit func(Deployment) error, invalid func(line int, err error)) error {
	in := bufio.NewReader(textio.NewReader(bufio.NewReaderSize(file, 64<<10)))
	for number, last := 1, false; !last; number++ {
		line, err := readLine(in)
		if last = errors.Is(err, io.EOF); err != nil && !last {
			return fmt.Errorf("read line %d of a snapshot: %w", number, err)
		}
		if len(line) > maxLine+len("\r\n") {
			invalid(number, errLongLine)
			continue
		}
		line = bytes.TrimSpace(line)
		if len(line) == 0 || bytes.HasPrefix(line, []byte("###")) {
			continue
		}
		if deployment, err := parseRow(line, false); err != nil {
			invalid(number, err)
		} else if err := visit(deployment); err != nil {
			return err
		}
	}
	return nil
}

// readLine returns a copy of the next line, or of enough to show it too long.
func readLine(in *bufio.Reader) (line []byte, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		if part, err = in.ReadSlice('\n'); len(line) <= maxLine+len("\r\n") {
			line = append(line, part...)
		}
	}
	return line, err
}
