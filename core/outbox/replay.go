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
		list, args := in(some, event)
		n, err := o.revive(ctx, tx, `event = $1 AND state <> 'sent' AND subject IN `+list, args)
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
	if o.courier(destination) == nil {
		return 0, unknown(destination)
	}
	where := `destination = $1 AND state = 'parked' AND sent_at IS NULL`
	list, args := in(events, destination)
	if len(events) > 0 {
		where += ` AND event IN ` + list
	}
	err = o.db.Tx(ctx, func(tx *db.Tx) error {
		if err := tx.Lock(ctx, lockName); err != nil {
			return err
		}
		n, err = o.revive(ctx, tx, where, args)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("replay the parked deliveries of %s: %w", destination, err)
	}
	return n, nil
}

// revive needs the lock, so that it changes the rows that it has counted.
func (o *Outbox) revive(ctx context.Context, tx *db.Tx, where string, args []any) (int64, error) {
	type group struct {
		destination string
		state       State
		rows        int64
	}
	groups, err := db.AllFunc(ctx, tx, func(row db.Scanner) (g group, err error) {
		err = row.Scan(&g.destination, &g.state, &g.rows)
		return g, err
	}, `SELECT destination, state, COUNT(*) FROM outbox_deliveries WHERE `+where+` GROUP BY destination, state`, args...)
	if err != nil {
		return 0, err
	}
	changes := tally{}
	for _, g := range groups {
		changes.move(g.destination, g.state, Waiting, g.rows)
		if c := o.courier(g.destination); c != nil {
			if err := c.hurry(ctx, tx); err != nil {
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
