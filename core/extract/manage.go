package extract

import (
	"context"
	"fmt"
	"os"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
)

const (
	maxExtracts = 10_000
	keepExpired = 7 * 24 * time.Hour
)

// Create adds an extract. Its file follows.
func (s *Service) Create(ctx context.Context, r Request) (Extract, error) {
	name, err := parseName(text(r.Name))
	if err != nil {
		return Extract{}, err
	}
	set, err := r.settings(s.parseStore)
	if err != nil {
		return Extract{}, err
	}
	c, err := s.readCoverage(ctx, r)
	if err == nil && !expired(set.expires) {
		err = s.chooseEarly(ctx, &c)
	}
	if err != nil {
		return Extract{}, err
	}
	var id int64
	err = s.db.Tx(ctx, func(tx *db.Tx) (err error) {
		id, err = insert(ctx, tx, name, c, set)
		return err
	})
	return s.changed(ctx, id, err)
}

func insert(ctx context.Context, tx *db.Tx, name string, c coverage, set settings) (int64, error) {
	count, err := db.One[int](ctx, tx, `SELECT count(*) FROM tasks`)
	if err != nil {
		return 0, err
	} else if count >= maxExtracts {
		return 0, fault.New(fault.Conflict, "there are %d tasks, which is the limit; delete some first", maxExtracts)
	}
	id, err := db.One[int64](ctx, tx, `
		INSERT INTO tasks (name, coverage, box, region, sources, strategy, updateInterval, paused, addedDate, expirationDate, remove_at, store, sketch, named_sources)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) RETURNING id`,
		name, c.area.WKT(), c.box(), c.region, c.sources, set.strategy, int64(set.interval.Seconds()), set.paused,
		time.Now(), set.expires, removalTime(set.expires), set.store, c.sketch(), c.named)
	if err != nil {
		return 0, err
	}
	_, err = tx.Exec(ctx, `UPDATE tasks SET url = $2 WHERE id = $1`, id, fmt.Sprintf("/data/%d_%s.osm.pbf", id, name))
	return id, err
}

// removalTime gives a full week also to an extract whose expiry is backdated.
func removalTime(expires time.Time) time.Time {
	switch {
	case expired(expires):
		return time.Now().Add(keepExpired)
	case expires.IsZero() || expires.Add(keepExpired).Year() > 9999:
		return time.Time{}
	}
	return expires.Add(keepExpired)
}

// changed lets the scheduler see a change at once, and returns the result.
func (s *Service) changed(ctx context.Context, id int64, err error) (Extract, error) {
	if err != nil {
		return Extract{}, err
	}
	defer s.dispatcher.Wake()
	return s.Get(ctx, id)
}

// Change sets the fields that the request has. The URL stays, and so does the
// file until a new cut replaces it.
func (s *Service) Change(ctx context.Context, id int64, r Request) (Extract, error) {
	old, err := s.Get(ctx, id)
	if err != nil {
		return old, err
	}
	if r.Name != nil && text(r.Name) != old.Name {
		return old, fault.Field("name", "cannot change, because it is part of the task's permanent URL")
	}
	r = r.Baseline.touched(r)
	set, err := r.settings(s.parseStore)
	if err != nil {
		return old, err
	}
	edits := r.edits(set)
	if r.Coverage != nil || r.Sources != nil {
		if r.Expiration == nil {
			set.expires = old.Expires
		}
		more, err := s.coverageEdits(ctx, old, r, set.expires)
		if err != nil {
			return old, err
		}
		edits = append(edits, more...)
	}
	return s.changed(ctx, id, s.db.Tx(ctx, func(tx *db.Tx) error { return applyEdits(ctx, tx, id, edits, r.Baseline) }))
}

// applyEdits fails if an edit replaces a value that the baseline does not have.
func applyEdits(ctx context.Context, tx *db.Tx, id int64, edits []edit, baseline Baseline) error {
	if err := tx.Lock(ctx, fmt.Sprint("edit task ", id)); err != nil {
		return err
	}
	before, err := requestOf(ctx, tx, id)
	if err != nil {
		return err
	}
	for _, e := range edits {
		changed, err := tx.Exec(ctx, `UPDATE tasks SET `+e.set+` WHERE id = $1 AND `+e.differs, append([]any{id}, e.args...)...)
		if err == nil && changed > 0 {
			err = baseline.checkSeen(before, e.field)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// edit is an assignment, made only if it changes something. $1 is the id.
type edit struct {
	field        string // its name in a request
	set, differs string
	args         []any
}

const (
	// restart stops the round that holds an extract, and makes it due.
	restart = `revoked = TRUE, next_run_at = NULL`
	recut   = restart + `, basis = '', error = '', failed = FALSE, failures = 0`
)

func (r Request) edits(set settings) (edits []edit) {
	add := func(name string, field *string, set, differs string, args ...any) {
		if field != nil {
			edits = append(edits, edit{name, set, differs, args})
		}
	}
	add("strategy", r.Strategy, `strategy = $2, superseded = TRUE, `+recut, `strategy <> $2`, set.strategy)
	add("paused", r.Paused, `paused = $2, `+restart, `paused <> $2`, set.paused)
	add("store", r.Store, `store = $2, store_error = '', announced = CASE WHEN $2 = '' THEN announced ELSE 0 END`, `store <> $2`, set.store)
	add("expirationDate", r.Expiration, `expirationDate = $2, remove_at = $3`, `expirationDate IS DISTINCT FROM $2`, set.expires, removalTime(set.expires))
	// A file that is yet to be cut does not wait for the new interval.
	add("updateInterval", r.Interval, `updateInterval = $2, next_run_at = CASE WHEN basis = '' THEN next_run_at ELSE $3 END`, `updateInterval <> $2`,
		int64(set.interval.Seconds()), nextRun(set.interval))
	return edits
}

// coverageEdits checks the area and the named sources together, whichever of them the request has.
func (s *Service) coverageEdits(ctx context.Context, old Extract, r Request, expires time.Time) (edits []edit, err error) {
	c := coverage{region: old.Region}
	if r.Coverage != nil {
		c, err = s.readArea(ctx, r.Coverage)
	} else {
		c.area, err = s.Area(ctx, old.ID)
	}
	if c.named = old.named; err == nil && r.Sources != nil {
		c.named, err = s.readSources(ctx, text(r.Sources))
	}
	if err == nil && !expired(expires) {
		err = s.chooseEarly(ctx, &c)
	}
	if err != nil {
		return nil, err
	}
	if r.Coverage != nil {
		edits = append(edits, edit{
			field:   "coverage",
			set:     `coverage = $2, box = $3, region = $4, sources = $5, sketch = $6, reshaped = reshaped + 1, superseded = TRUE, ` + recut,
			differs: `(coverage <> $2 OR box <> $3)`,
			args:    []any{c.area.WKT(), c.box(), c.region, c.sources, c.sketch()},
		})
	}
	if r.Sources != nil {
		edits = append(edits, edit{"sources", `named_sources = $2, sources = '', ` + recut, `named_sources <> $2`, []any{c.named}})
	}
	return edits, nil
}

// Ask has an extract updated at once, from a fresh look at the feed.
func (s *Service) Ask(ctx context.Context, id int64) (Extract, error) {
	_, err := s.db.Exec(ctx, `UPDATE tasks SET asked_at = $2, next_run_at = $2 WHERE id = $1`, id, time.Now())
	return s.changed(ctx, id, err)
}

// Delete removes an extract and its files, and cancels work that only it needs.
func (s *Service) Delete(ctx context.Context, id int64) error {
	deleted, err := s.db.Exec(ctx, `DELETE FROM tasks WHERE id = $1`, id)
	if err != nil {
		return err
	} else if deleted == 0 {
		return noTask(id)
	}
	s.memories.Delete(id)
	s.dispatcher.Wake()
	s.logLeftover(os.RemoveAll(s.folder(id)))
	return nil
}

// logLeftover reports a failure to remove files that no row names any more.
func (s *Service) logLeftover(err error) {
	if err != nil {
		s.log.Warn("an unused file could not be removed", "error", err)
	}
}
