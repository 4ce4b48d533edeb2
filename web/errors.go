package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
)

var statuses = map[fault.Code]int{
	fault.Invalid:      http.StatusBadRequest,
	fault.Unauthorized: http.StatusUnauthorized,
	fault.Forbidden:    http.StatusForbidden,
	fault.NotFound:     http.StatusNotFound,
	fault.Conflict:     http.StatusConflict,
	fault.TooLarge:     http.StatusRequestEntityTooLarge,
	fault.NoSpace:      http.StatusInsufficientStorage,
	fault.TooMany:      http.StatusTooManyRequests,
	fault.Unavailable:  http.StatusServiceUnavailable,
}

// reply is the JSON form of an outcome.
type reply struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

// describe returns what the caller may know of err.
func describe(r *http.Request, err error) reply {
	if known, ok := errors.AsType[*fault.Error](err); ok && statuses[known.Code] != 0 {
		return reply{statuses[known.Code], known.Error()}
	}
	switch refusal, ok := errors.AsType[*echo.HTTPError](err); {
	case errors.Is(err, echo.ErrNotFound):
		return reply{http.StatusNotFound, "there is nothing at " + r.URL.Path}
	case errors.Is(err, echo.ErrMethodNotAllowed):
		return reply{http.StatusMethodNotAllowed, r.URL.Path + " does not take " + r.Method}
	case ok && refusal.Code < http.StatusInternalServerError:
		return reply{refusal.Code, fmt.Sprint(refusal.Message)}
	}
	return reply{http.StatusInternalServerError, "something went wrong; the server's log has the cause"}
}

func (s *Server) reportError(err error, c echo.Context) {
	r := c.Request()
	outcome := describe(r, err)
	callerLeft := r.Context().Err() != nil && (c.Response().Committed || errors.Is(err, context.Canceled))
	if !callerLeft && (outcome.Status == http.StatusInternalServerError || c.Response().Committed) {
		s.opts.Log.Error("request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	if c.Response().Committed {
		// Breaking the connection is the only way left to say that the reply is not whole.
		panic(http.ErrAbortHandler)
	}

	resetHeaders(c.Response().Header(), outcome.Status)
	if err := s.drawError(c, outcome, errors.Is(err, errWrongToken)); err != nil && r.Context().Err() == nil {
		s.opts.Log.Error("drawing the error page failed", "path", r.URL.Path, "error", err)
	}
	if !c.Response().Committed {
		resetHeaders(c.Response().Header(), outcome.Status)
		_ = c.JSON(outcome.Status, outcome) // fails only if the caller has left
	}
}

// resetHeaders takes back what a handler said about the reply it meant to send.
func resetHeaders(header http.Header, status int) {
	for _, name := range []string{"Content-Type", "Content-Length", "Content-Encoding", "Content-Disposition", "ETag", "Last-Modified"} {
		header.Del(name)
	}
	header.Set(echo.HeaderCacheControl, "no-store")
	if status == http.StatusUnauthorized {
		header.Set(echo.HeaderWWWAuthenticate, "Bearer")
	}
}

// drawError sends a page, if the caller wants one and there is one.
func (s *Server) drawError(c echo.Context, outcome reply, wrongToken bool) error {
	switch pages := s.opts.Pages; {
	case !wantsHTML(c.Request()):
		return nil
	case outcome.Status == http.StatusUnauthorized && pages.SignIn != nil:
		problem := ""
		if wrongToken {
			problem = outcome.Message
		}
		return pages.SignIn(c, outcome.Status, afterSignIn(c), problem)
	case pages.Error != nil:
		return pages.Error(c, outcome.Status, outcome.Message)
	}
	return nil
}

func wantsHTML(r *http.Request) bool {
	return !strings.HasPrefix(r.URL.Path+"/", "/api/") && strings.Contains(r.Header.Get(echo.HeaderAccept), echo.MIMETextHTML)
}
