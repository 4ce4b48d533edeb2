package ledger

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"freshet/core/catalyst"
	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/outbox"
	"freshet/core/retry"
)

// A server is believed once it has said so often that it lacks a file.
const maxRefusals = 4

// recorder writes down the outcomes of one server's downloads.
type recorder struct {
	server  string
	db      *db.DB
	queue   *downloadQueue
	outbox  *outbox.Outbox
	hold    bool // no topic is set
	backoff retry.Backoff
	log     *slog.Logger
}

func (r *recorder) commit(ctx context.Context, outcomes []outcome) (err error) {
	defer fault.Recover(&err)
	return outbox.Transact(ctx, r.db, func(tx *db.Tx) error { return r.record(ctx, tx, outcomes) })
}

// record ignores an outcome unless its deployment still waits, in the same generation.
func (r *recorder) record(ctx context.Context, tx *db.Tx, outcomes []outcome) error {
	type row struct {
		Number     int64
		Generation int
	}
	rows := numbersOf(outcomes).and(`state = %s`, Waiting)
	waiting, err := db.All[row](ctx, tx, `SELECT number, round AS generation FROM deployments WHERE `+rows.where, rows.args...)
	if err != nil {
		return err
	}
	var stored []outcome
	for _, o := range outcomes {
		if !slices.Contains(waiting, row{o.Number, o.Generation}) {
			continue
		}
		if o.err == nil {
			stored = append(stored, o)
		} else if err := r.recordFailure(ctx, tx, o); err != nil {
			return err
		}
	}
	if len(stored) == 0 {
		return nil
	}
	return r.recordStored(ctx, tx, stored)
}

func numbersOf(outcomes []outcome) selection {
	numbers := make([]int64, len(outcomes))
	for i, o := range outcomes {
		numbers[i] = o.Number
	}
	return oneOf("number", numbers)
}

// recordStored hands deployments over to the outbox. With no topic at all they are
// held: to call them published would lose them to a forgotten setting.
func (r *recorder) recordStored(ctx context.Context, tx *db.Tx, stored []outcome) error {
	rows, next, reason := numbersOf(stored), Publishing, ""
	if r.hold {
		next, reason = Held, "no topic is set"
	}
	if _, err := tx.Exec(ctx, `DELETE FROM deployment_fetches WHERE `+rows.where, rows.args...); err != nil {
		return err
	}
	if _, err := move(ctx, tx, rows, Waiting, next, `reason = %s, stored_at = COALESCE(stored_at, %s)`, reason, time.Now()); err != nil || next == Held {
		return err
	}
	var deliveries []outbox.Delivery
	for _, o := range stored {
		deliveries = append(deliveries, o.deliveries...)
	}
	if unrouted := slices.DeleteFunc(stored, func(o outcome) bool { return len(o.deliveries) > 0 }); len(unrouted) > 0 {
		if _, err := publish(ctx, tx, numbersOf(unrouted), Publishing); err != nil {
			return err
		}
	}
	return r.outbox.Add(ctx, tx, deliveries...)
}

// recordFailure has this server tried again later, and every other at once.
func (r *recorder) recordFailure(ctx context.Context, tx *db.Tx, o outcome) error {
	reason := db.Text(o.err.Error())
	if _, permanent := errors.AsType[permanentError](o.err); permanent {
		return r.park(ctx, tx, o, reason)
	}
	due := time.Now().Add(r.backoff.After(o.Attempts + 1))
	if catalyst.Lacks(o.err) {
		o.Refusals++
		if o.Refusals >= maxRefusals {
			due = time.Time{}
		}
	}
	_, err := tx.Exec(ctx, `UPDATE deployment_fetches SET attempts = attempts + 1, refusals = $3, due_at = $4, error = $5, tried_at = $6
		WHERE number = $1 AND server = $2`, o.Number, r.server, o.Refusals, due, reason, time.Now())
	if err != nil {
		return err
	}
	if anyLeft, err := r.queue.askOthers(ctx, tx, o.Number); err != nil {
		return err
	} else if !anyLeft {
		return r.park(ctx, tx, o, "no server has all its files: "+reason)
	}
	_, err = tx.Exec(ctx, `UPDATE deployments SET reason = $2 WHERE number = $1`, o.Number, reason)
	return err
}

func (r *recorder) park(ctx context.Context, tx *db.Tx, o outcome, reason string) error {
	if _, err := tx.Exec(ctx, `UPDATE deployment_fetches SET due_at = NULL, tried_at = $2 WHERE number = $1 AND due_at IS NOT NULL`, o.Number, time.Now()); err != nil {
		return err
	}
	tx.AfterCommit(func() { r.log.Warn("deployment parked", "entity", o.ID, "reason", reason) })
	_, err := move(ctx, tx, oneOf("number", []int64{o.Number}), Waiting, Parked, `reason = %s, stored_at = NULL`, reason)
	return err
}
