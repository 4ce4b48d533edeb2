package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"freshet/core/deadline"
	"freshet/core/fault"
)

// ErrNotFound matches the error for a 404 or 410 reply.
var ErrNotFound = errors.New("not found")

var (
	errRedirectLoop = errors.New("the server redirects in a loop")
	errBrokenOff    = errors.New("the transfer broke off")
)

// forbiddenWait is long because a 403 is how servers ban an address.
const forbiddenWait = time.Hour

// refusal is a reply with a status other than success, or the memory of one.
type refusal struct {
	status int
	wait   time.Duration
}

func refusalOf(response *http.Response) *refusal {
	return &refusal{status: response.StatusCode, wait: askedWait(response)}
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("the server answered %d %s", r.status, http.StatusText(r.status))
	if r.wait > 0 {
		text += fmt.Sprintf("; leaving it alone for %s", max(r.wait.Round(time.Second), time.Second))
	}
	return text
}

func (r *refusal) Is(target error) bool { return target == ErrNotFound && missing(r.status) }

func missing(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }

// RetryAfter returns how long to stay away from the server that caused err: as
// long as it asked, an hour after a 403, and otherwise 0.
func RetryAfter(err error) time.Duration {
	r, ok := errors.AsType[*refusal](err)
	switch {
	case !ok:
		return 0
	case r.wait == 0 && r.status == http.StatusForbidden:
		return forbiddenWait
	}
	return r.wait
}

// TurnedAway reports whether err is a server's way of asking for fewer requests.
func TurnedAway(err error) bool {
	return statusOf(err) == http.StatusForbidden || statusOf(err) == http.StatusTooManyRequests
}

// Moved reports whether err is one of the ways in which an old address fails.
func Moved(err error) bool { return errors.Is(err, ErrNotFound) || errors.Is(err, errRedirectLoop) }

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

// transient reports whether a request that failed may well succeed at once.
func transient(err error) bool {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.wait == 0 && r.status >= http.StatusInternalServerError && r.status != http.StatusNotImplemented
	}
	return !errors.Is(err, errRedirectLoop) && !errors.Is(err, deadline.ErrStalled)
}

// Explain words the error of a request. It is no fault if the caller gave up.
func Explain(ctx context.Context, address string, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("fetch %s: %w", Redact(address), context.Cause(ctx))
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the wrapper shows the user name and the query
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errBrokenOff // which no reader can take for the end of its input
	}
	return fault.New(fault.Unavailable, "fetch %s: %w", Redact(address), err)
}

// Redact returns a URL without the parts that may be secret: user, password
// and query.
func Redact(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return "a malformed address"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}
