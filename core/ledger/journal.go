package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"freshet/core/catalyst"
	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/store"
)

const (
	journalFolder = "freshet-unpublished"
	pageSize      = 256
)

// journal lists in the store the deployments that may be stored and are not published,
// so that a database that lacks their rows does not take them as processed.
//
// A deployment is in the journal before its entity file is in the store, and leaves it
// only after it is published. One file covers a page of deployments, so the cost is a
// few requests for each page. A file is never overwritten, and is removed only after a
// commit has replaced it, so a node that was given up cannot spoil the journal.
type journal struct {
	db    *db.DB
	node  *cluster.Node
	store *contentStore
	queue *downloadQueue
	space *space
	log   *slog.Logger

	writing  sync.Mutex
	loadedAt atomic.Int64 // the node's LeadingSince at the last load, in nanoseconds
}

// cover returns once the deployment is in the journal.
func (j *journal) cover(ctx context.Context, number int64) error {
	if err := j.load(ctx); err != nil {
		return err
	}
	if covered, err := j.covers(ctx, number); covered || err != nil {
		return err
	}
	j.writing.Lock()
	defer j.writing.Unlock()
	return j.add(ctx, number)
}

func (j *journal) covers(ctx context.Context, number int64) (bool, error) {
	return db.One[bool](ctx, j.db, `SELECT EXISTS (SELECT 1 FROM ledger_journal WHERE page = $1 AND last_number >= $2)`, number/pageSize, number)
}

// add is cover for the holder of the lock.
func (j *journal) add(ctx context.Context, number int64) error {
	if covered, err := j.covers(ctx, number); covered || err != nil {
		return err
	}
	return j.writePage(ctx, number/pageSize)
}

// outdateJournal has the pages of the rows written again.
func outdateJournal(ctx context.Context, tx *db.Tx, rows selection) error {
	size, args := rows.bind(`%s`, pageSize)
	_, err := tx.Exec(ctx, `UPDATE ledger_journal SET changes = changes + 1
		WHERE page IN (SELECT number / `+size+` FROM deployments WHERE `+rows.where+`)`, args...)
	return err
}

// refresh writes the outdated pages again, without what has been published.
func (j *journal) refresh(ctx context.Context) error {
	if err := j.load(ctx); err != nil {
		return err
	}
	pages, err := db.All[int64](ctx, j.db, `SELECT page FROM ledger_journal WHERE changes > 0`)
	for i := 0; err == nil && i < len(pages); i++ {
		err = j.refreshPage(ctx, pages[i])
	}
	return err
}

func (j *journal) refreshPage(ctx context.Context, page int64) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	return j.writePage(ctx, page)
}

// writePage replaces a page's file, or removes it if the page has nothing unpublished.
func (j *journal) writePage(ctx context.Context, page int64) error {
	old, err := db.One[struct {
		Name    string
		Changes int64
	}](ctx, j.db, `SELECT COALESCE(MAX(name), '') AS name, COALESCE(MAX(changes), 0) AS changes FROM ledger_journal WHERE page = $1`, page)
	if err != nil {
		return err
	}
	file, name := &spill{space: j.space, unlimited: true}, rand.Text()
	defer file.close()
	last, err := encodePage(ctx, j.db, page, file)
	if err != nil {
		return err
	}
	if last == 0 {
		_, err = j.db.Exec(ctx, `DELETE FROM ledger_journal WHERE page = $1`, page)
	} else if err = j.put(ctx, name, file); err == nil {
		_, err = j.db.Exec(ctx, `INSERT INTO ledger_journal (page, name, last_number) VALUES ($1, $2, $3)
			ON CONFLICT (page) DO UPDATE SET name = $2, last_number = $3, changes = ledger_journal.changes - $4`, page, name, last, old.Changes)
	}
	if err == nil && old.Name != "" {
		j.remove(ctx, old.Name)
	}
	return err
}

func (j *journal) put(ctx context.Context, name string, file *spill) error {
	files, err := j.store.begin(ctx, "journal")
	if err != nil {
		return err
	}
	defer files.Close()
	path := journalFile(name)
	if err := cmp.Or(files.Put(ctx, path, file.reader(), store.Info{Size: file.size}), files.Commit(ctx)[path]); err != nil {
		return fmt.Errorf("write the journal in the ledger's store: %w", err)
	}
	return nil
}

// remove leaves what it cannot remove to the next load. Such a file loses nothing: at
// worst its deployments are published again after a restore.
func (j *journal) remove(ctx context.Context, name string) {
	if err := j.store.RemoveAll(ctx, journalFolder+"/"+name); err != nil && ctx.Err() == nil {
		j.log.Warn("an outdated file of the ledger's journal could not be removed", "error", err)
	}
}

// journalFile is in a folder of its own, because a store removes only folders.
func journalFile(name string) string { return journalFolder + "/" + name + "/deployments.jsonl" }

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
