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

	"freshet/core/deadline"

	"github.com/klauspost/compress/gzip"
)

var errTooSlow = errors.New("the server sends too slowly")

// rawBody is a reply's body as sent. It fails if the server sends more slowly than
// minRate, counting only the time spent waiting for it.
type rawBody struct {
	io.ReadCloser
	grace    time.Duration // before minRate applies
	waited   time.Duration
	received int64
	broken   bool
}

func (r *rawBody) Read(p []byte) (int, error) {
	start := time.Now()
	n, err := r.ReadCloser.Read(p)
	r.waited, r.received = r.waited+time.Since(start), r.received+int64(n)
	if err == nil && r.waited > r.grace && float64(r.received) < minRate*r.waited.Seconds() {
		err = errTooSlow
	}
	if err != nil && !errors.Is(err, io.EOF) {
		r.broken = true
	}
	return n, err
}

// scratch is the memory that one transfer needs.
type scratch struct {
	buffer [32 << 10]byte
	gzip   gzip.Reader
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// body is a reply's content: decoded, and no longer than a limit.
type body struct {
	raw         rawBody
	scratch     *scratch
	content     io.Reader
	limit, left int64
	err         error // why reading failed
}

// get returns the body of a successful reply, which the caller must close.
func (c *Client) get(ctx context.Context, client *http.Client, address string, firstByte time.Duration, limit int64) (*body, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header = c.header // shared: the client copies it before any change

	response, err := deadline.DoUnlessStalled(client, request, firstByte, c.limits.idle) //nolint:bodyclose // see Close
	if err != nil {
		return nil, err
	}
	b := &body{raw: rawBody{ReadCloser: response.Body, grace: c.limits.grace}, scratch: scratches.Get().(*scratch), limit: limit, left: limit}
	if err := b.open(response); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *body) open(response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		_, _ = io.CopyN(io.Discard, &b.raw, 4<<10) // so that the connection is kept
		return refusal(response.StatusCode)
	}
	switch encoding := strings.ToLower(response.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		b.content = &b.raw
		if response.ContentLength > b.limit {
			return b.tooLarge()
		}
		return nil
	case "gzip", "x-gzip":
		b.content = &b.scratch.gzip
		return b.classify(b.scratch.gzip.Reset(&b.raw))
	default:
		return fmt.Errorf("the server uses the unknown encoding %.40q", encoding)
	}
}

func refusal(status int) error {
	err := fmt.Errorf("the server answered %d %s", status, http.StatusText(status))
	if status == http.StatusNotFound || status == http.StatusGone {
		return noCopyError{err}
	}
	return err
}

func (b *body) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err // a JSON decoder drops an error that comes with data
	}
	n, err := b.content.Read(p)
	b.left -= int64(n)
	if b.left < 0 {
		n, err = 0, b.tooLarge()
	} else {
		err = b.classify(err)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}

// classify tells a damaged copy on the server from a damaged transfer.
func (b *body) classify(err error) error {
	if err == nil || b.raw.broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return noCopyError{fmt.Errorf("the content is damaged: %w", err)}
}

func (b *body) tooLarge() error {
	return noCopyError{fmt.Errorf("%w of %d bytes", errTooLarge, b.limit)}
}

func (b *body) Close() {
	_ = b.raw.Close()
	scratches.Put(b.scratch)
}
