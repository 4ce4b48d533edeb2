// Package realtimeosm takes over the database of Real-time OSM: its tasks with their ids, and
// so their URLs, and its users with their keys.
package realtimeosm

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"freshet/core/db"
)

// oldUser and oldTask are rows there. Its columns were never checked, so each is read as text.
type (
	oldUser struct{ Name, Email, Role, Key, Approved, Joined string }
	oldTask struct {
		ID                                               int64
		Name, Coverage, Expires, Interval, Added, Author string
	}
)

// old is all that is read of its database.
type old struct {
	users  []oldUser
	tasks  []oldTask
	lastID int64 // that a task ever had
}

// readOnly lets db.All read any SQLite file.
type readOnly struct{ *sql.DB }

func (readOnly) Exec(context.Context, string, ...any) (int64, error) { return 0, errors.ErrUnsupported }

func (r readOnly) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return r.QueryContext(ctx, query, args...)
}

// asText selects columns, given as names there and here in turn.
func asText(names ...string) string {
	var columns []string
	for pair := range slices.Chunk(names, 2) {
		columns = append(columns, fmt.Sprintf(`COALESCE(CAST(%s AS TEXT), '') AS "%s"`, pair[0], pair[1]))
	}
	return strings.Join(columns, ", ")
}

func readOld(ctx context.Context, path string) (o old, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return o, err
	}
	file, err := sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path}).String()+"?mode=ro&_busy_timeout=5000")
	if err != nil {
		return o, err
	}
	defer file.Close()
	var errs [3]error
	o.users, errs[0] = db.All[oldUser](ctx, readOnly{file}, `SELECT `+
		asText("name", "name", "email", "email", "role", "role", "apikey", "key", "approved", "approved", "signupDate", "joined")+` FROM users ORDER BY rowid`)
	o.tasks, errs[1] = db.All[oldTask](ctx, readOnly{file}, `SELECT id, `+
		asText("name", "name", "coverage", "coverage", "expirationDate", "expires", "updateInterval", "interval", "addedDate", "added", "authorName", "author")+` FROM tasks ORDER BY id`)
	o.lastID, errs[2] = db.One[int64](ctx, readOnly{file}, `SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = 'tasks'`)
	if err := cmp.Or(errs[:]...); err != nil {
		return o, fmt.Errorf("%s is not a database of Real-time OSM: %w", filepath.Base(path), err)
	}
	return o, nil
}

// parseTime reads what JavaScript and Sequelize write. An empty text is the zero time.
func parseTime(text string) (t time.Time, err error) {
	if text = strings.TrimSpace(text); text == "" {
		return t, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05 Z07:00", time.DateOnly} {
		if t, err = time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return t, fmt.Errorf("%.40q is no date", text)
}
