package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
	"freshet/handlers"
)

// describe returns what the caller may know of err.
func describe(r *http.Request, err error) (status int, message string) {
	if known, ok := errors.AsType[*fault.Error](err); ok && handlers.Statuses[known.Code] != 0 {
		return handlers.Statuses[known.Code], known.Error()
	}
	switch refusal, ok := errors.AsType[*echo.HTTPError](err); {
	case errors.Is(err, echo.ErrNotFound):
		return http.StatusNotFound, "there is nothing at " + r.URL.Path
	case errors.Is(err, echo.ErrMethodNotAllowed):
		return http.StatusMethodNotAllowed, r.URL.Path + " does not take " + r.Method
	case ok && refusal.Code < http.StatusInternalServerError:
		return refusal.Code, fmt.Sprint(refusal.Message)
	}
	return http.StatusInternalServerError, "something went wrong; the server's log has the cause"
}

func (s *Server) reportError(err error, c echo.Context) {
	r := c.Request()
	status, message := describe(r, err)
	callerLeft := r.Context().Err() != nil && (c.Response().Committed || errors.Is(err, context.Canceled))
	if !callerLeft && (status == http.StatusInternalServerError || c.Response().Committed) {
		s.log.Error("request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	if c.Response().Committed {
		// Breaking the connection is the only way left to say that the reply is not whole.
		panic(http.ErrAbortHandler)
	}

	resetHeaders(c.Response().Header(), status)
	if wantsHTML(r) {
		if err := s.renderError(c, status, message, !errors.Is(err, errNoToken) && !errors.Is(err, errGuestUpload)); err != nil && r.Context().Err() == nil {
			s.log.Error("rendering the error page failed", "path", r.URL.Path, "error", err)
		}
	}
	if !c.Response().Committed {
		resetHeaders(c.Response().Header(), status)
		_ = handlers.SendOutcome(c, status, message) // fails only if the caller has left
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
	} else if status == http.StatusTooManyRequests && header.Get(echo.HeaderRetryAfter) == "" {
		header.Set(echo.HeaderRetryAfter, "10")
	}
}

// renderError sends an error page, or the sign-in form to a browser that lacks the token.
func (s *Server) renderError(c echo.Context, status int, message string, refused bool) error {
	if status != http.StatusUnauthorized {
		return s.pages.Error(c, status, message)
	}
	if !refused {
		message = ""
	}
	next, draft := s.guard.afterSignIn(c)
	return s.pages.SignIn(c, status, next, draft, message)
}

func wantsHTML(r *http.Request) bool {
	return !strings.HasPrefix(r.URL.Path+"/", "/api/") && strings.Contains(r.Header.Get(echo.HeaderAccept), echo.MIMETextHTML)
}
