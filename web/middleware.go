package web

import (
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
)

// contentPolicy lets a page load nothing from elsewhere but the map's tiles.
func contentPolicy(tiles string) string {
	images := "'self' data:"
	if scheme, rest, found := strings.Cut(tiles, "://"); found {
		host, _, _ := strings.Cut(rest, "/")
		images += " " + scheme + "://" + strings.Replace(host, "{s}", "*", 1)
	}
	return "default-src 'none'; script-src 'self'; style-src 'self'; img-src " + images +
		"; font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
}

func secureHeaders(tiles string) echo.MiddlewareFunc {
	policy := contentPolicy(tiles)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			header := c.Response().Header()
			header.Set(echo.HeaderContentSecurityPolicy, policy)
			header.Set(echo.HeaderXContentTypeOptions, "nosniff")
			header.Set(echo.HeaderXFrameOptions, "DENY")
			// Under no-referrer, our own forms would be posted with "Origin: null".
			header.Set(echo.HeaderReferrerPolicy, "strict-origin-when-cross-origin")
			return next(c)
		}
	}
}

// logRequest leaves out the query, which may hold a secret.
func (s *Server) logRequest(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		start := time.Now()
		defer func() {
			r, w := c.Request(), c.Response()
			s.log.Debug("request", "method", r.Method, "path", r.URL.Path, "status", w.Status,
				"bytes", w.Size, "took", time.Since(start), "from", r.RemoteAddr)
		}()
		if err := next(c); err != nil {
			c.Error(err)
		}
		return nil
	}
}

func recoverPanic(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) (err error) {
		defer func() {
			switch cause := recover(); cause {
			case nil:
			case http.ErrAbortHandler:
				panic(cause)
			default:
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		return next(c)
	}
}

// trimTrailingSlash differs from Echo's in that it mends the escaped path too,
// which the router prefers.
func trimTrailingSlash(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if u := c.Request().URL; u.Path != "/" && strings.HasSuffix(u.EscapedPath(), "/") {
			u.Path, u.RawPath = strings.TrimSuffix(u.Path, "/"), strings.TrimSuffix(u.RawPath, "/")
		}
		return next(c)
	}
}
