package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"freshet/core/db"
)

// SessionLife is how long a browser stays signed in.
const SessionLife = 30 * 24 * time.Hour

// Sessions stores the sign-ins of browsers, for all nodes. A session is known by a
// secret that only its browser holds, and lasts no longer than its credential.
type Sessions struct{ db *db.DB }

// Credential is what a browser has proved that it knows.
type Credential struct {
	userID int64
	secret string // an admin token, or the hash of the user's password
}

// TokenCredential is that of an admin token, which the caller has checked.
func TokenCredential(token string) Credential { return Credential{secret: token} }

// Start returns the secret of a new session.
func (s Sessions) Start(ctx context.Context, c Credential) (string, error) {
	secret, now := rand.Text(), time.Now()
	err := s.db.Tx(ctx, func(tx *db.Tx) error {
		if _, err := tx.Exec(ctx, `DELETE FROM sessions WHERE expires_at <= $1`, now); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `INSERT INTO sessions (id, credential, user_id, expires_at) VALUES ($1, $2, $3, $4)`,
			hash(secret), credentialMAC(secret, c.secret), c.userID, now.Add(SessionLife))
		return err
	})
	if err != nil {
		return "", fmt.Errorf("start a session: %w", err)
	}
	return secret, nil
}

// Find returns whose session a secret is of. That is a visitor's once it has ended, or has
// outlasted the password or the admin token that it was started with.
func (s Sessions) Find(ctx context.Context, secret string, tokens []string) (Caller, error) {
	row, err := db.One[struct {
		Caller
		Credential, Password string
	}](ctx, s.db, `SELECT s.credential, s.user_id, COALESCE(u.name, '') AS name, COALESCE(u.role, '') AS role, COALESCE(u.password, '') AS password
		FROM sessions s LEFT JOIN users u ON u.id = s.user_id WHERE s.id = $1 AND s.expires_at > $2`, hash(secret), time.Now())
	if errors.Is(err, sql.ErrNoRows) {
		return Caller{}, nil
	} else if err != nil {
		return Caller{}, fmt.Errorf("look up a session: %w", err)
	}
	startedWith := func(credential string) bool {
		return credential != "" && hmac.Equal([]byte(row.Credential), []byte(credentialMAC(secret, credential)))
	}
	switch {
	case row.UserID == 0 && slices.ContainsFunc(tokens, startedWith):
		return Caller{Role: RoleAdmin, Via: ViaToken, SignedIn: true}, nil
	case row.UserID != 0 && startedWith(row.Password):
		row.Via, row.SignedIn = ViaPassword, true
		return row.Caller, nil
	}
	return Caller{}, nil
}

// End ends a session, if there is one with that secret.
func (s Sessions) End(ctx context.Context, secret string) error {
	if _, err := s.db.Exec(ctx, `DELETE FROM sessions WHERE id = $1`, hash(secret)); err != nil {
		return fmt.Errorf("end a session: %w", err)
	}
	return nil
}

// credentialMAC is keyed with the secret, so that a copy of the database is no help
// in guessing a short token.
func credentialMAC(secret, credential string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(credential))
	return hex.EncodeToString(mac.Sum(nil))
}
