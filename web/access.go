package web

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
	"freshet/handlers"
)

var (
	errNoToken     = fault.New(fault.Unauthorized, "this needs the admin token; send it as Authorization: Bearer, or as the parameter apikey")
	errWrongToken  = fault.New(fault.Unauthorized, "that is not the admin token")
	errOtherOrigin = fault.New(fault.Forbidden, "requests from another site's pages are refused; open this address directly")
	errOtherHost   = fault.New(fault.Forbidden, "this server answers only as localhost; set public-url to reach it by another name")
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

// requireLocal keeps the sites that the user visits away from an open server.
func (s *Server) requireLocal(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		switch otherHost := !isLoopback(r.Host); {
		case !otherHost && !s.fromOtherOrigin(r):
			return next(c)
		case isProxied(r): // to the server, the proxy's address is another site
			return errProxied
		case otherHost:
			return errOtherHost
		}
		return errOtherOrigin
	}
}

func (s *Server) requireOwnOrigin(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if s.fromOtherOrigin(c.Request()) {
			return errOtherOrigin
		}
		return next(c)
	}
}

// fromOtherOrigin reports whether a browser sent r for a page that is not ours.
// It looks at both headers: over plain HTTP browsers send only Origin, and for
// a link or an image only Sec-Fetch-Site.
func (s *Server) fromOtherOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return true
	}
	origin := r.Header.Get(echo.HeaderOrigin)
	if origin == "" {
		return false
	}
	// A proxy may have replaced Host, or taken off TLS.
	ours := []string{s.opts.PublicURL.Scheme + "://" + s.opts.PublicURL.Host, "http://" + r.Host, "https://" + r.Host}
	return !slices.ContainsFunc(ours, func(our string) bool { return strings.EqualFold(origin, our) })
}

func (s *Server) identify(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		v, forSocket := c.Request().Context().Value(viewKey{}).(view)
		live := s.livePaths[c.Path()] && c.Request().Method == http.MethodGet
		c.Set(handlers.LiveKey, live)
		if forSocket && !live {
			return errNotLive
		}
		var err error
		if !forSocket {
			s.shareWithTokenHolder(c)
			v.role, err = s.roleOf(c)
		}
		if c.Set(handlers.RoleKey, v.role); err != nil {
			return err
		}
		return next(c)
	}
}

// shareWithTokenHolder lets another site's page that sends a token read the reply.
// Browsers do not apply the wildcard to a request that carried the cookie.
func (s *Server) shareWithTokenHolder(c echo.Context) {
	if !s.isOpen() && c.Request().Header.Get(echo.HeaderOrigin) != "" && len(offeredTokens(c)) > 0 {
		allowAnyOrigin(c.Response().Header())
	}
}

func allowAnyOrigin(header http.Header) {
	header.Set(echo.HeaderAccessControlAllowOrigin, "*")
	header.Set(echo.HeaderAccessControlExposeHeaders, "*")
}

func (s *Server) roleOf(c echo.Context) (string, error) {
	r := c.Request()
	if s.isOpen() {
		if isProxied(r) {
			return handlers.RoleGuest, nil
		}
		return handlers.RoleLocal, nil
	}
	if s.mayUseSession(r) {
		if valid, err := s.hasSession(r); err != nil {
			return handlers.RoleGuest, err
		} else if valid {
			return handlers.RoleAdmin, nil
		}
	}
	token, err := s.checkTokens(c, offeredTokens(c)...)
	if token != "" {
		return handlers.RoleAdmin, nil
	}
	return handlers.RoleGuest, err
}

// mayUseSession lets another site link to our pages, which it cannot read, and
// nothing more. A script's fetch or websocket names its Origin.
func (s *Server) mayUseSession(r *http.Request) bool {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	return reads && r.Header.Get(echo.HeaderOrigin) == "" || !s.fromOtherOrigin(r)
}

func (s *Server) requireAdmin(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
		if c.Get(handlers.RoleKey) == handlers.RoleGuest {
			return s.whyGuest(c)
		}
		return next(c)
	}
}

// whyGuest returns the refusal that tells a guest what to do.
func (s *Server) whyGuest(c echo.Context) error {
	if s.isOpen() {
		return errProxied
	}
	switch signedIn, err := s.hasSession(c.Request()); {
	case err != nil:
		return err
	case signedIn:
		return errOtherOrigin
	case len(offeredTokens(c)) > 0:
		return errWrongToken
	}
	return errNoToken
}
