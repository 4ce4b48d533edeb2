package submission

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"time"

	"freshet/core/db"
)

// No id of a submission starts like this, since those are hexadecimal.
const draftPrefix = "kept-"

// KeepDraft stores for some minutes a form that has not been acted on, and returns its key.
func (s *Store) KeepDraft(ctx context.Context, form string) (key string, err error) {
	if err := s.prune(ctx); err != nil {
		return "", err
	}
	key = rand.Text()
	_, err = s.db.Exec(ctx, `INSERT INTO submissions (id, created_at, result) VALUES ($1, $2, $3)`, draftID(key), time.Now(), form)
	return key, err
}

// Draft returns that form, or "" if it is gone.
func (s *Store) Draft(ctx context.Context, key string) (string, error) {
	form, err := db.One[string](ctx, s.db, `SELECT result FROM submissions WHERE id = $1`, draftID(key))
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return form, err
}

func draftID(key string) string { return draftPrefix + digest(key) }
