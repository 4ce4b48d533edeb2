// Package auth knows who is asking, and what they may do.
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
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/textio"
)

// SessionLife is how long a browser stays signed in.
const SessionLife = 30 * 24 * time.Hour

// Sessions stores the sign-ins of browsers, for all nodes. A session is known by a
// secret that only its browser holds, and lasts no longer than its credential.
type Sessions struct{ db *db.DB }

// NewSessions returns the sessions of a database.
func NewSessions(database *db.DB) *Sessions { return &Sessions{database} }

// Start returns the secret of a new session. The caller has checked the credential.
func (s *Sessions) Start(ctx context.Context, credential string) (string, error) {
	secret, now := rand.Text(), time.Now()
	err := s.db.Tx(ctx, func(tx *db.Tx) error {
		if _, err := tx.Exec(ctx, `DELETE FROM sessions WHERE expires_at <= $1`, now); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `INSERT INTO sessions (id, credential, expires_at) VALUES ($1, $2, $3)`,
			sessionID(secret), credentialMAC(secret, credential), now.Add(SessionLife))
		return err
	})
	if err != nil {
		return "", fmt.Errorf("start a session: %w", err)
	}
	return secret, nil
}

// Valid reports whether a session has not ended, and was started with one of the credentials.
func (s *Sessions) Valid(ctx context.Context, secret string, credentials []string) (bool, error) {
	stored, err := db.One[string](ctx, s.db,
		`SELECT credential FROM sessions WHERE id = $1 AND expires_at > $2`, sessionID(secret), time.Now())
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("look up a session: %w", err)
	}
	return slices.ContainsFunc(credentials, func(credential string) bool {
		return hmac.Equal([]byte(stored), []byte(credentialMAC(secret, credential)))
	}), nil
}

// End ends a session, if there is one with that secret.
func (s *Sessions) End(ctx context.Context, secret string) error {
	if _, err := s.db.Exec(ctx, `DELETE FROM sessions WHERE id = $1`, sessionID(secret)); err != nil {
		return fmt.Errorf("end a session: %w", err)
	}
	return nil
}

func sessionID(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// credentialMAC is keyed with the secret, so that a copy of the database is no help
// in guessing a short token.
func credentialMAC(secret, credential string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(credential))
	return hex.EncodeToString(mac.Sum(nil))
}

// TokenFile is the name of the admin token's file in the data folder.
const TokenFile = "admin-token"

// LoadTokens is ReadTokens, but makes a token if there is no such file.
func LoadTokens(path string) (tokens []string, made bool, err error) {
	if tokens, err = ReadTokens(path); errors.Is(err, os.ErrNotExist) {
		tokens = []string{rand.Text()}
		return tokens, true, saveTokens(path, tokens)
	}
	return tokens, false, err
}

// RotateToken puts a new token in the file, which running servers notice.
func RotateToken(path string, keepOld bool) (string, error) {
	old, err := ReadTokens(path)
	if err != nil {
		return "", err
	}
	tokens := []string{rand.Text()}
	if keepOld {
		tokens = append(tokens, old[0])
	}
	return tokens[0], saveTokens(path, tokens)
}

// ReadTokens returns the tokens in the file at path: the current one, and then
// any old ones that still work.
func ReadTokens(path string) (tokens []string, err error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the admin token: %w", err)
	}
	for line := range strings.Lines(string(textio.Decode(saved))) {
		if line = strings.TrimSpace(line); line != "" {
			tokens = append(tokens, line)
		}
	}
	if len(tokens) == 0 {
		return nil, fmt.Errorf("%s holds no token; delete it to get a new one", path)
	}
	return tokens, nil
}

// saveTokens writes a file that only the folder's owner can read, even if root runs it.
func saveTokens(path string, tokens []string) error {
	err := disk.Write(path, func(file *os.File) error {
		var folder unix.Stat_t
		if unix.Stat(filepath.Dir(path), &folder) == nil {
			_ = file.Chown(int(folder.Uid), -1) // only root can, and only root needs to
		}
		if err := file.Chmod(0o600); err != nil {
			return err
		}
		_, err := fmt.Fprintln(file, strings.Join(tokens, "\n"))
		return err
	})
	if err != nil {
		return fmt.Errorf("save the admin token: %w", err)
	}
	return nil
}
