package extract

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"freshet/core/auth"
	"freshet/core/db"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/quota"
	"freshet/core/extract/internal/source"
)

// Budgets holds requests to the budgets of the extracts' owners.
type Budgets struct {
	sources quota.Sources
	log     *slog.Logger
}

// Usage returns what a user's extracts take.
func (b Budgets) Usage(ctx context.Context, owner int64) (Usage, error) {
	return quota.UsageOf(ctx, b.sources.DB, owner)
}

// Changed has an owner's failed extracts tried again, since their budget may have room now.
func (b Budgets) Changed(ctx context.Context, owner int64) {
	if owner == 0 {
		return
	}
	_, err := b.sources.DB.Exec(ctx, `UPDATE task_progress SET next_run_at = NULL
		WHERE failed AND task_id IN (SELECT id FROM tasks WHERE owner_id <> 0 AND owner_id = $1)`, owner)
	if err != nil {
		b.log.Warn("tasks that are past a budget will be tried again only later", "error", err)
	}
}

// spend runs the transaction of a request, if the budget allows it. old is zero for a new
// extract, and sources is empty unless the request chooses some.
func (b Budgets) spend(ctx context.Context, old Extract, r Request, sources source.Set, work func(*db.Tx) error) error {
	owner := *cmp.Or(r.Owner, &old.OwnerID)
	isNew := old.ID == 0 || owner != old.OwnerID // to the owner
	if isNew {
		sources = cmp.Or(sources, old.Sources)
	} else if sources == old.Sources {
		sources = ""
	}
	for {
		sizes, err := b.sizes(ctx, owner, sources)
		if err != nil {
			return err
		}
		err = b.sources.DB.Tx(ctx, func(tx *db.Tx) error {
			budget, err := auth.LockBudget(ctx, tx, owner)
			if err == nil && isNew {
				err = quota.CheckAnother(ctx, tx, owner, budget, old.DiskSize())
			}
			if err == nil {
				err = cmp.Or(quota.CheckInterval(budget, valueOf(r.Interval)), sizes.Check(ctx, tx, owner, budget, old.ID, sources))
			}
			if err != nil {
				return err
			}
			return work(tx)
		})
		if !errors.Is(err, quota.ErrUnsized) {
			return err
		}
	}
}

func (b Budgets) sizes(ctx context.Context, owner int64, sources source.Set) (quota.Sizes, error) {
	if sources == "" {
		return nil, nil
	}
	return b.sources.Sizes(ctx, owner, sources)
}

// endFormerAccess removes the ways in which an extract's former owner could go on reading it.
func endFormerAccess(ctx context.Context, tx *db.Tx, e Extract) error {
	if e.OwnerID == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `DELETE FROM share_links WHERE task_id = $1`, e.ID)
	if err == nil {
		_, err = tx.Exec(ctx, `DELETE FROM webhooks WHERE task_id = $1 AND user_id = $2`, e.ID, e.OwnerID)
	}
	return err
}

// Estimate is the Planner's. It tells a user that a source is on disk only if they can see an extract that has it.
func (s *Service) Estimate(ctx context.Context, r Request) (Estimate, error) {
	if _, limited := catalog.ViewerOf(ctx); !limited {
		return s.Planner.estimate(ctx, r, func(string) bool { return true })
	}
	visible, err := s.List(ctx, Filter{})
	if err != nil {
		return Estimate{}, err
	}
	return s.Planner.estimate(ctx, r, func(id string) bool {
		return source.Set(id) == source.Local || slices.ContainsFunc(visible, func(e Extract) bool { return e.Sources.Has(id) })
	})
}
