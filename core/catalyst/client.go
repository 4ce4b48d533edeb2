// Package catalyst reads a Decentraland content server: its snapshots, its feed
// of pointer changes, and its files, which are verified against their hashes.
//
// A server is a base URL such as https://HOST/content. Times are Unix
// milliseconds. A call makes one attempt, and leaves retries to its caller.
package catalyst

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"freshet/core/fetch"
)

// The largest files that the network accepts.
const (
	MaxEntity = 50 << 20
	MaxFile   = 1 << 30
)

// limits are fields so that tests can shrink them.
type limits struct {
	firstFileByte, firstJSONByte time.Duration
	idle                         time.Duration
	grace                        time.Duration // before minRate applies
	json                         int64
}

const minRate = 4 << 10 // bytes a second

var errTooLarge = errors.New("it is over the size limit")

// Client is safe for concurrent use.
type Client struct {
	files, lists *http.Client
	header       http.Header
	limits       limits
}

// NewClient returns a client that sends the given User-Agent.
func NewClient(userAgent string) *Client {
	transport := newTransport()
	return &Client{
		files:  &http.Client{Transport: transport, CheckRedirect: fetch.LimitRedirects},
		lists:  &http.Client{Transport: transport, CheckRedirect: refuseRedirects},
		header: http.Header{"User-Agent": {userAgent}, "Accept-Encoding": {"gzip"}},
		limits: limits{
			firstFileByte: 10 * time.Second, firstJSONByte: 30 * time.Second,
			idle: 30 * time.Second, grace: time.Minute, json: 50 << 20,
		},
	}
}

// noCopyError marks an error that asking the same server again will not cure.
type noCopyError struct{ error }

func (e noCopyError) Unwrap() error { return e.error }

// Lacks reports whether err shows that the server has no good copy of a file:
// it answered 404 or 410, or sent other content or too much of it. Any other
// failure says nothing about the file.
func Lacks(err error) bool {
	_, ok := errors.AsType[noCopyError](err)
	return ok
}

// Download writes a file of at most limit bytes to a writer and verifies it. If
// it fails, what it wrote must be thrown away.
func (c *Client) Download(ctx context.Context, server, hash string, limit int64, to io.Writer) (size int64, err error) {
	if !ValidHash(hash) {
		return 0, notAHash(hash)
	}
	address := join(server, "/contents/"+hash)
	body, err := c.get(ctx, c.files, address, c.limits.firstFileByte, limit)
	if err != nil {
		return 0, fetch.Explain(ctx, address, err)
	}
	defer body.Close()
	sum := digestFor(hash)
	size, err = io.CopyBuffer(io.MultiWriter(sum, to), body, body.scratch.buffer[:])
	if err != nil && body.err == nil {
		return size, fmt.Errorf("save %s: %w", hash, err)
	}
	if err == nil {
		err = sum.check(hash)
	}
	if err != nil {
		return size, fetch.Explain(ctx, address, err)
	}
	return size, nil
}

// getJSON decodes the reply at address into value.
func (c *Client) getJSON(ctx context.Context, address string, value any) error {
	body, err := c.get(ctx, c.lists, address, c.limits.firstJSONByte, c.limits.json)
	if err != nil {
		return err
	}
	defer body.Close()
	err = plain(json.UnmarshalRead(body, value, likeJavaScript))
	return cmp.Or(body.err, err)
}

func join(server, path string) string { return strings.TrimRight(server, "/") + path }

const idlePerHost = 128

var (
	errRedirected = errors.New("the server redirects; set its URL to the one it has moved to")
	errPrivate    = errors.New("the server redirects to another host with a private address")

	carrierNAT = netip.MustParsePrefix("100.64.0.0/10")
)

func refuseRedirects(*http.Request, []*http.Request) error { return errRedirected }

// transport keeps a server from steering us into our own network. The address
// is checked as it is dialled, so a name cannot change its meaning in between.
type transport struct{ configured, public *http.Transport }

func newTransport() transport {
	configured := fetch.NewTransport(idlePerHost)
	configured.ReadBufferSize = 16 << 10 // a small file and its header in one read
	public := configured.Clone()
	public.Proxy, public.DialContext = nil, (&net.Dialer{Control: refusePrivate}).DialContext
	return transport{configured, public}
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	first := request
	for first.Response != nil {
		first = first.Response.Request
	}
	if strings.EqualFold(request.URL.Hostname(), first.URL.Hostname()) {
		return t.configured.RoundTrip(request)
	}
	return t.public.RoundTrip(request)
}

func refusePrivate(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if ip := target.Addr().Unmap(); err != nil || !ip.IsGlobalUnicast() || ip.IsPrivate() || carrierNAT.Contains(ip) {
		return errPrivate
	}
	return nil
}
