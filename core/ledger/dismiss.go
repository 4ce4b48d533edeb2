package ledger

import (
	"context"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/outbox"
)

// Dismissible reports whether an operator may give up on the deployment. One that waits
// counts once it has failed, since a server that only ever errs never has it parked.
func (d Deployment) Dismissible() bool {
	return d.State == Parked || d.State == Waiting && d.Reason != ""
}

// Dismiss gives up on a deployment, on the record. It stays unpublished and in the journal,
// so a replay, or another server that announces it, takes it up again.
func (s *Service) Dismiss(ctx context.Context, id string, note outbox.Note) (Detail, error) {
	d, err := s.Get(ctx, id)
	if err != nil || d.State == Dismissed {
		return d, err
	}
	if !d.Dismissible() {
		return d, fault.New(fault.Conflict, "%s is %s; only a deployment that is parked, or whose download fails, can be dismissed", d.ID, d.State)
	}
	err = outbox.Transact(ctx, s.db, func(tx *db.Tx) error {
		// As with a parked one, stored_at tells a replay whether its messages are in the outbox.
		assignments := `reason = %s`
		if d.State == Waiting {
			assignments += `, stored_at = NULL`
		}
		moved, err := move(ctx, tx, oneOf("number", []int64{d.Number}), d.State, Dismissed, assignments, db.Text(d.Reason))
		if err != nil || moved == 0 {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE deployment_fetches SET due_at = NULL WHERE number = $1`, d.Number); err != nil {
			return err
		}
		return outbox.DismissSubject(ctx, tx, Event, d.ID, note)
	})
	if err != nil {
		return d, err
	}
	if d, err = s.Get(ctx, d.ID); err == nil && d.State != Dismissed {
		err = fault.New(fault.Conflict, "%s was not dismissed, because it has moved on and is %s", d.ID, d.State)
	}
	return d, err
}
