package auth

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"freshet/core/db"
	"freshet/core/fault"
)

// Unlimited stands for no limit in a Budget.
const Unlimited = -1

// Budget is what the tasks of one user may take together.
type Budget struct {
	MaxTasks    int64
	MaxBytes    int64 // on disk, history included
	MaxDownload int64 // bytes of the sources that they are cut from
	MinInterval int64 // seconds between the updates of each
}

// The budgets that a user and an admin begin with.
var (
	DefaultBudget = Budget{MaxTasks: 25, MaxBytes: 10e9, MaxDownload: 6e9, MinInterval: Unlimited}
	NoBudget      = Budget{Unlimited, Unlimited, Unlimited, Unlimited}
)

// Exceeds reports whether an amount is past a limit.
func Exceeds(amount, limit int64) bool { return limit != Unlimited && amount > limit }

// BudgetOf returns a user's. The owner 0, who is nobody, has no limits.
func BudgetOf(ctx context.Context, q db.Querier, owner int64) (Budget, error) {
	if owner == 0 {
		return NoBudget, nil
	}
	b, err := db.One[Budget](ctx, q, `SELECT max_tasks, max_bytes, max_download, min_interval FROM users WHERE id = $1`, owner)
	if errors.Is(err, sql.ErrNoRows) {
		err = fault.New(fault.Conflict, "the task's owner has just been deleted")
	}
	return b, err
}

// LockUser makes the transactions that change a user, or spend their budget, run in turn.
func LockUser(ctx context.Context, tx *db.Tx, id int64) error {
	if id == 0 {
		return nil
	}
	return tx.Lock(ctx, fmt.Sprint("user ", id))
}

// LockBudget is LockUser and BudgetOf.
func LockBudget(ctx context.Context, tx *db.Tx, owner int64) (Budget, error) {
	if err := LockUser(ctx, tx, owner); err != nil {
		return Budget{}, err
	}
	return BudgetOf(ctx, tx, owner)
}
