package handlers

import (
	"cmp"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
)

var keyFields = []string{"label", "readOnly", "expires"}

type newKeyJSON struct {
	ID  int64  `json:"id"`
	Key string `json:"key"`
}

type keyJSON struct {
	ID        int64      `json:"id"`
	Label     string     `json:"label"`
	ReadOnly  bool       `json:"readOnly"`
	Expires   *time.Time `json:"expires"`
	Created   *time.Time `json:"created"`
	LastUsed  *time.Time `json:"lastUsed"`
	Suspended bool       `json:"suspended"`
}

func (h Users) createKey(c echo.Context) (f fields, made newKeyJSON, err error) {
	if f, err = bodyFields(c, keyFields...); err != nil {
		return f, made, err
	}
	readOnly, flagErr := f.flag("readOnly")
	expires, err := parseDate("expires", f.text("expires"))
	if err = cmp.Or(f.refuseEmpty("readOnly"), flagErr, err); err == nil {
		made.ID, made.Key, err = h.Accounts.Keys.Create(c.Request().Context(), CallerOf(c), UserInPath(c), auth.Key{Label: f.text("label"), ReadOnly: readOnly, Expires: expires})
	}
	if err == nil {
		noteMade(c, "key", made.ID)
	}
	return f, made, err
}

// CreateKey sends a new key, which cannot be read again.
func (h Users) CreateKey(c echo.Context) error {
	_, made, err := h.createKey(c)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, made)
}

// Keys sends what is known of a user's keys.
func (h Users) Keys(c echo.Context) error {
	u, err := h.Accounts.Users.Get(c.Request().Context(), UserInPath(c))
	if err != nil {
		return err
	}
	keys, err := h.Accounts.Keys.List(c.Request().Context(), u.ID)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, each(keys, func(k auth.Key) keyJSON {
		return keyJSON{k.ID, k.Label, k.ReadOnly, date(k.Expires), date(k.Created), date(k.Used), k.Suspended}
	}))
}

func (h Users) revokeKey(c echo.Context) error {
	id, idErr := pathID(c)
	u, err := h.Accounts.Users.Get(c.Request().Context(), UserInPath(c))
	if err = cmp.Or(idErr, err); err != nil {
		return err
	}
	return h.Accounts.Keys.Revoke(c.Request().Context(), u.ID, id)
}

// RevokeKey ends one.
func (h Users) RevokeKey(c echo.Context) error {
	if err := h.revokeKey(c); err != nil {
		return err
	}
	return SendOutcome(c, http.StatusOK, "revoked key "+c.Param("id"))
}
