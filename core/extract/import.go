package extract

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
)

// Import adds an extract under the id that it had in another service, whatever its owner's budget.
// The request's coverage must have its outline. A running server finds it, and chooses its sources.
func Import(ctx context.Context, tx *db.Tx, id int64, added time.Time, r Request) error {
	if err := CheckName(valueOf(r.Name)); err != nil {
		return err
	}
	switch name, err := db.One[string](ctx, tx, `SELECT name FROM tasks WHERE id = $1`, id); {
	case err == nil:
		return fault.New(fault.Conflict, "the task %s has that id here", name)
	case !errors.Is(err, sql.ErrNoRows):
		return err
	}
	outline, err := widened(r.Coverage.Outline, r.Coverage.Simplified, 0)
	if err == nil {
		_, err = insert(ctx, tx, id, r, coverage{shape: outline, region: r.Coverage.Region}, contents{})
	}
	if err == nil && !added.IsZero() {
		_, err = tx.Exec(ctx, `UPDATE tasks SET addedDate = $2 WHERE id = $1`, id, added)
	}
	return err
}
