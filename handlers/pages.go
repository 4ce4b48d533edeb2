package handlers

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"freshet/core/fault"
	"freshet/static"
	"freshet/views"
)

// Package web puts the caller's role under RoleKey, so that pages show the right controls.
const (
	RoleKey = "role"

	RoleLocal = "local" // the server has no token, so everything is open
	RoleAdmin = "admin" // sent the token, or is signed in
	RoleGuest = "guest"
)

// Site draws pages whose links lead through the public URL.
type Site struct {
	PublicURL *url.URL
	Demo      *Demo // nil outside a demo
}

func (s Site) site(c echo.Context) views.Site {
	return views.Site{Prefix: s.prefix(), Guest: c.Get(RoleKey) == RoleGuest, SignedIn: c.Get(RoleKey) == RoleAdmin}
}

func (s Site) prefix() string { return strings.TrimRight(s.PublicURL.EscapedPath(), "/") }

func (s Site) redirect(c echo.Context, format string, args ...any) error {
	return c.Redirect(http.StatusSeeOther, s.prefix()+fmt.Sprintf(format, args...))
}

func render(c echo.Context, status int, page templ.Component) error {
	var html strings.Builder
	if err := page.Render(c.Request().Context(), &html); err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
	return c.HTML(status, html.String())
}

// redraw shows a form again with what was typed, if that is what err is about.
func redraw(c echo.Context, f fields, err error, page func(views.Form) templ.Component) error {
	problem, known := errors.AsType[*fault.Error](err)
	if !known {
		return err
	}
	form := views.Form{Values: map[string]string{}, Problem: problem.Error(), Field: problem.Field}
	for name := range f {
		form.Values[name] = f.text(name)
	}
	return render(c, http.StatusBadRequest, page(form))
}

// Error draws the page for a failed request.
func (s Site) Error(c echo.Context, status int, message string) error {
	return render(c, status, views.Error(s.site(c), status, message))
}

// SignIn draws the form for the admin token.
func (s Site) SignIn(c echo.Context, status int, next, problem string) error {
	return render(c, status, views.SignIn(s.site(c), next, views.Form{Problem: problem}))
}

// Static sends an embedded file.
var Static = echo.StaticDirectoryHandler(static.Files, false)
