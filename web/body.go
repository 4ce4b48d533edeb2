package web

import (
	"errors"
	"io"
	"net/http"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
	"freshet/handlers"
)

const (
	maxBody = 8 << 20

	// So that guests cannot fill the memory, only so many of their larger bodies are held at once.
	smallBody, maxLargeBodies = 64 << 10, 16
)

var (
	errBodyTooLarge  = fault.New(fault.TooLarge, "the request body is over the limit of %d MB", maxBody>>20)
	errTooManyBodies = fault.New(fault.TooMany, "too many large requests are under way; send the token in the header, or try again")
)

// readBody reads and parses the whole body first, because the token may be anywhere in it.
func (g *guard) readBody(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if r.ContentLength > maxBody {
			return errBodyTooLarge
		}
		if r.ContentLength < 0 || r.ContentLength > smallBody {
			if role, _ := g.roleOf(c); role == handlers.RoleGuest { // as far as the headers tell
				select {
				case g.largeBodies <- struct{}{}:
					defer func() { <-g.largeBodies }()
				default:
					return errTooManyBodies
				}
			}
		}
		body, err := io.ReadAll(http.MaxBytesReader(c.Response().Writer, r.Body, maxBody))
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return errBodyTooLarge
		} else if err != nil {
			return fault.New(fault.Invalid, "the request body did not arrive whole")
		}
		handlers.ParseBody(c, body)
		return next(c)
	}
}
