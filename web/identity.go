package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/handlers"
)

// These are keys of an echo.Context.
const (
	shareKey   = "share"   // the secret in the request's path
	refusalKey = "refusal" // why a key that was sent does not count
)

var errOnlyReads = fault.New(fault.Forbidden, "a share link only reads its task")

// cutSharePrefix takes a share link's secret off the path, so that the usual routes answer and no log has it.
func cutSharePrefix(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		u := c.Request().URL
		if rest, isShared := strings.CutPrefix(u.Path, auth.SharePath); isShared {
			secret, path, _ := strings.Cut(rest, "/")
			u.Path, u.RawPath = "/"+path, ""
			if c.Set(shareKey, secret); c.Request().Method != http.MethodGet && c.Request().Method != http.MethodHead {
				return errOnlyReads
			}
		}
		return next(c)
	}
}

// identify returns middleware that records the caller, and hides from the handler the tasks that they
// may not see. A request that the hub makes is for the caller of its sockets, and may only be for a live page.
func (g *guard) identify(route handlers.Route) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) (err error) {
			live := route.Reply.Live && c.Request().Method == http.MethodGet
			c.Set(handlers.LiveKey, live)
			v, fromHub := c.Request().Context().Value(viewKey{}).(view)
			if c.Set(handlers.RefreshKey, fromHub); fromHub && !live {
				return errNotLive
			} else if !fromHub {
				g.shareWithTokenHolder(c)
				if v.caller, err = g.callerOf(c); !route.Reply.Unlimited {
					err = cmp.Or(g.rates.take(c, v.caller), err)
				}
			}
			if setCaller(c, v.caller); err != nil {
				c.Set(handlers.LiveKey, false) // its socket would be a visitor's, and replace the reason
				return err
			}
			return next(c)
		}
	}
}

func setCaller(c echo.Context, caller auth.Caller) {
	c.Set(handlers.CallerKey, caller)
	if r := c.Request(); !caller.IsAdmin() {
		c.SetRequest(r.WithContext(extract.WithViewer(r.Context(), extract.Viewer{UserID: caller.UserID, Shared: caller.Share.TaskID, Prefix: caller.Share.Prefix()})))
	}
	// A reply that a visitor might not have got must stay out of shared caches, and out of the
	// browser's, from which another page could read it with no cookie.
	mayDiffer := caller != auth.Caller{} && caller.Via != auth.ViaLoopback
	c.Response().Before(func() {
		if same, known := c.Get(handlers.SameForAllKey).(bool); !same && (known || mayDiffer) {
			c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
		}
	})
}

// callerOf goes by a share link alone, or else by a token or key, or else by the session.
func (g *guard) callerOf(c echo.Context) (auth.Caller, error) {
	r := c.Request()
	if secret, isShared := c.Get(shareKey).(string); isShared {
		share, err := g.accounts.Shares.Find(r.Context(), secret)
		return auth.Caller{Share: share}, err
	}
	caller, _, err := g.tokens.check(c, sentTokens(c), g.accounts.Keys.Find)
	if fault.CodeOf(err) == fault.Unauthorized { // what is public can still be read
		c.Set(refusalKey, err)
		err = nil
	}
	if caller.IsGuest() && g.mayUseSession(r) {
		if signedIn, sessionErr := g.sessionOf(r); !signedIn.IsGuest() || sessionErr != nil {
			return signedIn, sessionErr
		}
	}
	switch {
	case !caller.IsGuest() || !g.open || isProxied(r) || c.Get(refusalKey) != nil:
		return caller, err
	case slices.ContainsFunc(sentTokens(c), auth.LooksLikeKey): // being revoked must not make it an admin's
		c.Set(refusalKey, errWrongToken)
		return caller, err
	}
	return auth.Caller{Role: auth.RoleAdmin, Via: auth.ViaLoopback}, nil
}

// mayUseSession lets another site link to our pages, which it cannot read, and
// nothing more. A script's fetch or websocket names its Origin.
func (g *guard) mayUseSession(r *http.Request) bool {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	return reads && r.Header.Get(echo.HeaderOrigin) == "" || !g.fromOtherOrigin(r)
}

// sessionOf returns a visitor unless the browser is signed in.
func (g *guard) sessionOf(r *http.Request) (auth.Caller, error) {
	cookies := r.CookiesNamed(sessionCookie)
	if len(cookies) == 0 {
		return auth.Caller{}, nil
	}
	return g.accounts.Sessions.Find(r.Context(), cookies[0].Value, *g.tokens.valid.Load())
}
