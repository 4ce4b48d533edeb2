package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
)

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

// shareWithTokenHolder lets another site's page that sends a token or a key read the reply.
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

// answerPreflight lets another site's page send a key in a header. It allows no cookie, so
// the request itself has only the rights of what the page puts in it.
func answerPreflight(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if r := c.Request(); r.Method != http.MethodOptions || r.Header.Get(echo.HeaderAccessControlRequestMethod) == "" {
			return next(c)
		}
		header := c.Response().Header()
		allowAnyOrigin(header)
		header.Set(echo.HeaderAccessControlAllowMethods, "GET, HEAD, POST, PATCH, DELETE")
		header.Set(echo.HeaderAccessControlAllowHeaders, "Authorization, *") // the wildcard leaves that one out
		header.Set(echo.HeaderAccessControlMaxAge, "7200")
		return c.NoContent(http.StatusNoContent)
	}
}
