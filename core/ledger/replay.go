package ledger

import (
	"context"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/outbox"
)

const hasMessage = `EXISTS (SELECT 1 FROM deployment_announcements a WHERE a.number = deployments.number)`

// ReplaySeen has a stranded deployment tried again at once, repeating nothing that was
// sent. One that was published is published again, unless it has more Publications than
// the caller has seen. So asking twice, or from an old page, publishes once.
func (s *Service) ReplaySeen(ctx context.Context, id string, seen int64) (Detail, error) {
	d, err := s.Get(ctx, id)
	switch {
	case err != nil:
		return d, err
	case len(d.Servers) == 0:
		return d, fault.New(fault.Conflict, "%s comes from deployments-to-sqs, which kept no message for it", d.ID)
	case len(s.cfg.Servers) == 0 && d.State != Publishing && (!slices.Contains(stopped, d.State) || d.Stored.IsZero()):
		return d, fault.New(fault.Conflict, "%s needs a catalyst, and catalyst-urls is not set", d.ID)
	}
	err = outbox.Transact(ctx, s.db, func(tx *db.Tx) error {
		rows := oneOf("number", []int64{d.Number})
		if _, err := move(ctx, tx, rows.and(`round < %s`, seen), Published, Waiting, `round = round + 1, published_at = NULL`); err != nil {
			return err
		}
		return s.replay(ctx, tx, time.Now(), rows, d.ID)
	})
	if err != nil {
		return d, err
	}
	return s.Get(ctx, d.ID)
}

// ReplayParked replays every parked deployment that has a message, and returns how many.
func (s *Service) ReplayParked(ctx context.Context) (replayed int, err error) {
	now, parked := time.Now(), stranded.and(`state = %s AND `+hasMessage, Parked)
	if len(s.cfg.Servers) == 0 {
		parked = parked.and(`stored_at IS NOT NULL`)
	}
	// By number, so that one that is parked again at once is not met again.
	for after := int64(0); ; {
		next := parked.and(`number > %s ORDER BY number LIMIT %s`, after, perQuery)
		rows, err := s.deployments(ctx, next.where, next.args...)
		if err != nil || len(rows) == 0 {
			return replayed, err
		}
		var ids []string
		for _, row := range rows {
			ids, after = append(ids, row.ID), row.Number
		}
		if err := outbox.Transact(ctx, s.db, func(tx *db.Tx) error { return s.replay(ctx, tx, now, oneOf("entity_id", ids), ids...) }); err != nil {
			return replayed, err
		}
		replayed += len(ids)
	}
}

// replay sends each row back to the step at which it stopped.
func (s *Service) replay(ctx context.Context, tx *db.Tx, at time.Time, rows selection, ids ...string) error {
	when, args := rows.bind(`%s`, at)
	if _, err := tx.Exec(ctx, `UPDATE deployments SET replayed_at = `+when+` WHERE published_at IS NULL AND `+rows.where, args...); err != nil {
		return err
	}
	if _, err := moveFromAny(ctx, tx, rows.and(`stored_at IS NOT NULL`), stopped, Publishing, `reason = ''`); err != nil {
		return err
	}
	if _, err := s.outbox.Replay(ctx, tx, Event, ids...); err != nil || len(s.cfg.Servers) == 0 {
		return err
	}
	if _, err := moveFromAny(ctx, tx, rows, stopped, Waiting, `reason = ''`); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `
		UPDATE deployment_fetches SET due_at = `+when+`, attempts = 0, refusals = 0
		WHERE number IN (SELECT number FROM deployments WHERE `+rows.where+`)`, args...)
	if err != nil {
		return err
	}
	return s.queue.assignServer(ctx, tx, rows)
}

// ReplayOutcome counts the deployments of one replay by where they stand now.
type ReplayOutcome struct {
	At                                     time.Time // zero if there was none
	Published, Parked, Dismissed, Underway int64
}

// LastReplay returns the outcome of the last replay, of one deployment or of many, if that
// was after a time.
func (s *Service) LastReplay(ctx context.Context, after time.Time) (ReplayOutcome, error) {
	at, err := db.One[time.Time](ctx, s.db, `SELECT MAX(replayed_at) FROM deployments WHERE replayed_at IS NOT NULL`)
	if err != nil || !at.After(after) {
		return ReplayOutcome{}, err
	}
	outcome, err := db.One[ReplayOutcome](ctx, s.db, `SELECT COUNT(published_at) AS published,
		COUNT(*) FILTER (WHERE state = $2) AS parked, COUNT(*) FILTER (WHERE state = $3) AS dismissed,
		COUNT(*) FILTER (WHERE published_at IS NULL AND state NOT IN ($2, $3)) AS underway FROM deployments WHERE replayed_at = $1`, at, Parked, Dismissed)
	outcome.At = at
	return outcome, err
}
