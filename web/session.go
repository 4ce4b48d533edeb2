package web

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/handlers"
)

const (
	sessionCookie = "freshet_session"
	sessionLife   = 30 * 24 * time.Hour
	sessionPrefix = "v1.%d." // the format's version and the expiry
)

// session returns a cookie value: its expiry, signed with the token. So the
// browser never holds the token, and a new token ends every session.
func (s *Server) session(expires time.Time) string {
	prefix := fmt.Sprintf(sessionPrefix, expires.Unix())
	mac := hmac.New(sha256.New, []byte((*s.tokens.Load())[0]))
	mac.Write([]byte(prefix))
	return fmt.Sprintf("%s%x", prefix, mac.Sum(nil))
}

func (s *Server) hasSession(r *http.Request) bool {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil || s.isOpen() {
		return false
	}
	var seconds int64
	if _, err := fmt.Sscanf(cookie.Value, sessionPrefix, &seconds); err != nil {
		return false
	}
	expires := time.Unix(seconds, 0)
	return sameSecret(cookie.Value, s.session(expires)) && time.Now().Before(expires)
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
	if s.opts.Pages.SignIn == nil {
		return errNoToken
	}
	return s.opts.Pages.SignIn(c, http.StatusOK, localPage(c.QueryParam("next")), "")
}

func (s *Server) signIn(c echo.Context) error {
	if s.fromOtherOrigin(c.Request()) {
		return errOtherOrigin
	}
	if !s.isOpen() {
		if right, err := s.checkTokens(c, append(offeredTokens(c), bodyField(c, "token"))...); !right {
			return cmp.Or(err, errWrongToken)
		}
		s.setSession(c, s.session(time.Now().Add(sessionLife)), sessionLife)
	}
	return s.redirect(c, bodyField(c, "next"))
}

func (s *Server) signOut(c echo.Context) error {
	if s.fromOtherOrigin(c.Request()) {
		return errOtherOrigin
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
