package outbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"freshet/core/db"
)

// Replay makes the subjects' parked and waiting deliveries due now, with fresh
// attempts, and returns how many there are. Sent ones are left.
func (o *Outbox) Replay(ctx context.Context, tx *db.Tx, event string, subjects ...string) (int64, error) {
	if err := tx.Lock(ctx, lockName); err != nil {
		return 0, err
	}
	stored := make([]string, len(subjects))
	for i, subject := range subjects {
		stored[i] = db.Text(subject)
	}
	slices.Sort(stored)
	var total int64
	for some := range slices.Chunk(slices.Compact(stored), listLength) {
		n, err := o.requeue(ctx, tx, `event = $1 AND state <> 'sent' AND subject IN (`+db.List(1, len(some))+`)`, event, some)
		if err != nil {
			return 0, fmt.Errorf("replay deliveries: %w", err)
		}
		total += n
	}
	return total, nil
}

// ReplayParked does the same for a destination's parked deliveries of the
// events, or of every event if none is named.
func (o *Outbox) ReplayParked(ctx context.Context, destination string, events ...string) (n int64, err error) {
	if o.sender(destination) == nil {
		return 0, unknown(destination)
	}
	where := `destination = $1 AND state = 'parked' AND sent_at IS NULL`
	if len(events) > 0 {
		where += ` AND event IN (` + db.List(1, len(events)) + `)`
	}
	err = Transact(ctx, o.db, func(tx *db.Tx) error {
		n, err = o.requeue(ctx, tx, where, destination, events)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("replay the parked deliveries of %s: %w", destination, err)
	}
	return n, nil
}

// requeue needs the lock, so that it changes the rows that it has counted. The
// condition's arguments are first and then the rest.
func (o *Outbox) requeue(ctx context.Context, tx *db.Tx, where, first string, rest []string) (int64, error) {
	args := []any{first}
	for _, arg := range rest {
		args = append(args, arg)
	}
	groups, err := db.All[struct {
		Destination string
		State       State
		Total       int64
	}](ctx, tx, `SELECT destination, state, COUNT(*) AS total FROM outbox_deliveries WHERE `+where+` GROUP BY destination, state`, args...)
	if err != nil {
		return 0, err
	}
	changes := counterChanges{}
	for _, g := range groups {
		changes.move(g.Destination, g.State, Waiting, g.Total)
		if s := o.sender(g.Destination); s != nil {
			if err := s.requestProbe(ctx, tx); err != nil {
				return 0, err
			}
		}
	}
	if err := changes.save(ctx, tx); err != nil {
		return 0, err
	}
	return tx.Exec(ctx, `UPDATE outbox_deliveries SET state = 'waiting', attempts = 0, error = '',
		due_at = `+db.List(len(args), 1)+` WHERE `+where, append(args, time.Now())...)
}
