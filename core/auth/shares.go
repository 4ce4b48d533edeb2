package auth

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"

	"freshet/core/db"
	"freshet/core/fault"
)

// SharePath begins the path of every share link. The secret follows, and then any path that reads the task.
const SharePath = "/shared/"

// Share lets anyone who has its link read one task. The zero value is none.
type Share struct {
	TaskID    int64
	Secret    string
	Suspended bool // by a restore
}

// Prefix returns what the link puts before a path.
func (s Share) Prefix() string {
	if s.Secret == "" {
		return ""
	}
	return SharePath + s.Secret
}

// Shares stores the links, one for a task. Their secrets are kept as they are, so that an owner can copy one again.
type Shares struct{ db *db.DB }

// Of returns a task's link, if it has one.
func (s Shares) Of(ctx context.Context, taskID int64) (Share, error) {
	return s.where(ctx, `task_id = $1`, taskID)
}

// Find returns the working link that has a secret.
func (s Shares) Find(ctx context.Context, secret string) (Share, error) {
	switch share, err := s.where(ctx, `secret = $1`, db.Text(secret)); {
	case err != nil:
		return Share{}, err
	case share.TaskID == 0 || share.Suspended:
		return Share{}, fault.New(fault.NotFound, "this share link does not work; ask the task's owner for the present one")
	default:
		return share, nil
	}
}

func (s Shares) where(ctx context.Context, condition string, value any) (Share, error) {
	share, err := db.One[Share](ctx, s.db, `SELECT task_id, secret, suspended FROM share_links WHERE `+condition, value)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return share, err
}

// Replace gives a task a new link, and ends the one that it had.
func (s Shares) Replace(ctx context.Context, taskID int64) (Share, error) {
	share := Share{TaskID: taskID, Secret: rand.Text()}
	_, err := s.db.Exec(ctx, `INSERT INTO share_links (task_id, secret) VALUES ($1, $2)
		ON CONFLICT (task_id) DO UPDATE SET secret = excluded.secret, suspended = FALSE`, taskID, share.Secret)
	return share, err
}

// Remove ends a task's link.
func (s Shares) Remove(ctx context.Context, taskID int64) error {
	_, err := s.db.Exec(ctx, `DELETE FROM share_links WHERE task_id = $1`, taskID)
	return err
}
