package outbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"freshet/core/db"
)

// Replay makes the subjects' unsent deliveries due now, with fresh attempts, and
// returns how many there are. That undoes a dismissal.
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

// Retry probes a destination now, and replays its parked deliveries. It returns how many
// those are. LastRetry says what comes of it.
func (o *Outbox) Retry(ctx context.Context, destination string) (n int64, err error) {
	s, now := o.sender(destination), time.Now()
	if s == nil {
		return 0, unknown(destination)
	}
	err = Transact(ctx, o.db, func(tx *db.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO outbox_destinations (name, waiting, parked, retried_at) VALUES ($1, 0, 0, $2)
			ON CONFLICT (name) DO UPDATE SET retried_at = excluded.retried_at`, destination, now)
		if err != nil {
			return err
		}
		parked, err := db.All[subjectOf](ctx, tx, `UPDATE outbox_deliveries SET retried_at = $2 WHERE `+parkedAt+` RETURNING event, subject`, destination, now)
		if err != nil {
			return err
		}
		if n, err = o.requeue(ctx, tx, parkedAt, destination, nil); err != nil {
			return err
		}
		return cmp.Or(s.requestProbe(ctx, tx), o.notifyChanged(ctx, tx, parked, now))
	})
	if err != nil {
		return 0, fmt.Errorf("retry the destination %s: %w", destination, err)
	}
	return n, nil
}

// RetryOutcome is what has come of a Retry so far.
type RetryOutcome struct {
	At                    time.Time // zero if there was none
	Sent, Parked, Waiting int64     // of the deliveries that were parked
	Probing               bool      // the destination is paused, and has yet to be tried
	Error                 string    // why it is paused, once it has been tried
}

// Ended reports whether the retry has had its answer.
func (r RetryOutcome) Ended() bool { return r.Error != "" || !r.Probing && r.Waiting == 0 }

// LastRetry returns the outcome of a destination's last retry, if that was after a time.
func (o *Outbox) LastRetry(ctx context.Context, destination string, after time.Time) (outcome RetryOutcome, err error) {
	rows, err := db.All[struct {
		RetriedAt, FailedAt time.Time
		Error               string
	}](ctx, o.db, `SELECT retried_at, failed_at, error FROM outbox_destinations WHERE name = $1`, destination)
	if err != nil || len(rows) == 0 || !rows[0].RetriedAt.After(after) || o.sender(destination) == nil {
		return outcome, err
	}
	row := rows[0]
	outcome, err = db.One[RetryOutcome](ctx, o.db, `SELECT COUNT(sent_at) AS sent, COUNT(*) FILTER (WHERE state = 'parked') AS parked,
		COUNT(due_at) AS waiting FROM outbox_deliveries WHERE retried_at = $2 AND destination = $1`, destination, row.RetriedAt)
	outcome.At, outcome.Probing = row.RetriedAt, row.Error != "" && row.FailedAt.Before(row.RetriedAt)
	if !outcome.Probing {
		outcome.Error = row.Error
	}
	return outcome, err
}

// deliveryCount is how many of some deliveries a destination has in one state.
type deliveryCount struct {
	Destination string
	State       State
	Total       int64
}

func countDeliveries(ctx context.Context, tx *db.Tx, where string, args ...any) ([]deliveryCount, error) {
	return db.All[deliveryCount](ctx, tx, `SELECT destination, state, COUNT(*) AS total FROM outbox_deliveries WHERE `+where+` GROUP BY destination, state`, args...)
}

// requeue needs the lock, so that it changes the rows that it has counted. The
// condition's arguments are first and then the rest.
func (o *Outbox) requeue(ctx context.Context, tx *db.Tx, where, first string, rest []string) (int64, error) {
	args := []any{first}
	for _, arg := range rest {
		args = append(args, arg)
	}
	groups, err := countDeliveries(ctx, tx, where, args...)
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
