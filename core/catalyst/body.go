package catalyst

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
)

var (
	errStalled   = errors.New("the server stopped sending")
	errTooSlow   = errors.New("the server sends too slowly")
	errBrokenOff = errors.New("the transfer broke off")
)

// wire is a reply's body as sent, read under watch. Only time spent waiting
// counts against the server, so a slow reader is never taken for a stall.
type wire struct {
	body     io.ReadCloser
	limits   *limits
	watched  context.Context // ends with errStalled when the watch runs out
	cancel   context.CancelCauseFunc
	watch    *time.Timer
	waited   time.Duration
	received int64
	broken   bool
}

func (w *wire) Read(p []byte) (int, error) {
	start := time.Now()
	w.watch.Reset(w.limits.idle)
	n, err := w.body.Read(p)
	w.watch.Stop()
	w.waited, w.received = w.waited+time.Since(start), w.received+int64(n)
	if err == nil && w.waited > w.limits.grace && float64(w.received) < minRate*w.waited.Seconds() {
		err = errTooSlow
	}
	if err != nil && !errors.Is(err, io.EOF) {
		w.broken, err = true, w.cause(err)
	}
	return n, err
}

// cause prefers the reason for ending a request to the error that came of it.
func (w *wire) cause(err error) error {
	if cause := context.Cause(w.watched); cause != nil {
		return cause
	}
	return err
}

// scratch is the memory that one transfer needs.
type scratch struct {
	buffer [32 << 10]byte
	gzip   gzip.Reader
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// body is a reply's content: decoded, and no longer than a limit.
type body struct {
	wire        wire
	scratch     *scratch
	content     io.Reader
	limit, left int64
	err         error // why reading failed
}

// get returns the body of a successful reply, which the caller must close.
func (c *Client) get(ctx context.Context, client *http.Client, address string, firstByte time.Duration, limit int64) (*body, error) {
	b := &body{limit: limit, left: limit}
	response, err := b.wire.send(ctx, client, address, c.header, firstByte) //nolint:bodyclose // see Close
	if err != nil {
		return nil, err
	}
	b.wire.limits, b.scratch = &c.limits, scratches.Get().(*scratch)
	if err := b.open(response); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (w *wire) send(ctx context.Context, client *http.Client, address string, header http.Header, firstByte time.Duration) (*http.Response, error) {
	w.watched, w.cancel = context.WithCancelCause(ctx)
	w.watch = time.AfterFunc(firstByte, func() { w.cancel(errStalled) })
	defer w.watch.Stop()
	var response *http.Response
	request, err := http.NewRequestWithContext(w.watched, http.MethodGet, address, nil)
	if err == nil {
		request.Header = header // shared: the client copies it before any change
		response, err = client.Do(request)
	}
	if err != nil {
		defer w.cancel(nil)
		return nil, w.cause(err)
	}
	w.body = response.Body
	return response, nil
}

func (b *body) open(response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		_, _ = io.CopyN(io.Discard, &b.wire, 4<<10) // so that the connection is kept
		return refusal(response.StatusCode)
	}
	switch encoding := strings.ToLower(response.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		if b.content = &b.wire; response.ContentLength > b.limit {
			return b.tooLarge()
		}
		return nil
	case "gzip", "x-gzip":
		b.content = &b.scratch.gzip
		return b.blame(b.scratch.gzip.Reset(&b.wire))
	default:
		return fmt.Errorf("the server uses the unknown encoding %.40q", encoding)
	}
}

func refusal(status int) error {
	err := fmt.Errorf("the server answered %d %s", status, http.StatusText(status))
	if status == http.StatusNotFound || status == http.StatusGone {
		return lack{err}
	}
	return err
}

func (b *body) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err // a JSON decoder drops an error that comes with data
	}
	n, err := b.content.Read(p)
	if b.left -= int64(n); b.left < 0 {
		n, err = 0, b.tooLarge()
	} else {
		err = b.blame(err)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}

// blame tells a damaged copy on the server from a damaged transfer.
func (b *body) blame(err error) error {
	if err == nil || b.wire.broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return lack{fmt.Errorf("the content is damaged: %w", err)}
}

func (b *body) tooLarge() error { return lack{fmt.Errorf("%w of %d bytes", errTooLarge, b.limit)} }

func (b *body) Close() {
	_ = b.wire.body.Close()
	b.wire.cancel(nil)
	scratches.Put(b.scratch)
}
