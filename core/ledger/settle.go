package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"freshet/core/catalyst"
	"freshet/core/db"
	"freshet/core/outbox"
)

// A server is believed once it has said so often that it lacks a file.
const maxRefusals = 4

// settle records the outcomes of the deployments that are still waiting for them.
func (l *lane) settle(ctx context.Context, tx *db.Tx, outcomes []outcome) error {
	rounds, err := waitingRounds(ctx, tx, outcomes)
	if err != nil {
		return err
	}
	var stored []outcome
	for _, o := range outcomes {
		if round, waiting := rounds[o.number]; !waiting || round != o.round {
			continue
		}
		if o.err == nil {
			stored = append(stored, o)
		} else if err := l.recordFailure(ctx, tx, o); err != nil {
			return err
		}
	}
	if len(stored) == 0 {
		return nil
	}
	return l.recordStored(ctx, tx, stored)
}

func numbersOf(outcomes []outcome) selection {
	numbers := make([]int64, len(outcomes))
	for i, o := range outcomes {
		numbers[i] = o.number
	}
	return oneOf("number", numbers)
}

func waitingRounds(ctx context.Context, tx *db.Tx, outcomes []outcome) (map[int64]int, error) {
	rounds, rows := map[int64]int{}, numbersOf(outcomes).and(`state = %s`, Waiting)
	_, err := db.AllFunc(ctx, tx, func(row db.Scanner) (number int64, err error) {
		var round int
		err = row.Scan(&number, &round)
		rounds[number] = round
		return number, err
	}, `SELECT number, round FROM deployments WHERE `+rows.where, rows.args...)
	return rounds, err
}

// recordStored hands deployments over to the outbox. With no topic at all they are
// held: to call them published would lose them to a forgotten setting.
func (l *lane) recordStored(ctx context.Context, tx *db.Tx, stored []outcome) error {
	rows, next, reason := numbersOf(stored), Publishing, ""
	if len(l.cfg.Topics) == 0 {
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
	return l.outbox.Add(ctx, tx, deliveries...)
}

// recordFailure has this server tried again later, and every other at once.
func (l *lane) recordFailure(ctx context.Context, tx *db.Tx, o outcome) error {
	reason := db.Text(o.err.Error())
	if _, final := errors.AsType[hopeless](o.err); final {
		return l.park(ctx, tx, o, reason)
	}
	due := time.Now().Add(l.backoff(o.attempts + 1))
	if catalyst.Lacks(o.err) {
		if o.refusals++; o.refusals >= maxRefusals {
			due = time.Time{}
		}
	}
	_, err := tx.Exec(ctx, `UPDATE deployment_fetches SET attempts = attempts + 1, refusals = $3, due_at = $4, error = $5 WHERE number = $1 AND server = $2`,
		o.number, l.server, o.refusals, due, reason)
	if err != nil {
		return err
	}
	if hope, err := l.askOthers(ctx, tx, o.number); err != nil {
		return err
	} else if !hope {
		return l.park(ctx, tx, o, "no server has all its files: "+reason)
	}
	_, err = tx.Exec(ctx, `UPDATE deployments SET reason = $2 WHERE number = $1`, o.number, reason)
	return err
}

// askOthers reports whether any server is still to be asked.
func (l *lane) askOthers(ctx context.Context, tx *db.Tx, number int64) (bool, error) {
	var fetches [][]any
	for _, server := range l.cfg.Servers {
		fetches = append(fetches, []any{number, server, false, time.Now()})
	}
	if err := tx.Insert(ctx, `deployment_fetches (number, server, announced, due_at)`, fetches, `ON CONFLICT DO NOTHING`); err != nil {
		return false, err
	}
	left, err := db.One[int](ctx, tx, `SELECT COUNT(due_at) FROM deployment_fetches WHERE number = $1`, number)
	return left > 0, err
}

func (l *lane) park(ctx context.Context, tx *db.Tx, o outcome, reason string) error {
	if _, err := tx.Exec(ctx, `UPDATE deployment_fetches SET due_at = NULL WHERE number = $1`, o.number); err != nil {
		return err
	}
	tx.AfterCommit(func() { l.log.Warn("deployment parked", "entity", o.id, "reason", reason) })
	_, err := move(ctx, tx, numbersOf([]outcome{o}), Waiting, Parked, `reason = %s, stored_at = NULL`, reason)
	return err
}
