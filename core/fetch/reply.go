package fetch

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

// reply is a response whose body is read under watch for stalls.
type reply struct {
	*http.Response
	url     string
	caller  context.Context
	watched context.Context // ends with errStalled when the watch runs out
	cancel  context.CancelCauseFunc
	watch   *time.Timer // runs only while we wait for the server
	limit   time.Duration
}

// send makes one attempt at a request.
func (c *Client) send(request *http.Request) (*reply, error) {
	r := &reply{url: request.URL.String(), caller: request.Context(), limit: c.stallLimit}
	r.watched, r.cancel = context.WithCancelCause(r.caller)
	r.watch = time.AfterFunc(r.limit, func() { r.cancel(errStalled) })
	defer r.watch.Stop()

	var err error
	if r.Response, err = c.http.Do(request.WithContext(r.watched)); err != nil { //nolint:bodyclose // see Close
		defer r.cancel(nil)
		return nil, r.cause(err)
	}
	ranged := r.StatusCode == http.StatusPartialContent && request.Header.Get("Range") != ""
	if r.StatusCode != http.StatusOK && !ranged {
		defer r.Close()
		return nil, refusalOf(r.Response)
	}
	return r, nil
}

func (r *reply) Read(p []byte) (int, error) {
	r.watch.Reset(r.limit)
	n, err := r.Body.Read(p)
	r.watch.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = failure(r.caller, r.url, r.cause(err))
	}
	return n, err
}

func (r *reply) Close() error {
	defer r.cancel(nil)
	return r.Body.Close()
}

// cause prefers the reason for ending a request to the error that came of it.
func (r *reply) cause(err error) error {
	if cause := context.Cause(r.watched); cause != nil {
		return cause
	}
	return err
}
