package handlers

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/fault"
	"freshet/core/units"
	"freshet/views"
)

// refusedStatus is that of a form that is shown again.
func refusedStatus(refusal error) int {
	switch {
	case refusal == nil:
		return http.StatusOK
	case fault.CodeOf(refusal) == fault.Forbidden:
		return http.StatusForbidden
	}
	return http.StatusBadRequest
}

// ListPage shows the users, and the form that invites one.
func (h Users) ListPage(c echo.Context) error { return h.drawList(c, nil, nil) }

func (h Users) drawList(c echo.Context, f fields, refusal error) error {
	var page views.UsersPage
	var errs [3]error
	page.Form, errs[0] = formOf(f, refusal)
	page.Accounts, errs[1] = h.accounts(c.Request().Context())
	page.Suspended, errs[2] = h.Accounts.Users.Suspended(c.Request().Context())
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	return render(c, refusedStatus(refusal), views.Users(h.site(c), page))
}

// SubmitNew takes that form, and shows the invitation's link.
func (h Users) SubmitNew(c echo.Context) error {
	f, code, err := h.create(c)
	if err != nil {
		return h.drawList(c, f, err)
	}
	return h.draw(c, f.text("name"), views.UserPage{Invitation: auth.InvitationURL(h.PublicURL, code)}, nil, nil)
}

// Page shows a user's budget and keys.
func (h Users) Page(c echo.Context) error {
	return h.draw(c, UserInPath(c), views.UserPage{PasswordChanged: c.QueryParam("changed") == "password"}, nil, nil)
}

// draw completes a user's page. The fields are those of the form that was refused.
func (h Users) draw(c echo.Context, name string, page views.UserPage, f fields, refusal error) (err error) {
	if page.Account, err = h.account(c.Request().Context(), name); err != nil {
		return err
	}
	values := userValues(page.User)
	maps.Copy(values, f)
	if page.Form, err = formOf(values, refusal); err != nil {
		return err
	}
	if page.Keys, err = h.Accounts.Keys.List(c.Request().Context(), page.ID); err != nil {
		return err
	}
	return render(c, refusedStatus(refusal), views.User(h.site(c), page))
}

// userValues spells userFields so that saving them changes nothing.
func userValues(u auth.User) fields {
	limit := func(n int64, isSize bool) *string {
		short := units.Size(n)
		if exact, _ := humanize.ParseBytes(short); n == auth.Unlimited {
			return new("")
		} else if isSize && exact == uint64(n) {
			return &short
		}
		return new(strconv.FormatInt(n, 10))
	}
	return fields{
		"role": new(string(u.Role)), "email": &u.Email, "internalWebhooks": new(strconv.FormatBool(u.InternalWebhooks)),
		"maxTasks": limit(u.MaxTasks, false), "maxBytes": limit(u.MaxBytes, true), "maxDownload": limit(u.MaxDownload, true), "minInterval": limit(u.MinInterval, false),
	}
}

// backToUser ends a form of the user's page.
func (h Users) backToUser(c echo.Context, f fields, refusal error) error {
	if refusal != nil {
		return h.draw(c, UserInPath(c), views.UserPage{}, f, refusal)
	}
	return h.redirect(c, "/users/%s", url.PathEscape(UserInPath(c)))
}

// SubmitEdit takes an admin's form for a user.
func (h Users) SubmitEdit(c echo.Context) error {
	f, err := h.change(c)
	return h.backToUser(c, f, err)
}

// AfterPassword answers the form with which a user changes their password.
func (h Users) AfterPassword(c echo.Context, refusal error) error {
	if refusal != nil {
		return h.backToUser(c, nil, refusal)
	}
	return h.redirect(c, "/users/%s?changed=password", url.PathEscape(UserInPath(c)))
}

// SubmitReset ends a user's password, and shows the link that sets a new one.
func (h Users) SubmitReset(c echo.Context) error {
	code, err := h.reset(c)
	if err != nil {
		return err
	}
	return h.draw(c, UserInPath(c), views.UserPage{Invitation: auth.InvitationURL(h.PublicURL, code)}, nil, nil)
}

// SubmitKey makes a key, and shows it.
func (h Users) SubmitKey(c echo.Context) error {
	f, made, err := h.createKey(c)
	if err != nil {
		return h.backToUser(c, f, err)
	}
	return h.draw(c, UserInPath(c), views.UserPage{NewKey: made.Key}, nil, nil)
}

// SubmitRevoke ends a key.
func (h Users) SubmitRevoke(c echo.Context) error { return h.backToUser(c, nil, h.revokeKey(c)) }

// DeletePage asks whether to delete a user.
func (h Users) DeletePage(c echo.Context) error {
	a, err := h.account(c.Request().Context(), UserInPath(c))
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.DeleteUser(h.site(c), a))
}

// SubmitDelete takes the answer.
func (h Users) SubmitDelete(c echo.Context) error {
	if err := h.Accounts.Users.Delete(c.Request().Context(), UserInPath(c)); err != nil && fault.CodeOf(err) != fault.NotFound {
		return err
	}
	return h.redirect(c, "/users")
}

// SubmitReinstate lets what a restore suspended work again.
func (h Users) SubmitReinstate(c echo.Context) error {
	if _, err := h.Accounts.Users.Reinstate(c.Request().Context()); err != nil {
		return err
	}
	return h.redirect(c, "/users")
}

// InvitationPage asks for a password. It uses nothing up, since chat programs open links to preview them.
func (h Users) InvitationPage(c echo.Context) error {
	code := strings.TrimSpace(c.QueryParam("code"))
	u, err := h.Accounts.Passwords.Invited(c.Request().Context(), code)
	if err != nil {
		return err
	}
	return h.InvitationForm(c, u, code, nil)
}

// InvitationForm renders that page.
func (s Site) InvitationForm(c echo.Context, u auth.User, code string, refusal error) error {
	form, err := formOf(nil, refusal)
	if err != nil {
		return err
	}
	site := s.site(c)
	site.Page.RawQuery = "" // no link carries the code
	return render(c, refusedStatus(refusal), views.Invitation(site, u.Name, code, form))
}
