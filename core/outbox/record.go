package outbox

import (
	"context"
	"time"

	"freshet/core/db"
)

// isWaiting means state = 'waiting', in words that match no partial index. A
// planner that takes the backlog for small would scan such an index whole.
const isWaiting = `due_at IS NOT NULL`

// change is what a result does to a row.
type change struct {
	state     State
	attempts  int // to add
	reason    string
	due, sent time.Time
}

func (s *sender) changeFor(m *pendingMessage, now time.Time) change {
	switch m.verdict {
	case accepted:
		return change{state: Sent, attempts: 1, sent: now}
	case refused:
		return change{state: Parked, attempts: 1, reason: m.reason}
	case deferred:
		return change{state: Waiting, attempts: 1, reason: m.reason, due: now.Add(s.backoff.After(m.Attempts + 1))}
	}
	// It goes to the back, so that a message that breaks its receiver is not
	// every probe.
	return change{state: Waiting, reason: m.reason, due: now}
}

func (s *sender) record(ctx context.Context, p *pass) error {
	return Transact(ctx, s.db, func(tx *db.Tx) error {
		changed, err := s.applyAll(ctx, tx, p.messages)
		if err != nil {
			return err
		}
		if err := s.saveStatus(ctx, tx, p, changed); err != nil {
			return err
		}
		if parked := changed[Parked]; len(parked) > 0 {
			tx.AfterCommit(func() {
				s.log.Warn("messages parked", "count", len(parked), "subject", parked[0].Subject, "reason", parked[0].reason)
			})
		}
		return s.notify(ctx, tx, changed)
	})
}

// applyAll returns the messages whose rows it changed, by their new state.
func (s *sender) applyAll(ctx context.Context, tx *db.Tx, messages []*pendingMessage) (map[State][]*pendingMessage, error) {
	now := time.Now()
	groups := map[change][]*pendingMessage{}
	for _, m := range messages {
		if m.verdict != untried {
			ch := s.changeFor(m, now)
			groups[ch] = append(groups[ch], m)
		}
	}
	changed := map[State][]*pendingMessage{}
	for ch, group := range groups {
		applied, err := ch.apply(ctx, tx, group, now)
		if err != nil {
			return nil, err
		}
		changed[ch.state] = append(changed[ch.state], applied...)
	}
	return changed, nil
}

// apply changes only rows that still wait, so a stale attempt undoes nothing.
func (ch change) apply(ctx context.Context, tx *db.Tx, messages []*pendingMessage, now time.Time) ([]*pendingMessage, error) {
	args := append([]any{string(ch.state), ch.attempts, ch.reason, ch.due, ch.sent, now}, rowsOf(messages)...)
	rows, err := db.All[int64](ctx, tx, `UPDATE outbox_deliveries
		SET state = $1, attempts = attempts + $2, error = $3, due_at = $4, sent_at = $5, tried_at = $6
		WHERE `+isWaiting+` AND id IN (`+db.List(6, len(messages))+`) RETURNING id`, args...)
	index, applied := byRow(messages), make([]*pendingMessage, len(rows))
	for i, row := range rows {
		applied[i] = index[row]
	}
	if err == nil && ch.state == Sent && len(rows) > 0 {
		_, err = tx.Exec(ctx, `DELETE FROM outbox_bodies WHERE delivery IN (`+db.List(0, len(rows))+`)`, rowsOf(applied)...)
	}
	return applied, err
}

func (s *sender) saveStatus(ctx context.Context, tx *db.Tx, p *pass, changed map[State][]*pendingMessage) error {
	changes := counterChanges{}
	for state, messages := range changed {
		changes.move(s.to.Name, Waiting, state, int64(len(messages)))
	}
	err := changes.save(ctx, tx)
	if err == nil && len(changed[Sent]) > 0 {
		_, err = tx.Exec(ctx, `UPDATE outbox_destinations SET last_sent_at = $2 WHERE name = $1`, s.to.Name, time.Now())
	}
	if err == nil && p.fault != "" {
		_, err = tx.Exec(ctx, `UPDATE outbox_destinations SET paused_at = COALESCE(paused_at, $2), failed_at = $2, error = $3 WHERE name = $1`,
			s.to.Name, p.began, p.fault)
	}
	if err == nil {
		// With nothing left to probe with, a pause would never end.
		_, err = tx.Exec(ctx, `UPDATE outbox_destinations SET paused_at = NULL, error = ''
			WHERE name = $1 AND paused_at IS NOT NULL AND ($2 OR waiting = 0)`, s.to.Name, s.healthy)
	}
	return err
}

// notify tells the listener of each event what the changes mean for its subjects.
func (s *sender) notify(ctx context.Context, tx *db.Tx, changed map[State][]*pendingMessage) error {
	for event, listener := range s.listeners {
		sent, err := finished(ctx, tx, event, changed[Sent])
		if err != nil {
			return err
		}
		results := Results{Sent: sent, Parked: map[string]string{}}
		for _, m := range changed[Parked] {
			if m.Event == event {
				results.Parked[m.Subject] = s.to.Name + ": " + m.reason
			}
		}
		if len(results.Sent)+len(results.Parked) == 0 {
			continue
		}
		if err := listener(ctx, tx, results); err != nil {
			return err
		}
	}
	return nil
}

// finished returns the messages' subjects that have no unsent delivery of the event.
func finished(ctx context.Context, tx *db.Tx, event string, sent []*pendingMessage) ([]string, error) {
	var subjects []any
	for _, m := range sent {
		if m.Event == event {
			subjects = append(subjects, m.Subject)
		}
	}
	if len(subjects) == 0 {
		return nil, nil
	}
	return db.All[string](ctx, tx, `SELECT subject FROM outbox_deliveries WHERE event = $1 AND subject IN (`+db.List(1, len(subjects))+`)
		GROUP BY subject HAVING COUNT(sent_at) = COUNT(*)`, append([]any{event}, subjects...)...)
}
