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
	"freshet/core/fault"
	"freshet/handlers"
	"freshet/views"
)

const sessionCookie = "freshet_session"

var errNotTheToken = fault.New(fault.Unauthorized, "that is not the admin token")

// signIn exchanges a password, an invitation or the admin token for a session cookie.
type signIn struct {
	guard    *guard
	pages    *pages
	site     handlers.Site
	users    handlers.Users
	attempts attempts
}

func (s signIn) page(c echo.Context) error {
	if !handlers.CallerOf(c).IsGuest() {
		return s.redirect(c, c.QueryParam("next"))
	}
	if s.guard.open {
		return errProxied
	}
	return s.pages.SignIn(c, http.StatusOK, localPage(c.QueryParam("next")), "", "")
}

func (s signIn) submit(c echo.Context) (err error) {
	next := handlers.BodyText(c, "next")
	switch name := handlers.BodyText(c, "name"); {
	case strings.TrimSpace(name) != "" && handlers.BodyText(c, "token") == "":
		err = s.withPassword(c, name)
	case !s.guard.open:
		err = s.withToken(c)
	case handlers.CallerOf(c).IsGuest():
		err = errProxied
	}
	if draft := handlers.BodyText(c, views.DraftField); draft != "" && err == nil {
		next, err = s.site.KeepDraft(c, next, draft)
	}
	if err != nil {
		return err
	}
	return s.redirect(c, next)
}

func (s signIn) withToken(c echo.Context) error {
	_, token, err := s.guard.tokens.check(c, append(sentTokens(c), handlers.BodyText(c, "token")), noKeys)
	if token != "" {
		return s.start(c, auth.TokenCredential(token))
	}
	if err == nil && s.attempts.byAddress.take(addressOf(c).String()) == 0 { // or a stranger could fill the log
		err = s.record(c, auth.Caller{Via: auth.ViaToken}, "sign in", auth.Refused)
	}
	return cmp.Or(err, errNotTheToken)
}

func (s signIn) withPassword(c echo.Context, name string) error {
	if err := s.attempts.take(c, name); err != nil {
		return err
	}
	ctx := c.Request().Context()
	credential, err := s.guard.accounts.Passwords.Check(ctx, name, handlers.BodyText(c, "password"))
	if err == nil {
		return s.start(c, credential)
	} else if fault.CodeOf(err) != fault.Unauthorized {
		return err
	}
	user, _ := s.guard.accounts.Users.Get(ctx, name) // a name that nobody has may be a password in the wrong field
	return cmp.Or(s.record(c, auth.Caller{Name: user.Name, Via: auth.ViaPassword}, "sign in", auth.Refused), err)
}

// accept sets the password of someone who is invited.
func (s signIn) accept(c echo.Context) error {
	code, password := strings.TrimSpace(handlers.BodyText(c, "code")), handlers.BodyText(c, "password")
	user, err := s.guard.accounts.Passwords.Invited(c.Request().Context(), code)
	if err != nil {
		return err
	}
	entry := entryOf(c, auth.Caller{Name: user.Name, Via: auth.ViaInvitation}, "set a password", auth.Done)
	credential, err := s.guard.accounts.Passwords.Accept(c.Request().Context(), code, password, entry)
	if fault.CodeOf(err) == fault.Invalid {
		return s.site.InvitationForm(c, user, code, err)
	} else if err == nil {
		err = s.start(c, credential)
	}
	if err != nil {
		return err
	}
	return s.redirect(c, "/users/"+url.PathEscape(user.Name))
}

// changePassword ends the user's sessions, and starts a new one for this browser.
func (s signIn) changePassword(c echo.Context) error {
	name := handlers.CallerOf(c).Name
	if !handlers.CallerOf(c).IsNamed(handlers.UserInPath(c)) {
		return fault.New(fault.Forbidden, "only its user can change a password; an admin can reset it")
	} else if err := s.attempts.take(c, name); err != nil {
		return err
	}
	entry := entryOf(c, handlers.CallerOf(c), "change the password", auth.Done)
	credential, err := s.guard.accounts.Passwords.Change(c.Request().Context(), handlers.BodyText(c, "current"), handlers.BodyText(c, "password"), entry)
	if err == nil {
		err = s.start(c, credential)
	}
	return s.users.AfterPassword(c, err)
}

// start gives the browser a new session in place of any that it has.
func (s signIn) start(c echo.Context, credential auth.Credential) error {
	if err := s.endSession(c.Request()); err != nil {
		return err
	}
	ctx, sessions := c.Request().Context(), s.guard.accounts.Sessions
	secret, err := sessions.Start(ctx, credential)
	if err != nil {
		return err
	}
	caller, err := sessions.Find(ctx, secret, *s.guard.tokens.valid.Load())
	if err == nil {
		err = s.record(c, caller, "sign in", auth.Done)
	}
	if err == nil {
		s.setCookie(c, secret, auth.SessionLife)
	}
	return err
}

func (s signIn) record(c echo.Context, caller auth.Caller, action string, outcome auth.Outcome) error {
	_, err := s.guard.accounts.Audit.Add(c.Request().Context(), entryOf(c, caller, action, outcome))
	return err
}

func (s signIn) signOut(c echo.Context) error {
	err := s.endSession(c.Request())
	if caller := handlers.CallerOf(c); caller.SignedIn && err == nil {
		err = s.record(c, caller, "sign out", auth.Done)
	}
	if err != nil {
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
	return s.guard.accounts.Sessions.End(r.Context(), cookies[0].Value)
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
