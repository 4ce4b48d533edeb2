package web

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/handlers"
	"freshet/views"
)

const sessionCookie = "freshet_session"

// signIn exchanges the admin token for a session cookie.
type signIn struct {
	guard *guard
	pages *pages
	site  handlers.Site
}

func (s signIn) page(c echo.Context) error {
	if c.Get(handlers.RoleKey) != handlers.RoleGuest {
		return s.redirect(c, c.QueryParam("next"))
	}
	if s.guard.open {
		return errProxied
	}
	return s.pages.SignIn(c, http.StatusOK, localPage(c.QueryParam("next")), "", "")
}

func (s signIn) submit(c echo.Context) error {
	next := handlers.BodyText(c, "next")
	if s.guard.open {
		if err := s.guard.check(c, handlers.Admin); err != nil {
			return err
		}
		return s.redirect(c, next)
	}
	token, err := s.guard.tokens.check(c, append(sentTokens(c), handlers.BodyText(c, "token")))
	if token == "" {
		return cmp.Or(err, errWrongToken)
	}
	if err := s.endSession(c.Request()); err != nil {
		return err
	}
	secret, err := s.guard.sessions.Start(c.Request().Context(), token)
	if err != nil {
		return err
	}
	s.setCookie(c, secret, auth.SessionLife)
	if draft := handlers.BodyText(c, views.DraftField); draft != "" {
		if next, err = s.site.KeepDraft(c, next, draft); err != nil {
			return err
		}
	}
	return s.redirect(c, next)
}

func (s signIn) signOut(c echo.Context) error {
	if err := s.endSession(c.Request()); err != nil {
		return err
	}
	s.setCookie(c, "", -time.Second)
	return s.redirect(c, "/")
}

// endSession makes the browser's cookie worthless, and so any copy of it.
func (s signIn) endSession(r *http.Request) error {
	cookies := r.CookiesNamed(sessionCookie)
	if len(cookies) == 0 {
		return nil
	}
	return s.guard.sessions.End(r.Context(), cookies[0].Value)
}

func (s signIn) setCookie(c echo.Context, value string, life time.Duration) {
	c.SetCookie(&http.Cookie{
		Name:     sessionCookie,
		Value:    value,
		Path:     "/",
		MaxAge:   int(life.Seconds()),
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
		Secure:   s.guard.publicURL.Scheme == "https",
	})
}

// afterSignIn returns the page to go to once a refused browser has signed in, and the
// draft of the form that it sent. The refused request itself is never repeated.
func (g *guard) afterSignIn(c echo.Context) (page, draft string) {
	r := c.Request()
	switch {
	case r.Method == http.MethodGet:
		return localPage(r.URL.RequestURI()), ""
	case g.fromOtherOrigin(r): // another site must not fill in our forms
		return "/", ""
	case c.Path() == "/signin":
		return localPage(handlers.BodyText(c, "next")), handlers.BodyText(c, views.DraftField)
	}
	if page, draft = handlers.DraftOf(c); page != "" {
		return localPage(page), draft
	}
	from, err := url.Parse(r.Referer())
	if err != nil {
		return "/", ""
	}
	return localPage(strings.TrimPrefix(from.RequestURI(), g.publicURL.EscapedPath())), ""
}

func (s signIn) redirect(c echo.Context, page string) error {
	return c.Redirect(http.StatusSeeOther, s.guard.publicURL.EscapedPath()+localPage(page))
}

// localPage reduces an address to a path and query on this server, with no
// token in it.
func localPage(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host != "" {
		return "/"
	}
	query := u.Query()
	query.Del(handlers.TokenField)
	return (&url.URL{Path: path.Clean("/" + u.Path), RawQuery: query.Encode()}).String()
}
