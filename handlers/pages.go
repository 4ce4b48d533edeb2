package handlers

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"freshet/core/fault"
	"freshet/core/submission"
	"freshet/static"
	"freshet/views"
)

// Site renders pages whose links lead through the public URL.
type Site struct {
	PublicURL *url.URL // its path is a prefix that a proxy strips: links carry it and routes do not
	Version   string
	Tiles     string // the URL template of the map's tiles; empty for none
	Demo      *Demo  // nil outside a demo

	Submissions *submission.Store
}

func (s Site) site(c echo.Context) views.Site {
	query := c.Request().URL.Query()
	query.Del(TokenField)
	return views.Site{
		Prefix: s.prefix() + CallerOf(c).Share.Prefix(), Page: &url.URL{Path: c.Request().URL.Path, RawQuery: query.Encode()}, Live: c.Get(LiveKey) == true,
		Caller: CallerOf(c), Posted: c.Request().Method == http.MethodPost,
		Tiles: s.Tiles, HasMap: static.HasMap, Demo: s.Demo != nil, TopicOn: s.Demo != nil && s.Demo.TopicOn(),
	}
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

// formOf returns what was typed, with what is wrong with it. It passes on an
// error that is not the user's to see.
func formOf(f fields, err error) (views.Form, error) {
	form := views.Form{Values: f.texts()}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		form.Problem, form.Field = known.Error(), known.Field
		return form, nil
	}
	return form, err
}

// Error renders the page for a failed request.
func (s Site) Error(c echo.Context, status int, message string) error {
	return render(c, status, views.Error(s.site(c), status, message))
}

// SignIn renders the form for a password or the admin token. The problem is empty unless an
// attempt has just failed.
func (s Site) SignIn(c echo.Context, status int, next, draft, problem string) error {
	c.Set(LiveKey, false)
	return render(c, status, views.SignIn(s.site(c), next, draft, views.Form{Problem: problem}))
}

// Static sends an embedded file, which a browser may keep while its ETag holds.
func Static(c echo.Context) error {
	name := c.Param("*")
	content, etag, found := static.File(name)
	if !found {
		return echo.ErrNotFound
	}
	setLasting(c, false)
	c.Set(SameForAllKey, true)
	c.Response().Header().Set("ETag", etag)
	http.ServeContent(c.Response(), c.Request(), name, time.Time{}, bytes.NewReader(content))
	return nil
}

const formIDField = views.FormIDField

// once runs act for only the first of the requests that a double click sends. A form
// that was changed in between, or sent with another button, is another submission.
func (s Site) once(c echo.Context, f fields, act submission.Action) (string, error) {
	if f.text(formIDField) == "" {
		return act(c.Request().Context())
	}
	return s.Submissions.Once(c.Request().Context(), fmt.Sprintf("%s %q", c.Request().URL.Path, f.texts()), act)
}
