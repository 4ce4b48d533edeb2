package extract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"freshet/core/db"
	"freshet/core/extract/internal/build"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/source"
	"freshet/core/fault"
)

// Change sets the fields that the request has. The URL stays, and so does the
// file until a new cut replaces it.
func (s *Service) Change(ctx context.Context, id int64, r Request) (Extract, error) {
	for {
		if err := s.change(ctx, id, r); !errors.Is(err, errOvertaken) {
			return s.changed(ctx, id, err)
		}
	}
}

// errOvertaken means that edits were worked out from an outline, a margin or an owner that has changed since.
var errOvertaken = errors.New("the task changed meanwhile")

func (s *Service) change(ctx context.Context, id int64, r Request) error {
	old, err := s.Get(ctx, id)
	if err != nil {
		return err
	}
	if r.Name != nil && *r.Name != old.Name {
		return fault.Field("name", "cannot change, because it is part of the task's permanent URL")
	}
	contents, err := r.contents()
	if err := cmp.Or(err, s.checkStore(valueOf(r.Store))); err != nil {
		return err
	}
	edits, sources, err := s.coverageEdits(ctx, old, r)
	if err != nil {
		return err
	}
	return s.Budgets.spend(ctx, old, r, sources, func(tx *db.Tx) error {
		before, err := lockSettings(ctx, tx, id)
		switch {
		case err != nil:
		case len(edits) > 0 && before.Reshaped != old.Reshaped || before.OwnerID != old.OwnerID:
			err = errOvertaken
		case r.Owner != nil && *r.Owner != old.OwnerID:
			err = endFormerAccess(ctx, tx, old)
		}
		if err != nil {
			return err
		}
		return applyEdits(ctx, tx, id, slices.Concat(r.contentEdits(contents), r.edits(), edits), before, r.Check)
	})
}

// edit is one field's change. In each of its statements $1 is the id.
type edit struct {
	field    string // its name in the API
	spec     clause // assignments to tasks, and a WHERE that holds if they change something
	progress clause // assignments to task_progress, which are made if they did
}

type clause struct {
	text string
	args []any
}

func sqlOf(text string, args ...any) clause { return clause{text, args} }

func lockForEdit(ctx context.Context, tx *db.Tx, id int64) error {
	return tx.Lock(ctx, fmt.Sprint("edit task ", id))
}

func lockSettings(ctx context.Context, tx *db.Tx, id int64) (Settings, error) {
	if err := lockForEdit(ctx, tx, id); err != nil {
		return Settings{}, err
	}
	return settingsOf(ctx, tx, id)
}

func applyEdits(ctx context.Context, tx *db.Tx, id int64, edits []edit, before Settings, check func(string, Settings) error) error {
	for _, e := range edits {
		changed, err := tx.Exec(ctx, `UPDATE tasks SET `+e.spec.text+` AND id = $1`, append([]any{id}, e.spec.args...)...)
		if changed > 0 && e.progress.text != "" {
			_, err = tx.Exec(ctx, `UPDATE task_progress SET `+e.progress.text+` WHERE task_id = $1`, append([]any{id}, e.progress.args...)...)
		}
		if changed > 0 && err == nil && check != nil {
			err = check(e.field, before)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const recut = catalog.Restart + `, fingerprint = '', error = '', failed = FALSE, failures = 0`

// contentEdits changes what the files hold. An empty strategy leaves the extract its own.
func (r Request) contentEdits(c contents) (edits []edit) {
	if valueOf(r.Strategy) != "" {
		edits = append(edits, edit{"strategy", sqlOf(`strategy = $2 WHERE strategy <> $2`, *r.Strategy), sqlOf(`superseded = TRUE, ` + recut)})
	}
	if r.Filter != nil {
		edits = append(edits, edit{"filter", sqlOf(`filter = $2 WHERE filter <> $2`, c.filter), sqlOf(`superseded = TRUE, ` + recut)})
	}
	if r.Formats != nil {
		edits = append(edits, edit{"formats", sqlOf(`formats = $2 WHERE formats <> $2`, c.formats), sqlOf(`store_error = '', announced = 0`)})
	}
	return edits
}

func (r Request) edits() (edits []edit) {
	if r.Paused != nil {
		edits = append(edits, edit{"paused", sqlOf(`paused = $2 WHERE paused <> $2`, *r.Paused), sqlOf(catalog.Restart)})
	}
	if r.Private != nil {
		edits = append(edits, edit{"private", sqlOf(`private = $2 WHERE private <> $2`, *r.Private), clause{}})
	}
	if r.Owner != nil { // a round that began under the former owner's budget is stopped
		edits = append(edits, edit{"owner", sqlOf(`owner_id = $2 WHERE owner_id <> $2`, *r.Owner), sqlOf(catalog.Restart)})
	}
	if r.Store != nil {
		edits = append(edits, edit{
			"store", sqlOf(`store = $2 WHERE store <> $2`, *r.Store),
			sqlOf(`store_error = '', announced = CASE WHEN $2 = '' THEN announced ELSE 0 END`, *r.Store),
		})
	}
	if r.Expires != nil {
		edits = append(edits, edit{
			"expirationDate", sqlOf(`expirationDate = $2, remove_at = $3 WHERE expirationDate IS DISTINCT FROM $2`, *r.Expires, removalTime(*r.Expires)), clause{},
		})
	}
	if r.Interval != nil {
		// A file that is yet to be cut does not wait for the new interval.
		edits = append(edits, edit{
			"updateInterval", sqlOf(`updateInterval = $2 WHERE updateInterval <> $2`, int64(r.Interval.Seconds())),
			sqlOf(`next_run_at = CASE WHEN fingerprint = '' THEN next_run_at ELSE $2 END`, build.NextRun(*r.Interval)),
		})
	}
	return edits
}

// coverageEdits checks the outline, the margin and the named sources together, whichever of them the request has.
// It also returns the sources that follow from them, if those are known.
func (s *Service) coverageEdits(ctx context.Context, old Extract, r Request) (edits []edit, sources source.Set, err error) {
	if r.Coverage == nil && r.Margin == nil && r.Sources == nil {
		return nil, "", nil
	}
	c, err := s.changedCoverage(ctx, old, r)
	if err != nil {
		return nil, "", err
	}
	if r.Margin != nil {
		edits = append(edits, edit{"margin", sqlOf(`margin = $2 WHERE margin <> $2`, c.margin), clause{}})
	}
	if r.Coverage != nil {
		edits = append(edits, c.edit("coverage"))
	} else if c.margin != old.Margin {
		edits = append(edits, c.edit("margin"))
	}
	if r.Sources != nil {
		edits = append(edits, edit{"sources", sqlOf(`named_sources = $2 WHERE named_sources <> $2`, c.named), sqlOf(`sources = '', ` + recut)})
	}
	return edits, c.sources, nil
}

// changedCoverage takes from the extract whatever the request leaves out.
func (s *Service) changedCoverage(ctx context.Context, old Extract, r Request) (c coverage, err error) {
	asked := valueOf(r.Coverage)
	if r.Coverage == nil {
		if asked, err = originalOf(ctx, s.DB, old.ID); err != nil {
			return c, err
		}
		asked.Region = old.Region
	}
	c, err = s.Planner.resolveArea(ctx, asked, *cmp.Or(r.Margin, &old.Margin))
	c.named = old.NamedSources
	if err == nil && r.Sources != nil {
		c.named, err = s.Planner.resolveSources(ctx, *r.Sources)
	}
	if err == nil && !catalog.IsPast(*cmp.Or(r.Expires, &old.Expires)) {
		err = s.Planner.chooseEarly(ctx, &c)
	}
	return c, err
}

// edit stores the area, on behalf of the field that changes it.
func (c coverage) edit(field string) edit {
	return edit{
		field,
		sqlOf(`coverage = $2, box = $3, original = $4, region = $5, sketch = $6, simplified = $7, original_simplified = $8, reshaped = reshaped + 1
			WHERE (coverage <> $2 OR box <> $3 OR original <> $4)`, c.area.WKT(), c.box(), c.storedOriginal(), c.region, c.sketch(), c.simplified, c.originalSimplified),
		sqlOf(`sources = $2, superseded = TRUE, `+recut, c.sources),
	}
}
