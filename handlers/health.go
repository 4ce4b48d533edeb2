package handlers

import (
	"context"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
)

// ifReady is for readiness only. Liveness checks nothing, since a restart would not
// bring the database back.
func (h Overview) ifReady(answer echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx, cancel := context.WithTimeout(c.Request().Context(), 2*time.Second)
		defer cancel()
		if h.Ready(ctx) != nil {
			return fault.New(fault.Unavailable, "not ready: the database does not answer, or this node has yet to join the others")
		}
		return answer(c)
	}
}

func alwaysOK(message string) echo.HandlerFunc {
	return func(c echo.Context) error { return SendOutcome(c, http.StatusOK, message) }
}

func alwaysText(body string) echo.HandlerFunc {
	return func(c echo.Context) error { return c.String(http.StatusOK, body) }
}

func healthPasses(c echo.Context) error {
	return c.Blob(http.StatusOK, "application/health+json", []byte(`{"details":{},"status":"pass"}`))
}
