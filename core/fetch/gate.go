package fetch

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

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
