package outbox

import (
	"context"
	"slices"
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

func (c *courier) changeFor(p *parcel, now time.Time) change {
	switch p.verdict {
	case accepted:
		return change{state: Sent, attempts: 1, sent: now}
	case refused:
		return change{state: Parked, attempts: 1, reason: p.reason}
	case deferred:
		return change{state: Waiting, attempts: 1, reason: p.reason, due: now.Add(c.outbox.backoff(p.attempts))}
	}
	// It goes to the back, so that a message that breaks its receiver is not
	// every probe.
	return change{state: Waiting, reason: p.reason, due: now}
}

func (c *courier) record(ctx context.Context, r *round) error {
	return c.outbox.db.Tx(ctx, func(tx *db.Tx) error {
		if err := tx.Lock(ctx, lockName); err != nil {
			return err
		}
		changed, err := c.applyAll(ctx, tx, r.parcels)
		if err != nil {
			return err
		}
		if err := c.saveStatus(ctx, tx, r, changed); err != nil {
			return err
		}
		if parked := changed[Parked]; len(parked) > 0 {
			tx.AfterCommit(func() {
				c.log.Warn("messages parked", "count", len(parked), "subject", parked[0].Subject, "reason", parked[0].reason)
			})
		}
		return c.settle(ctx, tx, changed)
	})
}

// applyAll returns the parcels whose rows it changed, by their new state.
func (c *courier) applyAll(ctx context.Context, tx *db.Tx, parcels []*parcel) (map[State][]*parcel, error) {
	now := time.Now()
	groups := map[change][]*parcel{}
	for _, p := range parcels {
		if p.verdict != untried {
			ch := c.changeFor(p, now)
			groups[ch] = append(groups[ch], p)
		}
	}
	changed := map[State][]*parcel{}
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
func (ch change) apply(ctx context.Context, tx *db.Tx, parcels []*parcel, now time.Time) ([]*parcel, error) {
	list, args := in(rowsOf(parcels), string(ch.state), ch.attempts, ch.reason, ch.due, ch.sent, now)
	rows, err := db.All[int64](ctx, tx, `UPDATE outbox_deliveries
		SET state = $1, attempts = attempts + $2, error = $3, due_at = $4, sent_at = $5, tried_at = $6
		WHERE `+isWaiting+` AND id IN `+list+` RETURNING id`, args...)
	if err == nil && ch.state == Sent && len(rows) > 0 {
		list, args = in(rows)
		_, err = tx.Exec(ctx, `DELETE FROM outbox_bodies WHERE delivery IN `+list, args...)
	}
	index, applied := byRow(parcels), make([]*parcel, len(rows))
	for i, row := range rows {
		applied[i] = index[row]
	}
	return applied, err
}

func (c *courier) saveStatus(ctx context.Context, tx *db.Tx, r *round, changed map[State][]*parcel) error {
	changes := tally{}
	for state, parcels := range changed {
		changes.move(c.to.Name, Waiting, state, int64(len(parcels)))
	}
	err := changes.save(ctx, tx)
	if err == nil && len(changed[Sent]) > 0 {
		_, err = tx.Exec(ctx, `UPDATE outbox_destinations SET last_sent_at = $2 WHERE name = $1`, c.to.Name, time.Now())
	}
	if err == nil && r.fault != "" {
		_, err = tx.Exec(ctx, `UPDATE outbox_destinations SET paused_at = COALESCE(paused_at, $2), error = $3 WHERE name = $1`,
			c.to.Name, r.began, r.fault)
	}
	if err == nil {
		// With nothing left to probe with, a pause would never end.
		_, err = tx.Exec(ctx, `UPDATE outbox_destinations SET paused_at = NULL, error = ''
			WHERE name = $1 AND paused_at IS NOT NULL AND ($2 OR waiting = 0)`, c.to.Name, c.open)
	}
	return err
}

// settle tells the listener of each event what the changes mean for its subjects.
func (c *courier) settle(ctx context.Context, tx *db.Tx, changed map[State][]*parcel) error {
	for event, listener := range c.outbox.onSettled {
		sent, err := finished(ctx, tx, event, changed[Sent])
		if err != nil {
			return err
		}
		s := Settled{Sent: sent, Parked: map[string]string{}}
		for _, p := range changed[Parked] {
			if p.Event == event {
				s.Parked[p.Subject] = c.to.Name + ": " + p.reason
			}
		}
		if len(s.Sent)+len(s.Parked) == 0 {
			continue
		}
		if err := listener(ctx, tx, s); err != nil {
			return err
		}
	}
	return nil
}

// finished returns the parcels' subjects that have no unsent delivery of the event.
func finished(ctx context.Context, tx *db.Tx, event string, sent []*parcel) ([]string, error) {
	var subjects []string
	for _, p := range sent {
		if p.Event == event {
			subjects = append(subjects, p.Subject)
		}
	}
	if len(subjects) == 0 {
		return nil, nil
	}
	slices.Sort(subjects)
	list, args := in(slices.Compact(subjects), event)
	return db.All[string](ctx, tx, `SELECT subject FROM outbox_deliveries WHERE event = $1 AND subject IN `+list+`
		GROUP BY subject HAVING COUNT(sent_at) = COUNT(*)`, args...)
}
