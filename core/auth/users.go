package auth

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"freshet/core/db"
	"freshet/core/fault"
)

const maxName, maxEmail = 64, 254

// User is a person or a team with an account.
type User struct {
	ID          int64
	Name, Email string
	Role        Role
	Budget
	InternalWebhooks bool // their webhooks may reach loopback and private addresses

	Created      time.Time
	HasPassword  bool
	Suspended    bool      // the password is, by a restore
	InvitedUntil time.Time // zero unless an invitation is unused
}

// NewUser returns one with the defaults of a role.
func NewUser(name string, role Role) User {
	if role == RoleAdmin {
		return User{Name: name, Role: role, Budget: NoBudget}
	}
	return User{Name: name, Role: role, Budget: DefaultBudget}
}

// Fold gives the names that people would take for the same one spelling.
func Fold(name string) string {
	return db.Text(cases.Fold().String(norm.NFKC.String(strings.Join(strings.Fields(name), " "))))
}

func isPlainText(text string, most int) bool {
	return utf8.ValidString(text) && utf8.RuneCountInString(text) <= most && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

func (u User) check() error {
	switch {
	case u.Name == "":
		return fault.Field("name", "is required")
	case !isPlainText(u.Name, maxName) || strings.ContainsAny(u.Name, `/\%?#`) || strings.Trim(u.Name, ". ") == "":
		return fault.Field("name", `must be up to %d printable characters, without / \ %% ? or #, and not only dots`, maxName)
	case u.Role != RoleUser && u.Role != RoleAdmin:
		return fault.Field("role", "must be user or admin, not %.40q", u.Role)
	case !isPlainText(u.Email, maxEmail):
		return fault.Field("email", "must be one line of up to %d characters", maxEmail)
	}
	return nil
}

// Users stores them.
type Users struct{ db *db.DB }

const selectUsers = `SELECT id, name, email, role, max_tasks, max_bytes, max_download, min_interval, internal_webhooks,
	created_at AS created, password <> '' AS has_password, suspended, invited_until FROM users`

// List returns all, by name.
func (s Users) List(ctx context.Context) ([]User, error) {
	return db.All[User](ctx, s.db, selectUsers+` ORDER BY folded`)
}

// Get returns the user of a name, in any letter case.
func (s Users) Get(ctx context.Context, name string) (User, error) { return userNamed(ctx, s.db, name) }

func userNamed(ctx context.Context, q db.Querier, name string) (User, error) {
	u, err := db.One[User](ctx, q, selectUsers+` WHERE folded = $1`, Fold(name))
	if errors.Is(err, sql.ErrNoRows) {
		err = fault.New(fault.NotFound, "there is no user %.70q", name)
	}
	return u, err
}

// Create adds a user, and returns the code of their invitation.
func (s Users) Create(ctx context.Context, u User) (code string, err error) {
	err = s.db.Tx(ctx, func(tx *db.Tx) error {
		id, err := InsertUser(ctx, tx, u)
		if err == nil {
			code, err = invite(ctx, tx, id)
		}
		return err
	})
	return code, err
}

// InsertUser adds one who has no password, and returns their id.
func InsertUser(ctx context.Context, tx *db.Tx, u User) (int64, error) {
	if err := u.check(); err != nil {
		return 0, err
	}
	id, err := db.One[int64](ctx, tx, `
		INSERT INTO users (name, folded, email, role, created_at, max_tasks, max_bytes, max_download, min_interval, internal_webhooks)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (folded) DO NOTHING RETURNING id`,
		u.Name, Fold(u.Name), u.Email, u.Role, cmp.Or(u.Created, time.Now()), u.MaxTasks, u.MaxBytes, u.MaxDownload, u.MinInterval, u.InternalWebhooks)
	if errors.Is(err, sql.ErrNoRows) {
		err = fault.New(fault.Conflict, "there is a user %q already", u.Name)
	}
	return id, err
}

// Change stores what edit makes of a user's email, role and limits.
func (s Users) Change(ctx context.Context, name string, edit func(*User) error) (u User, err error) {
	err = s.locked(ctx, name, func(tx *db.Tx, found User) error {
		u = found
		if err := edit(&u); err != nil {
			return err
		} else if err := u.check(); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `UPDATE users SET email = $2, role = $3, max_tasks = $4, max_bytes = $5, max_download = $6, min_interval = $7,
			internal_webhooks = $8 WHERE id = $1`, found.ID, u.Email, u.Role, u.MaxTasks, u.MaxBytes, u.MaxDownload, u.MinInterval, u.InternalWebhooks)
		if err == nil && u.Role != RoleAdmin { // a former admin hears no more of others' tasks
			_, err = tx.Exec(ctx, `DELETE FROM webhooks WHERE user_id = $1 AND task_id NOT IN (SELECT id FROM tasks WHERE owner_id = $1)`, found.ID)
		}
		return err
	})
	return u, err
}

// Delete removes a user with their keys and webhooks, and the share links that they knew. Their
// tasks stay, with no owner, since others may depend on the URLs.
func (s Users) Delete(ctx context.Context, name string) error {
	return s.locked(ctx, name, func(tx *db.Tx, u User) error {
		for _, statement := range []string{
			`DELETE FROM share_links WHERE task_id IN (SELECT id FROM tasks WHERE owner_id = $1)`,
			`UPDATE tasks SET owner_id = 0 WHERE owner_id = $1`,
			`DELETE FROM users WHERE id = $1`,
		} {
			if _, err := tx.Exec(ctx, statement, u.ID); err != nil {
				return err
			}
		}
		return nil
	})
}

// locked runs work on a user while no other transaction changes them or spends their budget.
func (s Users) locked(ctx context.Context, name string, work func(*db.Tx, User) error) error {
	return s.db.Tx(ctx, func(tx *db.Tx) error {
		u, err := userNamed(ctx, tx, name)
		if err == nil {
			err = LockUser(ctx, tx, u.ID)
		}
		if err == nil {
			u, err = userNamed(ctx, tx, name) // as it is after the wait
		}
		if err != nil {
			return err
		}
		return work(tx, u)
	})
}
