package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"freshet/core/db"
	"freshet/core/fault"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
)

// These say what a password and an invitation must keep to.
const (
	MinPassword, maxPassword = 10, 1000 // characters
	InvitationLife           = 7 * 24 * time.Hour
)

// Argon2id with the costs that OWASP advises. Other costs need another name.
const (
	hashMethod                     = "argon2id-1"
	hashPasses, hashKiB, hashBytes = 2, 19 << 10, 32
)

// hashing is a semaphore, so that sign-ins take one CPU at most.
var hashing = make(chan struct{}, 1)

// These refusals tell a stranger nothing about who has an account.
var (
	ErrWrongPassword = fault.New(fault.Unauthorized, "the name or the password is wrong")
	errNoInvitation  = fault.New(fault.NotFound, "this invitation has been used, or has run out; ask an admin for a new one")
)

func hashPassword(password, salt string) string {
	hashing <- struct{}{}
	defer func() { <-hashing }()
	// Keyboards differ in how they encode the same accent.
	sum := argon2.IDKey([]byte(norm.NFKC.String(password)), []byte(salt), hashPasses, hashKiB, 1, hashBytes)
	return fmt.Sprintf("%s$%s$%x", hashMethod, salt, sum)
}

func newPasswordHash(password string) (string, error) {
	if length := utf8.RuneCountInString(password); length < MinPassword || length > maxPassword {
		return "", fault.Field("password", "must have from %d to %d characters", MinPassword, maxPassword)
	}
	return hashPassword(password, rand.Text()), nil
}

// Passwords checks and sets users' passwords.
type Passwords struct{ db *db.DB }

// Check takes as long for a name that nobody has.
func (p Passwords) Check(ctx context.Context, name, password string) (Credential, error) {
	row, err := db.One[struct {
		ID        int64
		Password  string
		Suspended bool
	}](ctx, p.db, `SELECT id, password, suspended FROM users WHERE folded = $1`, Fold(name))
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return Credential{}, err
	}
	salt, _, _ := strings.Cut(strings.TrimPrefix(row.Password, hashMethod+"$"), "$")
	switch {
	case len(password) > utf8.UTFMax*maxPassword, subtle.ConstantTimeCompare([]byte(hashPassword(password, salt)), []byte(row.Password)) != 1:
		return Credential{}, ErrWrongPassword
	case row.Suspended:
		return Credential{}, errSuspended("password")
	}
	return Credential{row.ID, row.Password}, nil
}

// Change replaces a password that the user knows, which ends their sessions. The entry is that of the change.
func (p Passwords) Change(ctx context.Context, current, password string, entry Entry) (Credential, error) {
	old, err := p.Check(ctx, entry.UserName, current)
	if errors.Is(err, ErrWrongPassword) {
		entry.Outcome = Refused
		_, err = Audit(p).Add(ctx, entry)
		return old, cmp.Or(err, fault.Field("current", "is not your password"))
	} else if err != nil {
		return old, err
	}
	return p.set(ctx, password, `password = $2`, old.secret, entry)
}

// Reset ends a user's password, sessions and earlier invitation, and returns the code of a new one. A
// caller that has not put this in the audit log gives the entry.
func (p Passwords) Reset(ctx context.Context, name string, entries ...Entry) (code string, err error) {
	err = Users(p).locked(ctx, name, func(tx *db.Tx, u User) (err error) {
		for _, entry := range entries {
			if _, err := AddEntry(ctx, tx, entry); err != nil {
				return err
			}
		}
		code, err = invite(ctx, tx, u.ID)
		return err
	})
	return code, err
}

func invite(ctx context.Context, tx *db.Tx, userID int64) (string, error) {
	code := rand.Text()
	_, err := tx.Exec(ctx, `UPDATE users SET password = '', suspended = FALSE, invitation = $2, invited_until = $3 WHERE id = $1`,
		userID, hash(code), time.Now().Add(InvitationLife))
	return code, err
}

// Invited returns the user whom a code still invites.
func (p Passwords) Invited(ctx context.Context, code string) (User, error) {
	u, err := db.One[User](ctx, p.db, selectUsers+` WHERE invitation = $1 AND invited_until > $2`, hash(code), time.Now())
	if errors.Is(err, sql.ErrNoRows) {
		err = errNoInvitation
	}
	return u, err
}

// Accept uses up an invitation, and sets the password of its user.
func (p Passwords) Accept(ctx context.Context, code, password string, entry Entry) (Credential, error) {
	if _, err := p.Invited(ctx, code); err != nil {
		return Credential{}, err
	}
	return p.set(ctx, password, `invitation = $2`, hash(code), entry)
}

// set changes the user who still meets a condition, so that of two requests only one succeeds.
func (p Passwords) set(ctx context.Context, password, condition, value string, entry Entry) (c Credential, err error) {
	if c.secret, err = newPasswordHash(password); err != nil {
		return c, err
	}
	err = p.db.Tx(ctx, func(tx *db.Tx) (err error) {
		c.userID, err = db.One[int64](ctx, tx, `UPDATE users SET password = $1, invitation = '', invited_until = NULL WHERE `+condition+` RETURNING id`, c.secret, value)
		if err == nil {
			_, err = AddEntry(ctx, tx, entry)
		}
		return err
	})
	if errors.Is(err, sql.ErrNoRows) {
		err = fault.New(fault.Conflict, "the password has just been set by another request")
	}
	return c, err
}

// InvitationURL returns the link for a code. That is in the query, which no log has.
func InvitationURL(publicURL *url.URL, code string) string {
	return strings.TrimRight(publicURL.String(), "/") + "/invitation?code=" + code
}
