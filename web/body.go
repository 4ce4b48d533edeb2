package web

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
	"freshet/handlers"
)

const (
	maxBody = 8 << 20
	// So that guests cannot fill the memory, only so many of their larger bodies are held at once.
	smallBody, maxLargeBodies = 64 << 10, 16

	// An upload is a body past maxBody, which only some routes take, and never from a guest.
	maxUploads                    = 2
	uploadPatience, uploadTimeout = time.Minute, 15 * time.Minute
)

var (
	errTooManyBodies  = fault.New(fault.TooMany, "too many large requests are under way; send the token in the header, or try again")
	errTooManyUploads = fault.New(fault.TooMany, "too many large uploads are under way; try again")
	errGuestUpload    = fault.New(fault.Unauthorized, "a body over %d MB needs the admin token or a key ahead of it: as Authorization: Bearer, or as apikey in the query", maxBody>>20)
)

func errBodyTooLarge(limit int64) error {
	return fault.New(fault.TooLarge, "the request body is over the limit of %d MB", limit>>20)
}

// readBody returns middleware that reads and parses the whole body first, because the token
// may be anywhere in it. A route's limit is 0 unless it takes uploads.
func (g *guard) readBody(routeLimit int64) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			b := &bodyReader{guard: g, c: c, limit: cmp.Or(routeLimit, maxBody)}
			defer b.release()
			if err := b.read(); err != nil {
				return err
			}
			handlers.ParseBody(c, b.body.Bytes())
			b.body = bytes.Buffer{}
			err := next(c)
			if err != nil && b.held == g.largeBodies {
				// The sign-in page holds the body again, so the place is kept until that is sent.
				c.Error(err)
				return nil
			}
			return err
		}
	}
}

// bodyReader reads the body of one request.
type bodyReader struct {
	guard *guard
	c     echo.Context
	limit int64
	body  bytes.Buffer
	held  chan struct{} // the semaphore in which it has a place, if any

	user      int64 // who sends it, unless that is an admin
	uploading bool  // the user is among the uploaders
}

func (b *bodyReader) release() {
	if b.uploading {
		b.guard.uploaders.Delete(b.user)
	}
	if b.held != nil {
		<-b.held
	}
}

func (b *bodyReader) read() error {
	length := b.c.Request().ContentLength
	if length > b.limit {
		return errBodyTooLarge(b.limit)
	}
	if length < 0 || length > smallBody {
		if caller, err := b.guard.callerOf(b.c); caller.IsGuest() { // as far as the headers tell
			return b.readFromGuest(err)
		} else if caller.ReadOnly {
			b.limit = maxBody
		} else if !caller.IsAdmin() {
			b.user = caller.UserID
		}
	}
	if length <= maxBody || b.limit == maxBody {
		// A body of unknown length becomes an upload only once it has passed the usual limit.
		if err := b.readUpTo(maxBody); fault.CodeOf(err) != fault.TooLarge || b.limit == maxBody {
			return err
		}
	}
	return b.readUpload()
}

func (b *bodyReader) readFromGuest(tokenErr error) (err error) {
	if b.c.Request().ContentLength <= maxBody {
		select {
		case b.guard.largeBodies <- struct{}{}:
			b.held = b.guard.largeBodies
		default:
			return errTooManyBodies
		}
		if err = b.readUpTo(maxBody); fault.CodeOf(err) != fault.TooLarge || b.limit == maxBody {
			return err
		}
	}
	if err = cmp.Or(tokenErr, b.guard.refuseGuest(b.c)); errors.Is(err, errNoToken) {
		return errGuestUpload
	}
	return err
}

// readUpload waits for a place, which the request keeps until it is answered.
func (b *bodyReader) readUpload() error {
	if b.user != 0 { // one at a time, so that a user cannot hold every place
		if _, busy := b.guard.uploaders.LoadOrStore(b.user, true); busy {
			return errTooManyUploads
		}
		b.uploading = true
	}
	r := b.c.Request()
	// If this fails, the server's usual timeout applies.
	_ = http.NewResponseController(b.c.Response().Writer).SetReadDeadline(time.Now().Add(uploadTimeout))
	select {
	case b.guard.uploads <- struct{}{}:
		b.held = b.guard.uploads
	case <-time.After(uploadPatience):
		return errTooManyUploads
	case <-r.Context().Done():
		return r.Context().Err()
	}
	size := r.ContentLength
	if size < 0 { // Pages that stay unused cost nothing, and doubling would take three times the limit.
		size = b.limit
	}
	b.body.Grow(int(size) - b.body.Len() + bytes.MinRead)
	return b.readUpTo(b.limit)
}

// readUpTo may be called again with a higher limit.
func (b *bodyReader) readUpTo(limit int64) error {
	if _, err := b.body.ReadFrom(io.LimitReader(b.c.Request().Body, limit+1-int64(b.body.Len()))); err != nil {
		return fault.New(fault.Invalid, "the request body did not arrive whole")
	}
	if int64(b.body.Len()) > limit {
		return errBodyTooLarge(limit)
	}
	return nil
}
