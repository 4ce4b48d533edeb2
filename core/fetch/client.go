// Package fetch is an HTTP client for servers that others run for free. It
// names itself, stays away when told to, downloads one large file at a time,
// and leaves all but one quick retry to its caller's schedule.
//
// A request times out when it stalls, however long it takes in all. Bodies
// come as sent, never unpacked. A server's failure is a fault.Unavailable that
// names the URL without its credentials or query.
package fetch

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"freshet/core/deadline"
	"freshet/core/fault"
	"freshet/core/retry"
)

const (
	stallLimit   = time.Minute
	retryPause   = 300 * time.Millisecond
	maxRedirects = 10
)

// Client is safe for concurrent use. Its limits apply only to the requests made
// through it, so a program should share one.
type Client struct {
	http       *http.Client
	userAgent  string
	downloads  chan struct{}     // holds a value during a download
	mismatches map[string]string // by URL, the last file and checksum that disagreed; guarded by downloads

	stallLimit, retryPause time.Duration
}

// New returns a client that sends the given User-Agent.
func New(userAgent string) *Client {
	transport := NewTransport(8)
	transport.DisableCompression = true
	return &Client{
		http:      &http.Client{Transport: newGate(transport), CheckRedirect: LimitRedirects},
		userAgent: userAgent, downloads: make(chan struct{}, 1), mismatches: map[string]string{},
		stallLimit: stallLimit, retryPause: retryPause,
	}
}

// WithRetryPause sets the time before the one retry, for a server that limits the rate of
// requests. Call it before the client is used.
func (c *Client) WithRetryPause(pause time.Duration) *Client {
	c.retryPause = pause
	return c
}

// NewTransport returns one that finds out a dead HTTP/2 connection. A request that
// gives up closes only its own stream, so the next would stall there too.
func NewTransport(idlePerHost int) *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, idlePerHost
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second}
	return transport
}

// LimitRedirects is a CheckRedirect for an http.Client. It ends a loop, and sends no Referer.
func LimitRedirects(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errRedirectLoop
	}
	next.Header.Del("Referer") // it would show our query to another host
	return nil
}

// Open returns the body at url, which the caller must close.
func (c *Client) Open(ctx context.Context, url string) (io.ReadCloser, error) {
	reply, err := c.request(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return reply, nil
}

// Bytes returns the body at url, or a fault.TooLarge if it has more than limit bytes.
func (c *Client) Bytes(ctx context.Context, url string, limit int64) ([]byte, error) {
	reply, err := c.request(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, reply, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, fault.New(fault.TooLarge, "fetch %s: it is larger than %d bytes", Redact(url), limit)
	}
	if err != nil {
		return nil, err
	}
	return data, nil
}

// Size returns the length of the body at url, or -1 if the server does not say.
func (c *Client) Size(ctx context.Context, url string) (int64, error) {
	_, size, err := c.resolve(ctx, url)
	return size, err
}

// resolve returns where url's redirects lead, and the size of what is there.
func (c *Client) resolve(ctx context.Context, url string) (string, int64, error) {
	reply, err := c.request(ctx, http.MethodHead, url, nil)
	if status := statusOf(err); status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented {
		reply, err = c.request(ctx, http.MethodGet, url, nil)
	}
	if err != nil {
		return "", 0, err
	}
	defer reply.Close()
	return reply.Request.URL.String(), reply.ContentLength, nil
}

// request returns a successful reply, trying again once if that may help.
func (c *Client) request(ctx context.Context, method, url string, header http.Header) (*reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil || request.URL.Host == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, fault.New(fault.Invalid, "fetch %s: it is not an http or https URL", Redact(url))
	}
	maps.Copy(request.Header, header)
	request.Header.Set("User-Agent", c.userAgent)
	request.Header.Set("Accept-Encoding", "identity")

	reply, err := c.send(request)
	if err != nil && transient(err) && retry.Sleep(ctx, c.retryPause) {
		reply, err = c.send(request)
	}
	if err != nil {
		return nil, Explain(ctx, url, err)
	}
	return reply, nil
}

// reply is a successful response. Reading it fails if the server stalls.
type reply struct {
	*http.Response
	asked *http.Request // before any redirect
}

// send makes one attempt at a request.
func (c *Client) send(request *http.Request) (*reply, error) {
	response, err := deadline.DoUnlessStalled(c.http, request, c.stallLimit, c.stallLimit)
	if err != nil {
		return nil, err
	}
	ranged := response.StatusCode == http.StatusPartialContent && request.Header.Get("Range") != ""
	if response.StatusCode != http.StatusOK && !ranged {
		defer response.Body.Close()
		return nil, refusalOf(response)
	}
	return &reply{response, request}, nil
}

func (r *reply) Read(p []byte) (int, error) {
	n, err := r.Body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = Explain(r.asked.Context(), r.asked.URL.String(), err)
	}
	return n, err
}

func (r *reply) Close() error { return r.Body.Close() }

// maxWait keeps one wrong Retry-After from shutting a host out for good.
const maxWait = 24 * time.Hour

// gate keeps requests from a host until its Retry-After has passed. As a
// transport it also sees each step of a redirect.
type gate struct {
	next   http.RoundTripper
	mutex  sync.Mutex
	closed map[string]closure // by host and port
}

type closure struct {
	status int
	until  time.Time
}

func newGate(next http.RoundTripper) *gate {
	return &gate{next: next, closed: map[string]closure{}}
}

func (g *gate) RoundTrip(request *http.Request) (*http.Response, error) {
	host := strings.ToLower(request.URL.Host)
	g.mutex.Lock()
	last := g.closed[host]
	g.mutex.Unlock()
	if wait := time.Until(last.until); wait > 0 {
		return nil, &refusal{status: last.status, wait: wait}
	}

	response, err := g.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if wait := askedWait(response); wait > 0 {
		g.close(host, closure{response.StatusCode, time.Now().Add(wait)})
	}
	return response, nil
}

func (g *gate) close(host string, c closure) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if c.until.After(g.closed[host].until) {
		g.closed[host] = c
	}
}

// askedWait returns the Retry-After of a failure. That of a missing file is
// about the file, and must not make others on the host look missing.
func askedWait(response *http.Response) time.Duration {
	if response.StatusCode < http.StatusBadRequest || missing(response.StatusCode) {
		return 0
	}
	value := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(maxWait.Seconds()))) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(response.Header.Get("Date")) // the server's clock, in case ours differs
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), maxWait)
}
