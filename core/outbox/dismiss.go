package outbox

import (
	"cmp"
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"freshet/core/db"
	"freshet/core/fault"
)

// The most characters in the parts of a Note.
const (
	MaxWho    = 100
	MaxReason = 500
)

// Note says who dismisses something, and why.
type Note struct{ Who, Address, Reason string }

func (n Note) check() error {
	switch {
	case n.Reason == "":
		return fault.Field("reason", "is required")
	case utf8.RuneCountInString(n.Reason) > MaxReason:
		return fault.Field("reason", "may have at most %d characters", MaxReason)
	case utf8.RuneCountInString(n.Who) > MaxWho:
		return fault.Field("by", "may have at most %d characters", MaxWho)
	}
	return nil
}

// Dismissal records that an operator gave up on a destination's messages, or on one
// subject. It is never removed.
type Dismissal struct {
	ID int64
	Note
	At                   time.Time
	Destination, Subject string // one of them is empty
	Messages             int64
}

// Dismiss gives up on the deliveries that a destination cannot take: the parked ones, and
// if it is no longer configured the waiting ones too. It returns how many there were, and
// records nothing if there were none.
func (o *Outbox) Dismiss(ctx context.Context, destination string, note Note) (n int64, err error) {
	if err := note.check(); err != nil {
		return 0, err
	}
	where := parkedAt
	if o.sender(destination) == nil {
		where = `destination = $1 AND state IN ('waiting', 'parked') AND sent_at IS NULL`
	}
	err = Transact(ctx, o.db, func(tx *db.Tx) error {
		rows, err := db.All[subjectOf](ctx, tx, `SELECT event, subject FROM outbox_deliveries WHERE `+where, destination)
		if n = int64(len(rows)); err != nil || n == 0 {
			return err
		}
		if err := dismiss(ctx, tx, Dismissal{Note: note, Destination: destination}, where, destination); err != nil {
			return err
		}
		// With nothing left to probe with, a pause would never end.
		if _, err := tx.Exec(ctx, `UPDATE outbox_destinations SET paused_at = NULL, error = '' WHERE name = $1 AND waiting = 0`, destination); err != nil {
			return err
		}
		return o.notifyChanged(ctx, tx, rows, time.Now())
	})
	if err != nil {
		return 0, fmt.Errorf("dismiss the deliveries of %s: %w", destination, err)
	}
	return n, nil
}

// DismissSubject records that a subject is given up, and dismisses its parked deliveries
// if it has any. The transaction must come from Transact. No listener is told.
func DismissSubject(ctx context.Context, tx *db.Tx, event, subject string, note Note) error {
	if err := note.check(); err != nil {
		return err
	}
	return dismiss(ctx, tx, Dismissal{Note: note, Subject: subject}, `subject = $1 AND event = $2 AND state = 'parked'`, db.Text(subject), event)
}

// dismiss keeps the bodies, so that a replay can undo it.
func dismiss(ctx context.Context, tx *db.Tx, d Dismissal, where string, args ...any) error {
	groups, err := countDeliveries(ctx, tx, where, args...)
	if err != nil {
		return err
	}
	changes := counterChanges{}
	for _, g := range groups {
		changes.move(g.Destination, g.State, Dismissed, g.Total)
		d.Messages += g.Total
	}
	id, err := db.One[int64](ctx, tx, `INSERT INTO dismissals (created_at, who, address, reason, destination, subject, messages)
		VALUES (`+db.List(0, 7)+`) RETURNING id`,
		time.Now(), db.Text(d.Who), db.Text(d.Address), db.Text(d.Reason), d.Destination, db.Text(d.Subject), d.Messages)
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `UPDATE outbox_deliveries SET state = 'dismissed', due_at = NULL, dismissal = `+db.List(len(args), 1)+` WHERE `+where, append(args, id)...)
	return cmp.Or(err, changes.save(ctx, tx))
}

const selectDismissals = `SELECT id, created_at AS at, who, address, reason, destination, subject, messages FROM dismissals WHERE `

// Dismissals returns a page of them, newest first: all, or those of one destination.
func (o *Outbox) Dismissals(ctx context.Context, destination string, page db.Page) ([]Dismissal, error) {
	return db.All[Dismissal](ctx, o.db, selectDismissals+`destination = $1 OR $1 = '' ORDER BY id DESC LIMIT $2 OFFSET $3`,
		db.Text(destination), page.Limit, page.Offset)
}

// DismissalsOf returns those of a subject or of its deliveries, oldest first.
func (o *Outbox) DismissalsOf(ctx context.Context, event, subject string) ([]Dismissal, error) {
	return db.All[Dismissal](ctx, o.db, selectDismissals+`subject = $1
		OR id IN (SELECT dismissal FROM outbox_deliveries WHERE subject = $1 AND event = $2) ORDER BY id`, db.Text(subject), event)
}
