package handlers

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/units"
	"freshet/views"
)

// Users answers for accounts, their keys and the audit log.
type Users struct {
	Site
	Accounts auth.Accounts
	Extracts *extract.Service
}

// userFields are those that an admin can change.
var userFields = []string{"role", "email", "maxTasks", "maxBytes", "maxDownload", "minInterval", "internalWebhooks"}

// checkLasting keeps an admin's key from giving itself a password that would outlast it.
func checkLasting(c echo.Context) error {
	if CallerOf(c).Expiring {
		return fault.New(fault.Forbidden, "a key that expires cannot invite or change users")
	}
	return nil
}

// editUser sets the fields that were sent.
func editUser(u *auth.User, f fields) (err error) {
	if f["role"] != nil {
		u.Role = cmp.Or(auth.Role(strings.ToLower(f.text("role"))), u.Role)
	}
	if f["email"] != nil {
		u.Email = f.text("email")
	}
	if f["internalWebhooks"] != nil {
		u.InternalWebhooks, err = f.flag("internalWebhooks")
	}
	return cmp.Or(err, f.limit("maxTasks", &u.MaxTasks, false), f.limit("maxBytes", &u.MaxBytes, true),
		f.limit("maxDownload", &u.MaxDownload, true), f.limit("minInterval", &u.MinInterval, false))
}

// limit sets a part of a budget, unless the field was left out.
func (f fields) limit(name string, into *int64, isSize bool) error {
	switch text := f.text(name); {
	case f[name] == nil:
	case text == "", strings.EqualFold(text, "none"):
		*into = auth.Unlimited
	case isSize:
		var err error
		if *into, err = units.ParseSize(text); err != nil {
			return fault.Field(name, "must be a size such as 500MB, or empty for no limit, not %.40q", text)
		}
	default:
		n, err := f.number(name, 0, 0, int(extract.MaxInterval.Seconds()))
		*into = int64(n)
		return err
	}
	return nil
}

type userJSON struct {
	Name             string     `json:"name"`
	Role             auth.Role  `json:"role"`
	Email            *string    `json:"email"`
	Created          *time.Time `json:"created"`
	HasPassword      bool       `json:"hasPassword"`
	Suspended        bool       `json:"suspended"`
	MaxTasks         *int64     `json:"maxTasks"`
	MaxBytes         *int64     `json:"maxBytes"`
	MaxDownload      *int64     `json:"maxDownload"`
	MinInterval      *int64     `json:"minInterval"`
	InternalWebhooks bool       `json:"internalWebhooks"`
	Tasks            int64      `json:"tasks"`
	Bytes            int64      `json:"bytes"`
}

type invitedJSON struct {
	userJSON
	InvitationURL string `json:"invitationURL"`
}

func newUserJSON(a views.Account) userJSON {
	limit := func(n int64) *int64 { return nullUnless(n != auth.Unlimited, n) }
	return userJSON{
		a.Name, a.Role, orNull(a.Email), date(a.Created), a.HasPassword, a.Suspended,
		limit(a.MaxTasks), limit(a.MaxBytes), limit(a.MaxDownload), limit(a.MinInterval), a.InternalWebhooks, a.Used.Tasks, a.Used.Bytes,
	}
}

func (h Users) account(ctx context.Context, name string) (a views.Account, err error) {
	if a.User, err = h.Accounts.Users.Get(ctx, name); err == nil {
		a.Used, err = h.Extracts.Budgets.Usage(ctx, a.ID)
	}
	return a, err
}

func (h Users) accounts(ctx context.Context) ([]views.Account, error) {
	users, err := h.Accounts.Users.List(ctx)
	all := make([]views.Account, len(users))
	for i := 0; i < len(users) && err == nil; i++ {
		all[i].User = users[i]
		all[i].Used, err = h.Extracts.Budgets.Usage(ctx, users[i].ID)
	}
	return all, err
}

// List sends all users.
func (h Users) List(c echo.Context) error {
	all, err := h.accounts(c.Request().Context())
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, each(all, newUserJSON))
}

// Get sends one.
func (h Users) Get(c echo.Context) error {
	a, err := h.account(c.Request().Context(), UserInPath(c))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, newUserJSON(a))
}

// create adds the user that the body describes, and returns the code of their invitation.
func (h Users) create(c echo.Context) (f fields, code string, err error) {
	if f, err = bodyFields(c, append([]string{"name"}, userFields...)...); err != nil {
		return f, "", err
	}
	u := auth.NewUser(f.text("name"), cmp.Or(auth.Role(strings.ToLower(f.text("role"))), auth.RoleUser))
	if err = cmp.Or(checkLasting(c), editUser(&u, f)); err == nil {
		code, err = h.Accounts.Users.Create(c.Request().Context(), u)
	}
	return f, code, err
}

// Create adds a user.
func (h Users) Create(c echo.Context) error {
	f, code, err := h.create(c)
	if err != nil {
		return err
	}
	return h.sendInvited(c, f.text("name"), code)
}

func (h Users) reset(c echo.Context) (code string, err error) {
	if err := checkLasting(c); err != nil {
		return "", err
	}
	return h.Accounts.Passwords.Reset(c.Request().Context(), UserInPath(c))
}

// Reset ends a user's password, and invites them again.
func (h Users) Reset(c echo.Context) error {
	code, err := h.reset(c)
	if err != nil {
		return err
	}
	return h.sendInvited(c, UserInPath(c), code)
}

func (h Users) sendInvited(c echo.Context, name, code string) error {
	a, err := h.account(c.Request().Context(), name)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, invitedJSON{newUserJSON(a), auth.InvitationURL(h.PublicURL, code)})
}

func (h Users) change(c echo.Context) (fields, error) {
	f, err := bodyFields(c, userFields...)
	if err = cmp.Or(checkLasting(c), err); err != nil {
		return f, err
	} else if len(f) == 0 {
		return f, fault.New(fault.Invalid, "there is nothing to change; send any of %s", strings.Join(userFields, ", "))
	}
	u, err := h.Accounts.Users.Change(c.Request().Context(), UserInPath(c), func(u *auth.User) error { return editUser(u, f) })
	if err == nil {
		h.Extracts.Budgets.Changed(c.Request().Context(), u.ID)
	}
	return f, err
}

// Change sets those of a user's fields that the body has.
func (h Users) Change(c echo.Context) error {
	if _, err := h.change(c); err != nil {
		return err
	}
	return h.Get(c)
}

// Delete removes the user whose name is in the path, or else the body or query.
func (h Users) Delete(c echo.Context) error {
	f, err := bodyOrQueryFields(c, "name")
	name := cmp.Or(UserInPath(c), f.text("name"))
	if err == nil {
		err = h.Accounts.Users.Delete(c.Request().Context(), name)
	}
	if err != nil {
		return err
	}
	return SendOutcome(c, http.StatusOK, "deleted the user "+name)
}

// Reinstate lets what a restore suspended work again.
func (h Users) Reinstate(c echo.Context) error {
	were, err := h.Accounts.Users.Reinstate(c.Request().Context())
	if err != nil {
		return err
	}
	return SendOutcome(c, http.StatusOK, "reinstated "+were.String())
}
