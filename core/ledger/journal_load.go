package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"freshet/core/catalyst"
	"freshet/core/db"
	"freshet/core/outbox"
)

// load makes the database and the journal agree, once each time that this node leads.
// After a restore either may have what the other lacks.
func (j *journal) load(ctx context.Context) error {
	since := j.node.LeadingSince().UnixNano()
	if j.loadedAt.Load() == since {
		return nil
	}
	j.writing.Lock()
	defer j.writing.Unlock()
	if j.loadedAt.Load() == since {
		return nil
	}
	if err := j.reconcile(ctx); err != nil {
		return fmt.Errorf("read the journal in the ledger's store: %w", err)
	}
	j.loadedAt.Store(since)
	return nil
}

func (j *journal) reconcile(ctx context.Context) error {
	if err := j.loadLookalikes(ctx); err != nil {
		return err
	}
	unknown, err := j.compare(ctx)
	for i := 0; err == nil && i < len(unknown); i++ {
		if err = j.recoverFile(ctx, unknown[i]); errors.Is(err, errBadJournal) {
			j.log.Error("a file of the ledger's journal was not read whole, and is left in place", "file", journalFile(unknown[i]), "error", err)
			err = nil
		}
	}
	if err != nil {
		return err
	}
	// Those that are waiting for a first attempt are added by their fetchers.
	return j.addAll(ctx, stranded.and(`round = 0 AND (state <> %s OR reason <> '') AND `+hasMessage, Waiting))
}

// compare deletes the pages whose files are gone, and returns the files that no page names.
func (j *journal) compare(ctx context.Context) (unknown []string, err error) {
	names, err := j.store.names(ctx, journalFolder)
	if err != nil {
		return nil, err
	}
	// The transaction also proves that this node still led when it listed the files.
	err = j.db.Tx(ctx, func(tx *db.Tx) error {
		known, err := db.All[string](ctx, tx, `SELECT name FROM ledger_journal`)
		slices.Sort(known)
		for _, name := range known {
			if _, there := slices.BinarySearch(names, name); !there && err == nil {
				_, err = tx.Exec(ctx, `DELETE FROM ledger_journal WHERE name = $1`, name)
			}
		}
		unknown = slices.DeleteFunc(names, func(name string) bool { _, found := slices.BinarySearch(known, name); return found })
		return err
	})
	return unknown, err
}

// recoverFile gives rows to the deployments of a file that the database does not know, and
// removes the file once they are in its own.
func (j *journal) recoverFile(ctx context.Context, name string) error {
	entries, readErr := j.read(ctx, name)
	if len(entries) == 0 && readErr != nil {
		return readErr
	}
	for some := range slices.Chunk(entries, pageSize) {
		ids, err := j.restoreRows(ctx, some)
		if err == nil {
			err = j.addAll(ctx, oneOf("entity_id", ids).and(stranded.where))
		}
		if err != nil {
			return err
		}
	}
	if readErr == nil {
		j.remove(ctx, name)
	}
	return readErr
}

func (j *journal) read(ctx context.Context, name string) ([]journalEntry, error) {
	files, err := j.store.begin(ctx, "journal")
	if err != nil {
		return nil, err
	}
	defer files.Close()
	file, _, err := files.Open(ctx, journalFile(name))
	if errors.Is(err, fs.ErrNotExist) { // its writer was killed
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return decodeJournal(file)
}

// restoreRows skips the intake's checks of age and of the store, since these deployments
// have passed them before.
func (j *journal) restoreRows(ctx context.Context, entries []journalEntry) (ids []string, err error) {
	err = outbox.Transact(ctx, j.db, func(tx *db.Tx) error {
		for _, e := range entries {
			server := j.queue.servers[0]
			if slices.Contains(j.queue.servers, e.Servers[0]) {
				server = e.Servers[0]
			}
			d, from := e.deployment(), origin{servers: e.Servers, snapshot: e.Snapshot, downloadFrom: []string{server}}
			if err := j.queue.add(ctx, tx, from, []catalyst.Deployment{d}, deploymentsByID{d.ID: d}); err != nil {
				return err
			}
			ids = append(ids, d.ID)
		}
		return nil
	})
	return ids, err
}

func (j *journal) addAll(ctx context.Context, rows selection) error {
	size, args := rows.bind(`%s`, pageSize)
	lasts, err := db.All[int64](ctx, j.db, `SELECT MAX(number) FROM deployments WHERE `+rows.where+` GROUP BY number / `+size, args...)
	for i := 0; err == nil && i < len(lasts); i++ {
		err = j.add(ctx, lasts[i])
	}
	return err
}
