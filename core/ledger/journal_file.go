package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"freshet/core/catalyst"
	"freshet/core/db"
)

const journalVersion = 1

var errBadJournal = errors.New("it is damaged, or from a newer Freshet")

// journalEntry is a line of a journal file. It holds all that the messages are built
// from, since a catalyst stops listing a deployment once another has overwritten it.
type journalEntry struct {
	Version  int      `json:"version"`
	ID       string   `json:"entityId"`
	Type     string   `json:"entityType"`
	Time     int64    `json:"entityTimestamp"`
	Servers  []string `json:"servers"`
	Snapshot string   `json:"snapshot,omitempty"`
	Row      []byte   `json:"row"` // in base64, which keeps every byte
}

// encodePage writes a page's deployments that have never been published, and returns
// the number of the last, or 0 if there is none. It holds one row at a time, since each
// may have megabytes.
func encodePage(ctx context.Context, q db.Querier, page int64, to io.Writer) (last int64, err error) {
	rows, err := q.Query(ctx, `SELECT d.number, d.entity_id, d.entity_type, d.entity_timestamp, a.servers, a.snapshot, a.body
		FROM deployments d JOIN deployment_announcements a ON a.number = d.number
		WHERE d.number >= $1 AND d.number < $2 AND d.published_at IS NULL AND d.round = 0 ORDER BY d.number`, page*pageSize, (page+1)*pageSize)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for encoder := json.NewEncoder(to); err == nil && rows.Next(); {
		e := journalEntry{Version: journalVersion}
		if err = rows.Scan(&last, &e.ID, &e.Type, &e.Time, (*serverList)(&e.Servers), &e.Snapshot, &e.Row); err == nil {
			err = encoder.Encode(e)
		}
	}
	return last, cmp.Or(err, rows.Err())
}

// decodeJournal reads a whole file. It goes on past a bad line, and then returns the
// other entries with errBadJournal.
func decodeJournal(file io.Reader) (entries []journalEntry, err error) {
	lines := bufio.NewReader(file)
	for {
		line, readErr := lines.ReadBytes('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return nil, readErr
		}
		var e journalEntry
		if json.Unmarshal(line, &e) == nil && e.Version == journalVersion && catalyst.ValidHash(e.ID) && len(e.Servers) > 0 && len(e.Row) > 0 {
			entries = append(entries, e)
		} else if len(bytes.TrimSpace(line)) > 0 {
			err = fmt.Errorf("the line %.60q: %w", line, errBadJournal)
		}
		if readErr != nil {
			return entries, err
		}
	}
}

func (e journalEntry) deployment() catalyst.Deployment {
	pointers, _ := pointersOf(e.Row) // they serve only for searching
	return catalyst.Deployment{ID: e.ID, Type: e.Type, Time: e.Time, Pointers: pointers, Raw: e.Row}
}
