package ledger

import (
	"context"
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
	case len(s.cfg.Servers) == 0 && d.State != Publishing && (d.State != Parked || d.Stored.IsZero()):
		return d, fault.New(fault.Conflict, "%s needs a catalyst, and catalyst-urls is not set", d.ID)
	}
	err = outbox.Transact(ctx, s.db, func(tx *db.Tx) error {
		rows := oneOf("number", []int64{d.Number})
		if _, err := move(ctx, tx, rows.and(`round < %s`, seen), Published, Waiting, `round = round + 1, published_at = NULL`); err != nil {
			return err
		}
		return s.replay(ctx, tx, rows, d.ID)
	})
	if err != nil {
		return d, err
	}
	return s.Get(ctx, d.ID)
}

// ReplayParked replays every parked deployment that has a message, and returns how many.
func (s *Service) ReplayParked(ctx context.Context) (replayed int, err error) {
	parked := stranded.and(`state = %s AND `+hasMessage, Parked)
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
		if err := outbox.Transact(ctx, s.db, func(tx *db.Tx) error { return s.replay(ctx, tx, oneOf("entity_id", ids), ids...) }); err != nil {
			return replayed, err
		}
		replayed += len(ids)
	}
}

// replay sends each row back to the step at which it stopped.
func (s *Service) replay(ctx context.Context, tx *db.Tx, rows selection, ids ...string) error {
	if _, err := move(ctx, tx, rows.and(`stored_at IS NOT NULL`), Parked, Publishing, `reason = ''`); err != nil {
		return err
	}
	if _, err := s.outbox.Replay(ctx, tx, Event, ids...); err != nil || len(s.cfg.Servers) == 0 {
		return err
	}
	if _, err := move(ctx, tx, rows, Parked, Waiting, `reason = ''`); err != nil {
		return err
	}
	due, args := rows.bind(`%s`, time.Now())
	_, err := tx.Exec(ctx, `
		UPDATE deployment_fetches SET due_at = `+due+`, attempts = 0, refusals = 0
		WHERE number IN (SELECT number FROM deployments WHERE `+rows.where+`)`, args...)
	if err != nil {
		return err
	}
	return s.queue.assignServer(ctx, tx, rows)
}
