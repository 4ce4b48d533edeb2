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
	if !o.Wants(m.Event) {
		return nil
	}
	var deliveries []Delivery
	for _, s := range o.senders {
		if slices.Contains(s.to.Events, m.Event) {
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
		s := o.sender(name)
		if s == nil {
			return fmt.Errorf("add a delivery: no destination is named %q", name)
		}
		tx.AfterCommit(s.tick.Wake)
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
	for _, d := range deliveries {
		if !d.Collapse {
			continue
		}
		if err := dropUnsent(ctx, tx, d, changes); err != nil {
			return err
		}
	}
	if err := insert(ctx, tx, deliveries); err != nil {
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

// dropUnsent may take a delivery that is on its way. That one still goes first,
// because a sender ends one pass before it reads the next.
func dropUnsent(ctx context.Context, tx *db.Tx, d Delivery, changes counterChanges) error {
	states, err := db.All[State](ctx, tx, `DELETE FROM outbox_deliveries
		WHERE subject = $1 AND event = $2 AND destination = $3 AND state <> 'sent' RETURNING state`,
		db.Text(d.Subject), d.Event, d.Destination)
	for _, state := range states {
		changes.add(d.Destination, state, -1)
	}
	return err
}

func insert(ctx context.Context, tx *db.Tx, deliveries []Delivery) error {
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
		rows[i] = []any{id, d.Destination, d.Event, db.Text(d.Subject), db.Text(d.ID), len(d.Body), string(Waiting), now, now}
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
