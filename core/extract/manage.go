package extract

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/catalog"
	"freshet/core/fault"
	"freshet/core/osm/cut"
)

const (
	maxExtracts = 10_000
	keepExpired = 7 * 24 * time.Hour
)

// Create adds an extract. Its file follows.
func (s *Service) Create(ctx context.Context, r Request) (Extract, error) {
	contents, err := r.contents()
	if err := cmp.Or(err, CheckName(valueOf(r.Name)), s.checkStore(valueOf(r.Store))); err != nil {
		return Extract{}, err
	}
	c, err := s.Planner.resolve(ctx, r)
	if err == nil && !catalog.IsPast(valueOf(r.Expires)) {
		err = s.Planner.chooseEarly(ctx, &c)
	}
	if err != nil {
		return Extract{}, err
	}
	var id int64
	err = s.Budgets.spend(ctx, Extract{}, r, c.sources, func(tx *db.Tx) (err error) {
		id, err = insert(ctx, tx, 0, r, c, contents)
		return err
	})
	return s.changed(ctx, id, err)
}

// insert takes the next id unless it is given one.
func insert(ctx context.Context, tx *db.Tx, id int64, r Request, c coverage, contents contents) (int64, error) {
	count, err := db.One[int](ctx, tx, `SELECT count(*) FROM tasks`)
	if err != nil {
		return 0, err
	} else if count >= maxExtracts {
		return 0, fault.New(fault.Conflict, "there are %d tasks, which is the limit; delete some first", maxExtracts)
	}
	columns := `name, coverage, box, region, sketch, named_sources, strategy, updateInterval, paused, store, addedDate, expirationDate, remove_at,
		filter, formats, margin, simplified, original, original_simplified, private, owner_id`
	values := []any{
		*r.Name, c.area.WKT(), c.box(), c.region, c.sketch(), c.named, cmp.Or(valueOf(r.Strategy), cut.Smart),
		int64(valueOf(r.Interval).Seconds()), valueOf(r.Paused), valueOf(r.Store), time.Now(), valueOf(r.Expires), removalTime(valueOf(r.Expires)),
		contents.filter, contents.formats, c.margin, c.simplified, c.storedOriginal(), c.originalSimplified, valueOf(r.Private), valueOf(r.Owner),
	}
	if id != 0 {
		columns, values = columns+", id", append(values, id)
	}
	id, err = db.One[int64](ctx, tx, `INSERT INTO tasks (`+columns+`) VALUES (`+db.List(0, len(values))+`) RETURNING id`, values...)
	if err == nil {
		_, err = tx.Exec(ctx, `UPDATE tasks SET url = $2 WHERE id = $1`, id, fmt.Sprintf("/data/%d_%s.osm.pbf", id, *r.Name))
	}
	if err == nil {
		_, err = tx.Exec(ctx, `INSERT INTO task_progress (task_id, sources) VALUES ($1, $2)`, id, c.sources)
	}
	return id, err
}

// removalTime gives a full week also to an extract whose expiry is backdated.
func removalTime(expires time.Time) time.Time {
	switch {
	case catalog.IsPast(expires):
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
	defer s.wake()
	return s.Get(ctx, id)
}

// Ask has an extract updated at once, from a fresh look at the feed.
func (s *Service) Ask(ctx context.Context, id int64) (Extract, error) {
	e, err := s.Get(ctx, id)
	if err != nil {
		return e, err
	}
	_, isUser := catalog.ViewerOf(ctx)
	now, unlimited := time.Now(), !isUser || e.MinInterval <= 0
	asked, err := s.DB.Exec(ctx, `UPDATE task_progress SET asked_at = $2, next_run_at = $2 WHERE task_id = $1 AND ($4 OR asked_at IS NULL OR asked_at <= $3)`,
		id, now, now.Add(-e.MinInterval), unlimited)
	if asked == 0 && err == nil && !unlimited {
		err = fault.New(fault.Forbidden, "the owner's budget allows asking for an update every %.0f seconds (minInterval)", e.MinInterval.Seconds())
	}
	return s.changed(ctx, id, err)
}

// Delete removes an extract, its files and its unsent messages, and cancels work that only it needs.
func (s *Service) Delete(ctx context.Context, id int64) error {
	e, err := s.Get(ctx, id)
	if err != nil {
		return err
	}
	err = s.DB.Tx(ctx, func(tx *db.Tx) error {
		if err := lockForEdit(ctx, tx, id); err != nil {
			return err
		}
		// A round locks this row first too. The other order would deadlock with it on Postgres.
		if deleted, err := tx.Exec(ctx, `DELETE FROM task_progress WHERE task_id = $1`, id); deleted == 0 {
			return cmp.Or(err, catalog.NoTask(id))
		}
		if _, err := tx.Exec(ctx, `DELETE FROM tasks WHERE id = $1`, id); err != nil {
			return err
		}
		return s.outbox.Withdraw(ctx, tx, Changed, strconv.FormatInt(id, 10))
	})
	if err != nil {
		return err
	}
	s.Budgets.Changed(ctx, e.OwnerID)
	s.wake()
	s.Files.RemoveAll(id)
	s.GIS.RemoveAll(id)
	s.Tiles.Remove(id)
	return nil
}
