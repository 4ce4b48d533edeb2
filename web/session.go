package web

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/handlers"
)

const sessionCookie = "freshet_session"

// hasSession reports whether a browser is signed in with a token that still works.
func (s *Server) hasSession(r *http.Request) (bool, error) {
	cookies := r.CookiesNamed(sessionCookie)
	if len(cookies) == 0 {
		return false, nil
	}
	return s.opts.Sessions.Valid(r.Context(), cookies[0].Value, *s.tokens.Load())
}

// endSession makes the browser's cookie worthless, and so any copy of it.
func (s *Server) endSession(r *http.Request) error {
	cookies := r.CookiesNamed(sessionCookie)
	if len(cookies) == 0 {
		return nil
	}
	return s.opts.Sessions.End(r.Context(), cookies[0].Value)
}

func (s *Server) setSession(c echo.Context, value string, life time.Duration) {
	c.SetCookie(&http.Cookie{
		Name:     sessionCookie,
		Value:    value,
		Path:     "/",
		MaxAge:   int(life.Seconds()),
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
		Secure:   s.opts.PublicURL.Scheme == "https",
	})
}

func (s *Server) showSignIn(c echo.Context) error {
	if c.Get(handlers.RoleKey) != handlers.RoleGuest {
		return s.redirect(c, c.QueryParam("next"))
	}
	if s.isOpen() || s.opts.Pages.SignIn == nil {
		return s.whyGuest(c)
	}
	return s.opts.Pages.SignIn(c, http.StatusOK, localPage(c.QueryParam("next")), "")
}

func (s *Server) signIn(c echo.Context) error {
	if s.fromOtherOrigin(c.Request()) {
		return errOtherOrigin
	}
	if s.isOpen() {
		return s.requireAdmin(s.goToNext)(c)
	}
	token, err := s.checkTokens(c, append(offeredTokens(c), bodyField(c, "token"))...)
	if token == "" {
		return cmp.Or(err, errWrongToken)
	}
	if err := s.endSession(c.Request()); err != nil {
		return err
	}
	secret, err := s.opts.Sessions.Start(c.Request().Context(), token)
	if err != nil {
		return err
	}
	s.setSession(c, secret, auth.SessionLife)
	return s.goToNext(c)
}

func (s *Server) goToNext(c echo.Context) error { return s.redirect(c, bodyField(c, "next")) }

func (s *Server) signOut(c echo.Context) error {
	if s.fromOtherOrigin(c.Request()) {
		return errOtherOrigin
	}
	if err := s.endSession(c.Request()); err != nil {
		return err
	}
	s.setSession(c, "", -time.Second)
	return s.redirect(c, "/")
}

// afterSignIn returns the page to go to once a refused browser has signed in.
func afterSignIn(c echo.Context) string {
	if c.Request().Method == http.MethodGet {
		return localPage(c.Request().URL.RequestURI())
	}
	return localPage(bodyField(c, "next"))
}

func (s *Server) redirect(c echo.Context, page string) error {
	return c.Redirect(http.StatusSeeOther, s.opts.PublicURL.EscapedPath()+localPage(page))
}

// localPage reduces an address to a path and query on this server, with no
// token in it.
func localPage(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host != "" {
		return "/"
	}
	query := u.Query()
	query.Del(tokenParameter)
	return (&url.URL{Path: path.Clean("/" + u.Path), RawQuery: query.Encode()}).String()
}
