package outbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
)

const notConfigured = "this destination is no longer configured"

// parkedAt picks the parked deliveries of the destination $1.
const parkedAt = `destination = $1 AND state = 'parked' AND sent_at IS NULL`

// Record is a delivery as it stands.
type Record struct {
	Destination, Event, Subject, MessageID string
	State                                  State
	Attempts                               int    // a fault of the destination does not count as one
	Error                                  string // why it is parked or still waits
	Created, Tried, Sent                   time.Time
}

// Status is a destination as it stands. It holds no secret.
type Status struct {
	Name            string
	Kind, Target    string // "sns", "sqs" or "webhook"; both are empty if it is no longer configured
	Events          []string
	Waiting, Parked int64
	Oldest          time.Time // when the first of the waiting deliveries was added
	PausedSince     time.Time // zero unless it is paused
	Error           string    // why it is
	LastSent        time.Time
}

// Removed reports whether the destination is no longer configured.
func (s Status) Removed() bool { return s.Kind == "" }

// History returns the deliveries about a subject, oldest first.
func (o *Outbox) History(ctx context.Context, event, subject string) ([]Record, error) {
	return o.records(ctx, o.db, `subject = $1 AND event = $2 ORDER BY id`, db.Text(subject), db.Text(event))
}

// Parked returns a destination's parked deliveries, newest first.
func (o *Outbox) Parked(ctx context.Context, destination string, page db.Page) ([]Record, error) {
	return o.records(ctx, o.db, parkedAt+` ORDER BY created_at DESC, id DESC LIMIT $2 OFFSET $3`, db.Text(destination), page.Limit, page.Offset)
}

// records gives a pause as the reason of every delivery behind it, tried or not.
func (o *Outbox) records(ctx context.Context, q db.Querier, where string, args ...any) ([]Record, error) {
	records, err := db.All[Record](ctx, q, `SELECT destination, event, subject, message_id, state, attempts,
		COALESCE((SELECT m.error FROM outbox_destinations m WHERE m.name = d.destination AND m.error <> '' AND d.state = 'waiting'), d.error) AS error,
		created_at AS created, tried_at AS tried, sent_at AS sent FROM outbox_deliveries d WHERE `+where, args...)
	if err != nil {
		return nil, fmt.Errorf("read deliveries: %w", err)
	}
	for i, r := range records {
		if r.State == Waiting && o.sender(r.Destination) == nil {
			records[i].Error = notConfigured
		}
	}
	return records, nil
}

// Statuses returns the configured destinations in their order, and then any
// other that has unsent deliveries. Its cost does not grow with their number.
func (o *Outbox) Statuses(ctx context.Context) ([]Status, error) {
	rows, err := db.All[struct {
		Status
		OldestParked time.Time
	}](ctx, o.db, `SELECT name, waiting, parked, paused_at AS paused_since, error, last_sent_at AS last_sent,
		`+firstUnsent(Waiting)+` AS oldest, `+firstUnsent(Parked)+` AS oldest_parked FROM outbox_destinations WHERE name NOT LIKE $1 ORDER BY name`, webhookPrefix+"%")
	if err != nil {
		return nil, fmt.Errorf("read the destinations: %w", err)
	}
	statuses := make([]Status, len(o.senders))
	for _, row := range rows {
		if i := slices.Index(o.senders, o.sender(row.Name)); i >= 0 {
			statuses[i] = row.Status
		} else if row.Waiting+row.Parked > 0 {
			// When it was removed is not known, only since when it has had unsent deliveries.
			row.PausedSince, row.Error = cmp.Or(row.PausedSince, row.Oldest, row.OldestParked), notConfigured
			statuses = append(statuses, row.Status)
		}
	}
	for i, s := range o.senders {
		status := &statuses[i]
		status.Name, status.Kind, status.Target, status.Events = s.to.Name, s.transport.kind, s.transport.target, slices.Clone(s.to.Events)
	}
	return statuses, nil
}

// Status returns one destination. A removed one is known for as long as anything is
// unsent or dismissed there.
func (o *Outbox) Status(ctx context.Context, name string) (Status, error) {
	all, err := o.Statuses(ctx)
	if i := slices.IndexFunc(all, func(s Status) bool { return s.Name == name }); i >= 0 {
		return all[i], nil
	} else if err != nil {
		return Status{}, err
	}
	dismissals, err := o.Dismissals(ctx, name, db.Page{Limit: 1})
	if name == "" || len(dismissals) == 0 {
		return Status{}, cmp.Or(err, fault.New(fault.NotFound, "there is no destination %.40q", name))
	}
	return Status{Name: name}, nil
}

func firstUnsent(state State) string {
	return `(SELECT created_at FROM outbox_deliveries
		WHERE destination = name AND state = '` + string(state) + `' AND sent_at IS NULL ORDER BY created_at LIMIT 1)`
}

// counterChanges is a transaction's changes to the counters of each destination, which
// spare Statuses from counting rows.
type counterChanges map[string]struct{ waiting, parked int64 }

func (t counterChanges) add(destination string, state State, n int64) {
	counts := t[destination]
	switch state {
	case Waiting:
		counts.waiting += n
	case Parked:
		counts.parked += n
	}
	t[destination] = counts
}

func (t counterChanges) move(destination string, from, to State, n int64) {
	t.add(destination, from, -n)
	t.add(destination, to, n)
}

func (t counterChanges) save(ctx context.Context, tx *db.Tx) error {
	var rows [][]any
	for name, counts := range t {
		rows = append(rows, []any{name, counts.waiting, counts.parked})
	}
	return tx.Insert(ctx, "outbox_destinations (name, waiting, parked)", rows, `ON CONFLICT (name) DO UPDATE
		SET waiting = outbox_destinations.waiting + excluded.waiting, parked = outbox_destinations.parked + excluded.parked`)
}
