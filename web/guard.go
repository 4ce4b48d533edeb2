package web

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/fault"
	"freshet/handlers"
)

var (
	errNoToken     = fault.New(fault.Unauthorized, "this needs the admin token; send it as Authorization: Bearer, or as the parameter apikey")
	errWrongToken  = fault.New(fault.Unauthorized, "that is not the admin token")
	errOtherOrigin = fault.New(fault.Forbidden, "requests from another site's pages are refused; open this address directly")
	errOtherHost   = fault.New(fault.Forbidden, "this server answers only as localhost; set public-url to reach it by another name")
	errProxied     = fault.New(fault.Forbidden,
		"this request came through a proxy or over HTTP/1.0, and the server has no token; set public-url to the address that users open, or set admin-token")
	errNoRule = fault.New(fault.Forbidden, "this route has no access rule, so nobody may call it")
)

// NeedsToken reports whether a server can be reached from other machines,
// directly or through a proxy, and so must not run without a token.
func NeedsToken(listening net.Addr, publicURL *url.URL) bool {
	return !isLoopback(listening.String()) || !isLoopback(publicURL.Host)
}

// isLoopback takes a host with or without a port. It looks up no name, since
// another site can point its own name at this machine.
func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(name, "."), "localhost")
}

// isProxied reports whether a request bears the marks of a proxy, and so may be from
// any machine. With a plain proxy_pass, nginx adds no header but speaks HTTP/1.0.
func isProxied(r *http.Request) bool {
	for name := range r.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return true
		}
	}
	return !r.ProtoAtLeast(1, 1)
}

// guard finds out who is calling, and enforces the access rules of routes.
type guard struct {
	publicURL   *url.URL
	open        bool // there is no token, so only this machine may call
	openTrigger bool
	tokens      *tokens
	sessions    *auth.Sessions
	largeBodies chan struct{} // a semaphore for guests
	uploads     chan struct{} // and one for the others
}

// enforce returns middleware that lets a request through only if the rule allows it.
func (g *guard) enforce(rule handlers.Access) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if err := g.check(c, rule); err != nil {
				return err
			}
			return next(c)
		}
	}
}

// check also sets the headers that go with the rule.
func (g *guard) check(c echo.Context, rule handlers.Access) error {
	header := c.Response().Header()
	switch {
	case rule == handlers.Public:
	case rule == handlers.AnyOrigin:
		allowAnyOrigin(header)
		if g.open {
			// An open server refuses other sites' pages, so no cache may answer them in its place.
			header.Set(echo.HeaderVary, echo.HeaderOrigin)
		}
	case rule == handlers.SameOrigin, rule == handlers.Trigger && g.openTrigger:
		if g.fromOtherOrigin(c.Request()) {
			return errOtherOrigin
		}
	case rule == handlers.Admin, rule == handlers.Trigger:
		header.Set(echo.HeaderCacheControl, "no-store")
		if c.Get(handlers.RoleKey) == handlers.RoleGuest {
			return g.refuseGuest(c)
		}
	default:
		return errNoRule
	}
	return nil
}

// requireLocal keeps the sites that the user visits away from an open server.
func (g *guard) requireLocal(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		switch otherHost := !isLoopback(r.Host); {
		case !otherHost && !g.fromOtherOrigin(r):
			return next(c)
		case isProxied(r): // to the server, the proxy's address is another site
			return errProxied
		case otherHost:
			return errOtherHost
		}
		return errOtherOrigin
	}
}

// fromOtherOrigin reports whether a browser sent r for a page that is not ours.
// It looks at both headers: over plain HTTP browsers send only Origin, and for
// a link or an image only Sec-Fetch-Site.
func (g *guard) fromOtherOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return true
	}
	origin := r.Header.Get(echo.HeaderOrigin)
	if origin == "" {
		return false
	}
	// A proxy may have replaced Host, or taken off TLS.
	ours := []string{g.publicURL.Scheme + "://" + g.publicURL.Host, "http://" + r.Host, "https://" + r.Host}
	return !slices.ContainsFunc(ours, func(our string) bool { return strings.EqualFold(origin, our) })
}

// identify returns middleware that records the caller's role. A request that the hub
// makes has the role of its sockets, and may only be for a live page.
func (g *guard) identify(livePage bool) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) (err error) {
			live := livePage && c.Request().Method == http.MethodGet
			c.Set(handlers.LiveKey, live)
			v, fromHub := c.Request().Context().Value(viewKey{}).(view)
			if c.Set(handlers.RefreshKey, fromHub); fromHub && !live {
				return errNotLive
			} else if !fromHub {
				g.shareWithTokenHolder(c)
				v.role, err = g.roleOf(c)
			}
			c.Set(handlers.RoleKey, v.role)
			if err != nil {
				return err
			}
			return next(c)
		}
	}
}

// shareWithTokenHolder lets another site's page that sends a token read the reply.
// Browsers do not apply the wildcard to a request that carried the cookie.
func (g *guard) shareWithTokenHolder(c echo.Context) {
	if !g.open && c.Request().Header.Get(echo.HeaderOrigin) != "" && len(sentTokens(c)) > 0 {
		allowAnyOrigin(c.Response().Header())
	}
}

func allowAnyOrigin(header http.Header) {
	header.Set(echo.HeaderAccessControlAllowOrigin, "*")
	header.Set(echo.HeaderAccessControlExposeHeaders, "*")
}

func (g *guard) roleOf(c echo.Context) (string, error) {
	r := c.Request()
	if g.open {
		if isProxied(r) {
			return handlers.RoleGuest, nil
		}
		return handlers.RoleLocal, nil
	}
	if g.mayUseSession(r) {
		if valid, err := g.hasSession(r); err != nil {
			return handlers.RoleGuest, err
		} else if valid {
			return handlers.RoleAdmin, nil
		}
	}
	token, err := g.tokens.check(c, sentTokens(c))
	if token != "" {
		return handlers.RoleAdmin, nil
	}
	return handlers.RoleGuest, err
}

// mayUseSession lets another site link to our pages, which it cannot read, and
// nothing more. A script's fetch or websocket names its Origin.
func (g *guard) mayUseSession(r *http.Request) bool {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	return reads && r.Header.Get(echo.HeaderOrigin) == "" || !g.fromOtherOrigin(r)
}

// hasSession reports whether a browser is signed in with a token that still works.
func (g *guard) hasSession(r *http.Request) (bool, error) {
	cookies := r.CookiesNamed(sessionCookie)
	if len(cookies) == 0 {
		return false, nil
	}
	return g.sessions.Valid(r.Context(), cookies[0].Value, *g.tokens.valid.Load())
}

// refuseGuest returns the refusal that tells a guest what to do.
func (g *guard) refuseGuest(c echo.Context) error {
	if g.open {
		return errProxied
	}
	switch signedIn, err := g.hasSession(c.Request()); {
	case err != nil:
		return err
	case signedIn:
		return errOtherOrigin
	case len(sentTokens(c)) > 0:
		return errWrongToken
	}
	return cmp.Or(handlers.CheckFieldCount(c), errNoToken) // the token may be among the fields that were not read
}
