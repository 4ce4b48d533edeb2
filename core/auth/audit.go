package auth

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"freshet/core/db"
)

// KeepAudit is how long an entry stays in the audit log.
const KeepAudit = 400 * 24 * time.Hour

// Outcome is how an action ended.
type Outcome string

// The outcomes.
const (
	Done    Outcome = "done"
	Refused Outcome = "refused"
	Unknown Outcome = "unknown" // it is under way, or a fault cut it short
)

// Entry is a change or a sign-in. It must hold no secret.
type Entry struct {
	ID       int64
	At       time.Time
	UserName string // empty unless a user did it
	Via      string
	Address  string
	Action   string
	Details  string
	Outcome  Outcome
}

// Did returns the entry of an action by the caller.
func (c Caller) Did(action string, outcome Outcome) Entry {
	via := cmp.Or(string(c.Via), "nothing")
	if c.KeyID != 0 {
		via = fmt.Sprint(via, " ", c.KeyID)
	}
	return Entry{UserName: c.Name, Via: via, Action: action, Outcome: outcome}
}

// Audit is the log of changes and sign-ins.
type Audit struct{ db *db.DB }

// Add records an entry, and returns its id.
func (a Audit) Add(ctx context.Context, e Entry) (id int64, err error) {
	err = a.db.Tx(ctx, func(tx *db.Tx) (err error) {
		id, err = AddEntry(ctx, tx, e)
		return err
	})
	return id, err
}

// AddEntry is Audit.Add in a transaction.
func AddEntry(ctx context.Context, tx *db.Tx, e Entry) (int64, error) {
	return db.One[int64](ctx, tx, `INSERT INTO audit (created_at, user_name, via, address, action, details, outcome)
		VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id`, time.Now(), e.UserName, e.Via, db.Text(e.Address), db.Text(e.Action), db.Text(e.Details), e.Outcome)
}

// Confirm notes that an entry's action is done, with all that is known of it now.
func (a Audit) Confirm(ctx context.Context, id int64, details string) error {
	_, err := a.db.Exec(ctx, `UPDATE audit SET outcome = $2, details = $3 WHERE id = $1`, id, Done, db.Text(details))
	return err
}

// Discard removes the entry of an action that turned out to change nothing.
func (a Audit) Discard(ctx context.Context, id int64) error {
	_, err := a.db.Exec(ctx, `DELETE FROM audit WHERE id = $1`, id)
	return err
}

// List returns the entries, newest first: all, or those of the user with a name.
func (a Audit) List(ctx context.Context, name string, page db.Page) ([]Entry, error) {
	return db.All[Entry](ctx, a.db, `SELECT id, created_at AS at, user_name, via, address, action, details, outcome FROM audit
		WHERE $1 = '' OR lower(user_name) = lower($1) ORDER BY id DESC LIMIT $2 OFFSET $3`, db.Text(name), page.Limit, page.Offset)
}

// Prune removes old entries. It looks only at the first ones, since ids follow time.
func (a Audit) Prune(ctx context.Context) error {
	const rowsAtOnce = 1000
	for {
		rows, err := a.db.Exec(ctx, `DELETE FROM audit WHERE id IN (SELECT id FROM audit ORDER BY id LIMIT $2) AND created_at < $1`, time.Now().Add(-KeepAudit), rowsAtOnce)
		if rows < rowsAtOnce {
			return err
		}
	}
}
