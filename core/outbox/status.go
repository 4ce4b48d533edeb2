package outbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"freshet/core/db"
)

const notConfigured = "this destination is no longer configured"

// Record is a delivery as it stands.
type Record struct {
	Destination, Event, Subject, MessageID string
	State                                  State
	Attempts                               int    // a fault of the destination is none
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

// History returns the deliveries about a subject, oldest first.
func (o *Outbox) History(ctx context.Context, event, subject string) ([]Record, error) {
	return o.records(ctx, `subject = $1 AND event = $2 ORDER BY id`, db.Text(subject), db.Text(event))
}

// Parked returns a destination's parked deliveries, newest first.
func (o *Outbox) Parked(ctx context.Context, destination string, page db.Page) ([]Record, error) {
	return o.records(ctx, `destination = $1 AND state = 'parked' AND sent_at IS NULL
		ORDER BY created_at DESC, id DESC LIMIT $2 OFFSET $3`,
		db.Text(destination), page.Limit, page.Offset)
}

func (o *Outbox) records(ctx context.Context, where string, args ...any) ([]Record, error) {
	records, err := db.AllFunc(ctx, o.db, o.scanRecord, `SELECT destination, event, subject, message_id, state, attempts, error,
		created_at, tried_at, sent_at, (SELECT p.error FROM outbox_destinations p WHERE p.name = destination)
		FROM outbox_deliveries WHERE `+where, args...)
	if err != nil {
		return nil, fmt.Errorf("read deliveries: %w", err)
	}
	return records, nil
}

// scanRecord gives a pause as the reason of every delivery behind it, tried or not.
func (o *Outbox) scanRecord(row db.Scanner) (r Record, err error) {
	var pause string
	err = row.Scan(&r.Destination, &r.Event, &r.Subject, &r.MessageID, &r.State, &r.Attempts, &r.Error,
		&r.Created, &r.Tried, &r.Sent, &pause)
	if o.courier(r.Destination) == nil {
		pause = notConfigured
	}
	if r.State == Waiting && pause != "" {
		r.Error = pause
	}
	return r, err
}

// Statuses returns the configured destinations in their order, and then any
// other that has unsent deliveries. Its cost does not grow with their number.
func (o *Outbox) Statuses(ctx context.Context) ([]Status, error) {
	stored, err := db.AllFunc(ctx, o.db, o.scanStatus, `SELECT name, waiting, parked, paused_at, error, last_sent_at,
		`+firstUnsent(Waiting)+`, `+firstUnsent(Parked)+` FROM outbox_destinations ORDER BY name`)
	if err != nil {
		return nil, fmt.Errorf("read the destinations: %w", err)
	}
	statuses := make([]Status, len(o.couriers))
	for _, s := range stored {
		if i := slices.Index(o.couriers, o.courier(s.Name)); i >= 0 {
			statuses[i] = s
		} else if s.Waiting+s.Parked > 0 {
			statuses = append(statuses, s)
		}
	}
	for i, c := range o.couriers {
		s := &statuses[i]
		s.Name, s.Kind, s.Target, s.Events = c.to.Name, c.link.kind, c.link.target, slices.Clone(c.to.Events)
	}
	return statuses, nil
}

func firstUnsent(state State) string {
	return `(SELECT created_at FROM outbox_deliveries
		WHERE destination = name AND state = '` + string(state) + `' AND sent_at IS NULL ORDER BY created_at LIMIT 1)`
}

func (o *Outbox) scanStatus(row db.Scanner) (s Status, err error) {
	var oldestParked time.Time
	err = row.Scan(&s.Name, &s.Waiting, &s.Parked, &s.PausedSince, &s.Error, &s.LastSent, &s.Oldest, &oldestParked)
	if o.courier(s.Name) == nil {
		// When it was removed is not known, only since when it has owed something.
		s.PausedSince, s.Error = cmp.Or(s.PausedSince, s.Oldest, oldestParked), notConfigured
	}
	return s, err
}
