package auth

import (
	"context"

	"github.com/dustin/go-humanize/english"

	"freshet/core/db"
	"freshet/core/fault"
)

// A backup cannot know what was revoked after it was taken. A restore therefore suspends
// every secret in it, until an admin has looked them over.

func errSuspended(what string) error {
	return fault.New(fault.Unauthorized, "this %s is suspended since the server was restored from a backup; an admin can reinstate it", what)
}

// Suspended counts the secrets that are.
type Suspended struct{ Passwords, Keys, Shares int64 }

// Any reports whether there are some.
func (s Suspended) Any() bool { return s != Suspended{} }

func (s Suspended) String() string {
	return english.OxfordWordSeries([]string{
		english.Plural(int(s.Passwords), "password", ""), english.Plural(int(s.Keys), "key", ""), english.Plural(int(s.Shares), "share link", ""),
	}, "and")
}

// Suspend is for a restored database. It also ends the invitations, which may have been used since.
func Suspend(ctx context.Context, tx *db.Tx) (Suspended, error) {
	if _, err := tx.Exec(ctx, `UPDATE users SET invitation = '', invited_until = NULL`); err != nil {
		return Suspended{}, err
	}
	return setSuspended(ctx, tx, true)
}

func setSuspended(ctx context.Context, tx *db.Tx, to bool) (s Suspended, err error) {
	if s.Passwords, err = tx.Exec(ctx, `UPDATE users SET suspended = $1 WHERE password <> '' AND (suspended OR $1)`, to); err != nil {
		return s, err
	}
	if s.Keys, err = tx.Exec(ctx, `UPDATE user_keys SET suspended = $1 WHERE suspended OR $1`, to); err != nil {
		return s, err
	}
	s.Shares, err = tx.Exec(ctx, `UPDATE share_links SET suspended = $1 WHERE suspended OR $1`, to)
	return s, err
}

// Reinstate lets all that is suspended work again, and returns how much that was.
func (s Users) Reinstate(ctx context.Context) (were Suspended, err error) {
	err = s.db.Tx(ctx, func(tx *db.Tx) (err error) {
		were, err = setSuspended(ctx, tx, false)
		return err
	})
	return were, err
}

// Suspended counts what waits for that.
func (s Users) Suspended(ctx context.Context) (Suspended, error) {
	return db.One[Suspended](ctx, s.db, `SELECT (SELECT count(*) FROM users WHERE suspended) AS passwords,
		(SELECT count(*) FROM user_keys WHERE suspended) AS keys, (SELECT count(*) FROM share_links WHERE suspended) AS shares`)
}
