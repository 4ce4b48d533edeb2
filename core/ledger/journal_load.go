package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"freshet/core/catalyst"
	"freshet/core/db"
)

// load makes the database and the journal agree, once each time that this node leads.
// After a restore either may have what the other lacks.
func (j *journal) load(ctx context.Context) error {
	since := j.ledger.runner.Node.LeadingSince().UnixNano()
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
	if err := j.ledger.loadLookalikes(ctx); err != nil {
		return err
	}
	unknown, err := j.compare(ctx)
	for i := 0; err == nil && i < len(unknown); i++ {
		if err = j.recoverFile(ctx, unknown[i]); errors.Is(err, errBadJournal) {
			j.ledger.log.Error("a file of the ledger's journal was not read whole, and is left in place", "file", journalFile(unknown[i]), "error", err)
			err = nil
		}
	}
	if err != nil {
		return err
	}
	// Those that are waiting for a first attempt are added by their lanes.
	return j.addAll(ctx, stranded.and(`round = 0 AND (state <> %s OR reason <> '') AND `+hasMessage, Waiting))
}

// compare forgets the pages whose files are gone, and returns the files that no page names.
func (j *journal) compare(ctx context.Context) (unknown []string, err error) {
	names, err := j.ledger.vault.names(ctx, journalFolder)
	if err != nil {
		return nil, err
	}
	// The transaction also proves that this node still led when it listed the files.
	err = j.ledger.db.Tx(ctx, func(tx *db.Tx) error {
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
		ids, err := j.claim(ctx, some)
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
	batch, err := j.ledger.vault.begin(ctx, "journal")
	if err != nil {
		return nil, err
	}
	defer batch.Close()
	file, _, err := batch.Open(ctx, journalFile(name))
	if errors.Is(err, fs.ErrNotExist) { // its writer was killed
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return decodeJournal(file)
}

// claim passes over the age filter and the store, since these were claimed before.
func (j *journal) claim(ctx context.Context, entries []journalEntry) (ids []string, err error) {
	s := j.ledger
	err = s.change(ctx, func(tx *db.Tx) error {
		for _, e := range entries {
			server := s.cfg.Servers[0]
			if slices.Contains(s.cfg.Servers, e.Servers[0]) {
				server = e.Servers[0]
			}
			d, from := e.deployment(), origin{servers: e.Servers, snapshot: e.Snapshot, fetchers: []string{server}}
			if err := s.record(ctx, tx, from, []catalyst.Deployment{d}, news{d.ID: d}); err != nil {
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
	lasts, err := db.All[int64](ctx, j.ledger.db, `SELECT MAX(number) FROM deployments WHERE `+rows.where+` GROUP BY number / `+size, args...)
	for i := 0; err == nil && i < len(lasts); i++ {
		err = j.add(ctx, lasts[i])
	}
	return err
}

// names returns the entries of a folder, sorted. A missing folder has none.
func (v *vault) names(ctx context.Context, folder string) (names []string, err error) {
	batch, err := v.begin(ctx, "lookup") // makes sure of the bucket
	if err != nil {
		return nil, err
	}
	children, _, err := v.Browse(ctx, folder, math.MaxInt)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, child := range children {
		names = append(names, child.Name)
	}
	return names, cmp.Or(err, batch.Close())
}
