package build

import (
	"context"
	"errors"
	"time"

	"freshet/core/auth"
	"freshet/core/db"
	"freshet/core/extract/internal/quota"
	"freshet/core/fault"
	"freshet/core/osm"
)

// An extract that is past a budget is tried again after this, or once its owner has made room.
const overBudgetWait = time.Hour

// spends reports whether recording the outcome takes from a user's budget.
func (o outcome) spends() bool {
	return o.OwnerID != 0 && o.err == nil && (o.version != nil || o.sizes != nil)
}

// lockOwners comes before any row is locked, as in a request, and goes in the order of
// ids. Otherwise two transactions could wait for each other on Postgres.
func lockOwners(ctx context.Context, tx *db.Tx, outcomes []outcome) error {
	var owners []int64
	for _, o := range outcomes {
		if o.spends() {
			owners = append(owners, o.OwnerID)
		}
	}
	for _, owner := range osm.Distinct(owners) {
		if err := auth.LockUser(ctx, tx, owner); err != nil {
			return err
		}
	}
	return nil
}

// holdToBudget makes a failure of an outcome whose version or sources its owner cannot afford.
func (r *recorder) holdToBudget(ctx context.Context, tx *db.Tx, o *outcome) error {
	if !o.spends() {
		return nil
	}
	budget, err := auth.BudgetOf(ctx, tx, o.OwnerID)
	switch {
	case fault.CodeOf(err) == fault.Conflict: // the extract has no owner now
		return nil
	case err != nil:
		return err
	case o.version == nil:
		if err = o.sizes.Check(ctx, tx, o.OwnerID, budget, o.ID, o.Sources); err != nil {
			o.Sources = ""
		}
	default:
		if err = quota.CheckVersion(ctx, tx, o.Extract, budget, o.version.Version); err != nil {
			refused := o.version
			o.version, o.Fingerprint = nil, ""
			tx.AfterCommit(func() { r.writer.Discard(refused) })
		}
	}
	if fault.CodeOf(err) == fault.Forbidden {
		o.err, o.again = err, false
	} else if !errors.Is(err, quota.ErrUnsized) { // with no sources, it is planned again
		return err
	}
	return nil
}

// isTooSoon keeps an extract to its owner's shortest interval, also after an edit that makes it due. NextRun
// may be a tenth early. Asking for an update has a limit of its own.
func (e waiting) isTooSoon() bool {
	return !e.Uncut && e.MinInterval > 0 && !e.Asked.After(e.CaughtUp) && time.Since(e.CaughtUp) < e.MinInterval*9/10
}
