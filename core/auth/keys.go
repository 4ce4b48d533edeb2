package auth

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
)

const (
	keyPrefix         = "freshet_" // lets a scanner for leaked secrets know one
	maxKeys, maxLabel = 50, 100

	// A key's use is noted once in this time, so that reading stays free of writes.
	useResolution = time.Minute
)

// Key lets a program act as a user. Only the hash of its secret is stored.
type Key struct {
	ID       int64
	Label    string
	ReadOnly bool
	Expires  time.Time // zero for never

	Created, Used time.Time
	Suspended     bool // by a restore
}

// LooksLikeKey reports whether a text begins as the keys that Freshet makes do.
func LooksLikeKey(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), keyPrefix) }

// HasExpired reports whether its time is up.
func (k Key) HasExpired() bool { return !k.Expires.IsZero() && !k.Expires.After(time.Now()) }

// Keys stores them.
type Keys struct{ db *db.DB }

const keyColumns = `k.id, k.label, k.read_only, k.expires_at AS expires, k.created_at AS created, k.used_at AS used, k.suspended`

// List returns a user's keys, oldest first.
func (s Keys) List(ctx context.Context, userID int64) ([]Key, error) {
	return db.All[Key](ctx, s.db, `SELECT `+keyColumns+` FROM user_keys k WHERE user_id = $1 ORDER BY id`, userID)
}

// Create adds a key for the user of a name, and returns its id and secret. One that a key asks
// for cannot outlast that key's expiry.
func (s Keys) Create(ctx context.Context, by Caller, name string, k Key) (id int64, secret string, err error) {
	switch {
	case k.Label == "":
		return 0, "", fault.Field("label", "is required")
	case !isPlainText(k.Label, maxLabel):
		return 0, "", fault.Field("label", "must be one line of up to %d characters", maxLabel)
	case k.HasExpired():
		return 0, "", fault.Field("expires", "is in the past")
	}
	secret = keyPrefix + rand.Text()
	err = Users(s).locked(ctx, name, func(tx *db.Tx, u User) error {
		row, err := db.One[struct {
			Keys   int
			Latest time.Time
		}](ctx, tx, `SELECT count(*) AS keys, (SELECT expires_at FROM user_keys WHERE id = $2) AS latest FROM user_keys WHERE user_id = $1`, u.ID, by.KeyID)
		switch {
		case err != nil:
		case row.Keys >= maxKeys:
			err = fault.New(fault.Forbidden, "%s has %d keys, which is the limit; revoke one first", u.Name, maxKeys)
		case !row.Latest.IsZero() && (k.Expires.IsZero() || k.Expires.After(row.Latest)):
			err = fault.New(fault.Forbidden, "this key expires at %s, and can make only keys that expire by then", row.Latest.Format(time.RFC3339))
		default:
			id, err = InsertKey(ctx, tx, u.ID, secret, k)
		}
		return err
	})
	return id, secret, err
}

// InsertKey adds a key with a given secret.
func InsertKey(ctx context.Context, tx *db.Tx, userID int64, secret string, k Key) (int64, error) {
	id, err := db.One[int64](ctx, tx, `INSERT INTO user_keys (user_id, hash, label, read_only, created_at, expires_at)
		VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (hash) DO NOTHING RETURNING id`, userID, hash(secret), k.Label, k.ReadOnly, time.Now(), k.Expires)
	if errors.Is(err, sql.ErrNoRows) {
		err = fault.New(fault.Conflict, "another user has the same key")
	}
	return id, err
}

// Revoke removes a key of a user.
func (s Keys) Revoke(ctx context.Context, userID, id int64) error {
	rows, err := s.db.Exec(ctx, `DELETE FROM user_keys WHERE user_id = $1 AND id = $2`, userID, id)
	if rows == 0 && err == nil {
		err = fault.New(fault.NotFound, "this user has no key with id %d", id)
	}
	return err
}

// Find returns who a secret stands for, which is a visitor if it is no key's. It fails for
// a key that has expired or is suspended.
func (s Keys) Find(ctx context.Context, secret string) (Caller, error) {
	row, err := db.One[struct {
		Key
		UserID int64
		Name   string
		Role   Role
	}](ctx, s.db, `SELECT `+keyColumns+`, k.user_id, u.name, u.role FROM user_keys k JOIN users u ON u.id = k.user_id WHERE k.hash = $1`, hash(secret))
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return Caller{}, nil
	case err != nil:
		return Caller{}, fmt.Errorf("look up a key: %w", err)
	case row.Suspended:
		return Caller{}, errSuspended("key")
	case row.HasExpired():
		return Caller{}, fault.New(fault.Unauthorized, "this key expired at %s", row.Expires.Format(time.RFC3339))
	case time.Since(row.Used) > useResolution:
		s.noteUse(ctx, row.ID)
	}
	return Caller{Role: row.Role, Via: ViaKey, UserID: row.UserID, Name: row.Name, KeyID: row.ID, ReadOnly: row.ReadOnly, Expiring: !row.Expires.IsZero()}, nil
}

// noteUse never fails a request: on a full disk, a key must still be able to delete a task.
func (s Keys) noteUse(ctx context.Context, id int64) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = s.db.Exec(ctx, `UPDATE user_keys SET used_at = $2 WHERE id = $1`, id, time.Now())
}
