// Package quota holds each user's extracts to their budget. A check that a transaction makes
// runs under auth.LockBudget, so that two requests cannot both take what is left.
package quota

import (
	"context"
	"time"

	"freshet/core/auth"
	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/fault"
	"freshet/core/units"
)

// Usage is what a user's extracts take.
type Usage struct{ Tasks, Bytes int64 }

// UsageOf counts bytes as Extract.DiskSize does.
func UsageOf(ctx context.Context, q db.Querier, owner int64) (Usage, error) {
	return db.One[Usage](ctx, q, `SELECT count(*) AS tasks, COALESCE(SUM(p.history_size + COALESCE(v.pack_size, 0)), 0) AS bytes
		FROM tasks t JOIN task_progress p ON p.task_id = t.id LEFT JOIN task_versions v ON v.task_id = t.id AND v.number = p.version
		WHERE t.owner_id <> 0 AND t.owner_id = $1`, owner)
}

// CheckAnother refuses one more extract, which takes so many bytes already.
func CheckAnother(ctx context.Context, tx *db.Tx, owner int64, b auth.Budget, bytes int64) error {
	switch used, err := UsageOf(ctx, tx, owner); {
	case err != nil:
		return err
	case auth.Exceeds(used.Tasks+1, b.MaxTasks):
		return fault.New(fault.Forbidden, "the owner has %d of the %d tasks that their budget allows (maxTasks)", used.Tasks, b.MaxTasks)
	case auth.Exceeds(used.Bytes+max(1, bytes), b.MaxBytes):
		return fault.New(fault.Forbidden, "the owner's tasks would take %s or more, and their budget is %s (maxBytes=%d)", units.Size(used.Bytes+bytes), units.Size(b.MaxBytes), b.MaxBytes)
	}
	return nil
}

// CheckInterval lets the default pass, which grows to the budget's.
func CheckInterval(b auth.Budget, interval time.Duration) error {
	if interval != 0 && interval < time.Duration(b.MinInterval)*time.Second {
		return fault.New(fault.Forbidden, "the shortest updateInterval that the owner's budget allows is %d seconds (minInterval)", b.MinInterval)
	}
	return nil
}

// CheckVersion refuses a version with which an extract would grow past its owner's budget. The
// message may be public, so it says nothing of the owner's other extracts.
func CheckVersion(ctx context.Context, tx *db.Tx, e catalog.Extract, b auth.Budget, next artifact.Version) error {
	growth := next.PackSize + next.HistorySize - e.Current.PackSize
	if b.MaxBytes == auth.Unlimited || growth <= 0 {
		return nil
	}
	used, err := UsageOf(ctx, tx, e.OwnerID)
	if err != nil || !auth.Exceeds(used.Bytes+growth, b.MaxBytes) {
		return err
	}
	return fault.New(fault.Forbidden, "with its next version the task would take %s, and so pass its owner's budget of %s for all tasks (maxBytes=%d)",
		units.Size(e.DiskSize()+growth), units.Size(b.MaxBytes), b.MaxBytes)
}
