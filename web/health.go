package web

import (
	"context"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
)

// healthRoutes includes those of the replaced services, with their replies. Liveness
// checks nothing: a restart would not bring the database back.
func (s *Server) healthRoutes() {
	text := func(body string) echo.HandlerFunc {
		return func(c echo.Context) error { return c.String(http.StatusOK, body) }
	}
	s.public(http.MethodGet, "/ping", text("/ping"))
	s.public(http.MethodGet, "/health/live", text("alive"))
	s.public(http.MethodGet, "/liveness", func(c echo.Context) error { return c.JSON(http.StatusOK, reply{http.StatusOK, "alive"}) })

	s.public(http.MethodGet, "/healthz", s.ifReady(func(c echo.Context) error { return c.JSON(http.StatusOK, reply{http.StatusOK, "ready"}) }))
	for _, path := range []string{"/health/ready", "/health/startup"} {
		s.public(http.MethodGet, path, s.ifReady(func(c echo.Context) error {
			return c.Blob(http.StatusOK, "application/health+json", []byte(`{"details":{},"status":"pass"}`))
		}))
	}
}

func (s *Server) ifReady(answer echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx, cancel := context.WithTimeout(c.Request().Context(), 2*time.Second)
		defer cancel()
		if s.opts.Ready != nil && s.opts.Ready(ctx) != nil {
			return fault.New(fault.Unavailable, "not ready: the database does not answer, or this node has yet to join the others")
		}
		return answer(c)
	}
}
