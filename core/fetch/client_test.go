package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"freshet/core/fault"
)

// server is a loopback server that lists its requests.
type server struct {
	URL   string
	mutex sync.Mutex
	log   []string
}

func serve(t *testing.T, handle http.HandlerFunc) *server {
	s := &server{}
	inner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		s.log = append(s.log, strings.TrimSpace(strings.Join([]string{r.Method, r.URL.Path, r.Header.Get("Range"), r.Header.Get("If-Range")}, " ")))
		s.mutex.Unlock()
		handle(w, r)
	}))
	t.Cleanup(inner.Close)
	s.URL = inner.URL
	return s
}

// requests returns those made since it was last called.
func (s *server) requests() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	log := s.log
	s.log = nil
	return log
}

func newClient() *Client {
	c := New("freshet-test/1")
	c.retryPause = time.Millisecond
	return c
}

func wantUnavailable(t *testing.T, err error, text string) {
	t.Helper()
	if fault.CodeOf(err) != fault.Unavailable || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an Unavailable fault with %q", err, text)
	}
}

func TestBodiesComeAsSent(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, r.UserAgent(), " ", r.Header.Get("Accept-Encoding"))
	})
	const want = "freshet-test/1 identity"
	if got, err := newClient().Bytes(t.Context(), s.URL, int64(len(want))); err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := newClient().Bytes(t.Context(), s.URL, int64(len(want))-1); fault.CodeOf(err) != fault.TooLarge {
		t.Errorf("over the limit: %v", err)
	}
}

func TestFailuresAreClearAndKeepSecrets(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for text, c := range map[string]struct {
		handle   http.HandlerFunc
		requests int
		missing  bool
		wait     time.Duration
	}{
		"404 Not Found":           {handle: status(404), requests: 1, missing: true},
		"410 Gone":                {handle: status(410), requests: 1, missing: true},
		"403 Forbidden":           {handle: status(403), requests: 1, wait: time.Hour},
		"429 Too Many Requests":   {handle: status(429), requests: 1},
		"206 Partial Content":     {handle: status(206), requests: 1},
		"503 Service Unavailable": {handle: status(503), requests: 2},
		"broke off":               {handle: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, requests: 2},
		"redirects in a loop":     {handle: http.RedirectHandler("/file?token=secret", http.StatusFound).ServeHTTP, requests: maxRedirects + 1},
	} {
		t.Run(text, func(t *testing.T) {
			s := serve(t, c.handle)
			_, err := newClient().Bytes(t.Context(), strings.Replace(s.URL, "//", "//secret:secret@", 1)+"/file?token=secret", 10)
			wantUnavailable(t, err, text)
			if !strings.Contains(err.Error(), s.URL+"/file:") || strings.Contains(err.Error(), "secret") {
				t.Errorf("message: %v", err)
			}
			if n := len(s.requests()); n != c.requests || errors.Is(err, ErrNotFound) != c.missing || RetryAfter(err) != c.wait {
				t.Errorf("%d requests, missing %t, wait %s", n, errors.Is(err, ErrNotFound), RetryAfter(err))
			}
		})
	}
}

func TestMalformedAddressesKeepSecrets(t *testing.T) {
	for _, address := range []string{"", "secret:secret@host/file", "http://secret:%zz@127.0.0.1/", "file:///secret"} {
		if _, err := newClient().Size(t.Context(), address); fault.CodeOf(err) != fault.Invalid || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", address, err)
		}
	}
}

func TestRedirectHidesTheQuery(t *testing.T) {
	mirror := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "from ", r.Referer()) })
	front := serve(t, http.RedirectHandler(mirror.URL, http.StatusFound).ServeHTTP)
	if got, err := newClient().Bytes(t.Context(), front.URL+"?token=secret", 100); err != nil || string(got) != "from " {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRetryAfterClosesTheHost(t *testing.T) {
	busy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/busy" {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	front := serve(t, http.RedirectHandler(busy.URL, http.StatusFound).ServeHTTP)
	c := newClient()
	var wait time.Duration
	for _, address := range []string{busy.URL + "/busy", busy.URL + "/other", front.URL} {
		_, err := c.Size(t.Context(), address)
		if wantUnavailable(t, err, "503"); RetryAfter(err) <= 0 || RetryAfter(err) > time.Second {
			t.Fatalf("%s: wait %s", address, RetryAfter(err))
		}
		wait = RetryAfter(err)
	}
	if got := busy.requests(); len(got) != 1 || len(front.requests()) != 1 {
		t.Errorf("the busy host was sent %q, or the other host was closed too", got)
	}
	time.Sleep(wait)
	if _, err := c.Size(t.Context(), busy.URL); err != nil {
		t.Errorf("after the wait: %v", err)
	}
}

func TestAskedWait(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "120": 2 * time.Minute, "99999999999999": maxWait,
		"Mon, 05 Aug 2024 02:30:00 GMT": 30 * time.Minute, "Mon, 05 Aug 2024 01:00:00 GMT": 0,
	} {
		header := http.Header{"Retry-After": {value}, "Date": {"Mon, 05 Aug 2024 02:00:00 GMT"}}
		if got := askedWait(&http.Response{StatusCode: 429, Header: header}); got != want {
			t.Errorf("%q: got %s, want %s", value, got, want)
		}
		if got := askedWait(&http.Response{StatusCode: 404, Header: header}); got != 0 {
			t.Errorf("%q on a missing file: got %s", value, got)
		}
	}
}

func TestOnlyStallsTimeOut(t *testing.T) {
	const limit = 400 * time.Millisecond
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < 30 && r.URL.Path != "/silent"; i++ {
			fmt.Fprint(w, "x")
			w.(http.Flusher).Flush()
			time.Sleep(limit / 20)
		}
		if r.URL.Path != "/slow" {
			<-r.Context().Done()
		}
	})
	c := newClient()
	c.stallLimit = limit
	for _, path := range []string{"/silent", "/stalls"} {
		_, err := c.Bytes(t.Context(), s.URL+path, 100)
		wantUnavailable(t, err, "stopped sending")
	}
	body, err := c.Open(t.Context(), s.URL+"/slow")
	if err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	time.Sleep(limit + limit/4) // a slow reader is no stall either
	if got, err := io.ReadAll(body); err != nil || len(got) != 30 {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestGivingUpIsNoFault(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	if _, err := newClient().Size(ctx, s.URL); !errors.Is(err, context.Canceled) || fault.CodeOf(err) != fault.Internal {
		t.Errorf("got %v", err)
	}
}

func TestSize(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/unsaid":
			w.(http.Flusher).Flush()
		case r.URL.Path == "/no-head" && r.Method == http.MethodHead:
			w.WriteHeader(http.StatusNotImplemented)
		default:
			fmt.Fprint(w, "12345")
		}
	})
	for path, want := range map[string]int64{"/said": 5, "/no-head": 5, "/unsaid": -1} {
		if got, err := newClient().Size(t.Context(), s.URL+path); err != nil || got != want {
			t.Errorf("%s: got %d, %v", path, got, err)
		}
	}
}
