// Package submission makes a form that is sent twice act once, even if the two
// requests reach different nodes. It also keeps a form while its sender signs in.
package submission

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/retry"
)

const (
	remembered = 10 * time.Minute
	maxAction  = 90 * time.Second
	pollEvery  = 50 * time.Millisecond
)

var errInterrupted = fault.New(fault.Conflict, "this form was sent before and may have taken effect; check the list, and open a new form if it has not")

// Store remembers the results of recent submissions.
type Store struct{ db *db.DB }

// NewStore returns the submissions of a database.
func NewStore(database *db.DB) *Store { return &Store{database} }

// Action does what a form asks for. Its result must not be empty.
type Action func(context.Context) (result string, err error)

// Once runs act, unless that has been done for the key. A repeat waits for the first
// call and returns its result. An action that failed may be tried again.
func (s *Store) Once(ctx context.Context, key string, act Action) (string, error) {
	id := digest(key)
	if err := s.prune(ctx); err != nil {
		return "", err
	}
	// A browser drops its first request at the second click. An action that has begun must still finish.
	detached := context.WithoutCancel(ctx)
	for {
		inserted, err := s.db.Exec(detached, `INSERT INTO submissions (id, created_at) VALUES ($1, $2) ON CONFLICT DO NOTHING`, id, time.Now())
		if err != nil {
			return "", err
		} else if inserted > 0 {
			return s.run(detached, id, act)
		}
		if result, err := s.await(ctx, id); !errors.Is(err, sql.ErrNoRows) {
			return result, err
		}
	}
}

func digest(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }

func (s *Store) prune(ctx context.Context) error {
	_, err := s.db.Exec(ctx, `DELETE FROM submissions WHERE created_at < $1`, time.Now().Add(-remembered))
	return err
}

func (s *Store) run(ctx context.Context, id string, act Action) (string, error) {
	limited, cancel := context.WithTimeout(ctx, maxAction)
	defer cancel()
	result, err := act(limited)
	if err != nil {
		_, releaseErr := s.db.Exec(ctx, `DELETE FROM submissions WHERE id = $1`, id)
		return "", errors.Join(err, releaseErr)
	}
	_, err = s.db.Exec(ctx, `UPDATE submissions SET result = $2 WHERE id = $1`, id, result)
	return result, err
}

// await returns the result of the first call, or sql.ErrNoRows if that failed.
func (s *Store) await(ctx context.Context, id string) (string, error) {
	type row struct {
		Result    string
		CreatedAt time.Time
	}
	for {
		first, err := db.One[row](ctx, s.db, `SELECT result, created_at FROM submissions WHERE id = $1`, id)
		switch {
		case err != nil || first.Result != "":
			return first.Result, err
		case time.Since(first.CreatedAt) > maxAction: // its node died
			return "", errInterrupted
		case !retry.Sleep(ctx, pollEvery):
			return "", ctx.Err()
		}
	}
}
