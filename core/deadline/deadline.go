// Package deadline makes contexts that end by other rules than a fixed timeout.
package deadline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

// WithGrace returns a context that ends some time after ctx does. It is for a request
// that is better finished than given up, since it may take effect either way.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return later, func() { stop(); cancel() }
}

// ErrStalled is the error of a request whose server kept it waiting for too long.
var ErrStalled = errors.New("the server stopped sending")

// DoUnlessStalled is client.Do with one limit on the wait for the response, and another
// on each read of its body. Only time spent waiting counts against the server, so neither
// a long transfer nor a slow reader is taken for a stall.
func DoUnlessStalled(client *http.Client, request *http.Request, firstByte, idle time.Duration) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(firstByte, func() { cancel(ErrStalled) })
	defer timer.Stop()
	response, err := client.Do(request.WithContext(ctx))
	if err != nil {
		defer cancel(nil)
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	response.Body = &watchedBody{response.Body, ctx, cancel, timer, idle}
	return response, nil
}

type watchedBody struct {
	body   io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer // ends ctx with ErrStalled
	idle   time.Duration
}

// Read prefers the reason for ending the request to the error that came of it.
func (w *watchedBody) Read(p []byte) (int, error) {
	w.timer.Reset(w.idle)
	n, err := w.body.Read(p)
	w.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = cmp.Or(context.Cause(w.ctx), err)
	}
	return n, err
}

func (w *watchedBody) Close() error {
	defer w.cancel(nil)
	return w.body.Close()
}
