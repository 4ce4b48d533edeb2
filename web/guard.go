package web

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/handlers"
)

var (
	errNoToken     = fault.New(fault.Unauthorized, "this needs the admin token or a key; send it as Authorization: Bearer, or as the parameter apikey")
	errWrongToken  = fault.New(fault.Unauthorized, "that is not the admin token, nor a key that works")
	errOtherOrigin = fault.New(fault.Forbidden, "requests from another site's pages are refused; open this address directly")
	errOtherHost   = fault.New(fault.Forbidden, "this server answers only as localhost; set public-url to reach it by another name")
	errProxied     = fault.New(fault.Forbidden,
		"this request came through a proxy or over HTTP/1.0, and the server has no token; set public-url to the address that users open, or set admin-token")
	errNotAdmin = fault.New(fault.Forbidden, "this is for admins")
	errNotSelf  = fault.New(fault.Forbidden, "this is for that user, and for admins")
	errNotOwner = fault.New(fault.Forbidden, "only the task's owner and admins may do this")
	errReadOnly = fault.New(fault.Forbidden, "this key is read-only")
	errNoRule   = fault.New(fault.Forbidden, "this route has no access rule, so nobody may call it")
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

	tokens   *tokens
	accounts auth.Accounts
	extracts *extract.Service
	rates    rates

	largeBodies chan struct{} // a semaphore for guests
	uploads     chan struct{} // and one for the others
	uploaders   sync.Map      // the ids of the users who have a place there, or wait for one
}

// enforce returns middleware that lets a request through only if its route's rule allows it.
func (g *guard) enforce(route handlers.Route) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if err := g.check(c, route); err != nil {
				return err
			}
			return next(c)
		}
	}
}

// check also sets the headers that go with the rule.
func (g *guard) check(c echo.Context, route handlers.Route) error {
	switch rule := route.Access; {
	case rule == handlers.Public:
		return nil
	case rule == handlers.AnyOrigin:
		if allowAnyOrigin(c.Response().Header()); g.open {
			// An open server refuses other sites' pages, so no cache may answer them in its place.
			c.Response().Header().Set(echo.HeaderVary, echo.HeaderOrigin)
		}
		return nil
	case rule == handlers.SameOrigin, rule == handlers.Trigger && g.openTrigger:
		if g.fromOtherOrigin(c.Request()) {
			return errOtherOrigin
		}
		return nil
	case rule.NeedsCaller():
		c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
		return g.checkCaller(c, route)
	}
	return errNoRule
}

func (g *guard) checkCaller(c echo.Context, route handlers.Route) error {
	caller := handlers.CallerOf(c)
	var refusal error
	switch rule := route.Access; {
	case caller.IsGuest():
		return g.refuseGuest(c)
	case caller.IsAdmin(), rule == handlers.Member:
	case rule == handlers.Self && caller.IsNamed(handlers.UserInPath(c)):
	case rule == handlers.Self:
		refusal = errNotSelf
	case rule == handlers.Owner:
		refusal = g.checkOwner(c, caller)
	default:
		refusal = errNotAdmin
	}
	// What an owner may read, such as a share link, would outlast the key.
	if refusal == nil && caller.ReadOnly && (route.Changes() || route.Access == handlers.Owner) {
		return errReadOnly
	}
	return refusal
}

// checkOwner answers for a task that the caller may not see as for one that does not exist.
func (g *guard) checkOwner(c echo.Context, caller auth.Caller) error {
	id, err := handlers.TaskID(c)
	if err != nil {
		return err
	}
	e, err := g.extracts.Get(c.Request().Context(), id)
	if err == nil && e.OwnerID != caller.UserID {
		return errNotOwner
	}
	return err
}

// refuseGuest returns the refusal that tells a guest what to do.
func (g *guard) refuseGuest(c echo.Context) error {
	if refusal, found := c.Get(refusalKey).(error); found {
		return refusal
	} else if g.open {
		return errProxied
	}
	switch signedIn, err := g.sessionOf(c.Request()); {
	case err != nil:
		return err
	case handlers.CallerOf(c).Share.TaskID != 0:
		return errOnlyReads
	case !signedIn.IsGuest():
		return errOtherOrigin
	case len(sentTokens(c)) > 0:
		return errWrongToken
	}
	return cmp.Or(handlers.CheckFieldCount(c), errNoToken) // the token may be among the fields that were not read
}
