package outbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"slices"
	"time"

	"freshet/core/db"
)

// Announce adds a delivery for each subscriber of the message's event. A nil
// Outbox has none.
func (o *Outbox) Announce(ctx context.Context, tx *db.Tx, m Message) error {
	if o == nil {
		return nil
	}
	ids, err := db.All[int64](ctx, tx, `SELECT id FROM webhooks WHERE task_id = $1`, m.TaskID)
	if err != nil {
		return err
	}
	var deliveries []Delivery
	for _, id := range ids {
		deliveries = append(deliveries, Delivery{webhookName(id), m})
	}
	for _, s := range o.senders {
		if s.to.wants(m) {
			deliveries = append(deliveries, Delivery{s.to.Name, m})
		}
	}
	return o.Add(ctx, tx, deliveries...)
}

// Add has the deliveries sent once the transaction commits.
func (o *Outbox) Add(ctx context.Context, tx *db.Tx, deliveries ...Delivery) error {
	if len(deliveries) == 0 {
		return nil
	}
	deliveries = withoutReplaced(deliveries)
	changes := counterChanges{}
	for _, d := range deliveries {
		changes.add(d.Destination, Waiting, 1)
	}
	for name := range changes {
		switch s := o.sender(name); {
		case s != nil:
			tx.AfterCommit(s.tick.Wake)
		case isWebhookName(name):
			tx.AfterCommit(o.Webhooks.tick.Wake)
		default:
			return fmt.Errorf("add a delivery: no destination is named %q", name)
		}
	}
	if err := add(ctx, tx, deliveries, changes); err != nil {
		return fmt.Errorf("add deliveries: %w", err)
	}
	return nil
}

func add(ctx context.Context, tx *db.Tx, deliveries []Delivery, changes counterChanges) error {
	if err := tx.Lock(ctx, lockName); err != nil {
		return err
	}
	created := slices.Repeat([]time.Time{time.Now()}, len(deliveries))
	for i, d := range deliveries {
		if !d.Collapse {
			continue
		}
		replaced, err := dropUnsent(ctx, tx, changes, `subject = $1 AND event = $2 AND destination = $3`, db.Text(d.Subject), d.Event, d.Destination)
		if err != nil {
			return err
		}
		// The destination has waited since the first of them.
		if len(replaced) > 0 {
			if created[i] = replaced[0].Created; d.Absorb != nil {
				deliveries[i].Body = d.Absorb(replaced[len(replaced)-1].Body)
			}
		}
	}
	if err := insert(ctx, tx, deliveries, created); err != nil {
		return err
	}
	return changes.save(ctx, tx)
}

// withoutReplaced applies Collapse among the deliveries themselves.
func withoutReplaced(deliveries []Delivery) []Delivery {
	kept := make([]Delivery, 0, len(deliveries))
	replaced := map[[3]string]bool{}
	for _, d := range slices.Backward(deliveries) {
		key := [3]string{d.Destination, d.Event, d.Subject}
		if replaced[key] {
			continue
		}
		if d.Collapse {
			replaced[key] = true
		}
		kept = append(kept, d)
	}
	slices.Reverse(kept)
	return kept
}

// Withdraw removes the unsent deliveries about a subject that no longer exists. A nil Outbox has none.
func (o *Outbox) Withdraw(ctx context.Context, tx *db.Tx, event, subject string) error {
	if o == nil {
		return nil
	}
	if err := tx.Lock(ctx, lockName); err != nil {
		return err
	}
	changes := counterChanges{}
	_, err := dropUnsent(ctx, tx, changes, `subject = $1 AND event = $2`, db.Text(subject), event)
	if err == nil {
		err = changes.save(ctx, tx)
	}
	if err == nil { // With nothing left to probe with, a pause would never end.
		_, err = tx.Exec(ctx, `UPDATE outbox_destinations SET paused_at = NULL, error = '' WHERE paused_at IS NOT NULL AND waiting = 0`)
	}
	return err
}

// unsent is a delivery that has been dropped.
type unsent struct {
	Destination string
	State       State
	Created     time.Time
	Body        []byte
}

// dropUnsent needs the lock, and returns the oldest first. It may take a delivery that is on its
// way. That one still goes first, because a sender ends one pass before it reads the next.
func dropUnsent(ctx context.Context, tx *db.Tx, changes counterChanges, where string, args ...any) ([]unsent, error) {
	where += ` AND state IN ('waiting', 'parked')`
	dropped, err := db.All[unsent](ctx, tx, `SELECT destination, state, created_at AS created, body
		FROM outbox_deliveries LEFT JOIN outbox_bodies ON delivery = id WHERE `+where+` ORDER BY id`, args...)
	if len(dropped) == 0 {
		return nil, err
	}
	for _, d := range dropped {
		changes.add(d.Destination, d.State, -1)
	}
	_, err = tx.Exec(ctx, `DELETE FROM outbox_deliveries WHERE `+where, args...)
	return dropped, err
}

func insert(ctx context.Context, tx *db.Tx, deliveries []Delivery, created []time.Time) error {
	id, err := db.One[int64](ctx, tx, `UPDATE outbox_sequence SET used = used + $1 RETURNING used - $1`, len(deliveries))
	if err != nil {
		return err
	}
	now := time.Now()
	rows, bodies := make([][]any, len(deliveries)), make([][]any, len(deliveries))
	for i, d := range deliveries {
		id++
		if d.ID == "" {
			d.ID = rand.Text()
		}
		if d.Body == nil {
			d.Body = []byte{} // nil would be NULL
		}
		rows[i] = []any{id, d.Destination, d.Event, db.Text(d.Subject), db.Text(d.ID), len(d.Body), string(Waiting), now, created[i]}
		bodies[i] = []any{id, encodeAttributes(d.Attributes), d.Body}
	}
	const columns = "id, destination, event, subject, message_id, size, state, due_at, created_at"
	if err := tx.Insert(ctx, "outbox_deliveries ("+columns+")", rows, ""); err != nil {
		return err
	}
	return tx.Insert(ctx, "outbox_bodies (delivery, attributes, body)", bodies, "")
}

// encodeAttributes keeps every byte. JSON would quietly mend a value that ought
// to be refused.
func encodeAttributes(attributes map[string]string) string {
	values := make(url.Values, len(attributes))
	for name, value := range attributes {
		values.Set(name, value)
	}
	return values.Encode()
}

func decodeAttributes(text string) (map[string]string, error) {
	values, err := url.ParseQuery(text)
	attributes := make(map[string]string, len(values))
	for name := range values {
		attributes[name] = values.Get(name)
	}
	return attributes, err
}
