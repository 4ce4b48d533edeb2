package web

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/db/dbtest"
	"freshet/handlers"
)

const (
	local     = "http://localhost:1234"
	testToken = "s3cret+token"
)

// fixture is a server with routes of each kind, which echo the role and the body's
// field "text". It has no services, so the routes of features cannot work.
type fixture struct {
	*Server
	t        *testing.T
	log      strings.Builder
	notReady error
}

func newFixture(t *testing.T, publicURL, token string) *fixture {
	t.Helper()
	base, err := url.Parse(publicURL)
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{t: t}
	log := slog.New(slog.NewTextHandler(&f.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	f.Server = New(Options{
		Tokens: strings.Fields(token), Log: log,
		Features: handlers.Overview{
			Accounts: auth.New(dbtest.Open(t, "", t.TempDir())),
			Site:     handlers.Site{PublicURL: base, Demo: &handlers.Demo{}}, Ready: func(context.Context) error { return f.notReady },
		},
	})
	f.pages = pages{
		Error: func(c echo.Context, status int, message string) error { return c.HTML(status, "page: "+message) },
		SignIn: func(c echo.Context, status int, next, draft, problem string) error {
			return c.HTML(status, fmt.Sprintf("form: %s (%s)%s", next, problem, draft))
		},
	}
	echoText := func(c echo.Context) error {
		role := cmp.Or(string(handlers.CallerOf(c).Role), "guest")
		if handlers.CallerOf(c).Via == auth.ViaLoopback {
			role = "local"
		}
		return c.String(200, fmt.Sprintf("%s:%s", role, handlers.BodyText(c, "text")))
	}
	for _, method := range []string{"GET", "POST", "DELETE"} {
		for path, rule := range map[string]handlers.Access{"/test/public": handlers.Public, "/test/guarded": handlers.Admin, "/test/unruled": 0} {
			f.add(handlers.Route{Method: method, Path: path, Access: rule, Handler: echoText, Fields: handlers.Known{AnyInBody: true}})
		}
	}
	return f
}

func (f *fixture) public(path string, handler echo.HandlerFunc) {
	f.add(handlers.Route{Method: http.MethodGet, Path: path, Access: handlers.Public, Handler: handler})
}

// call sends a request given as "METHOD /path", with headers as "Name: value".
// "From" stands for the peer's address, and "Version" for that of HTTP.
func (f *fixture) call(line, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequestWithContext(f.t.Context(), method, local+path, strings.NewReader(body))
	for _, header := range headers {
		switch name, value, _ := strings.Cut(header, ": "); name {
		case "Host":
			request.Host = value
		case "From":
			request.RemoteAddr = value + ":1"
		case "Version":
			request.ProtoMajor, request.ProtoMinor, _ = http.ParseHTTPVersion(value)
		case "Transfer-Encoding":
			request.ContentLength = -1
		default:
			request.Header.Set(name, value)
		}
	}
	response := httptest.NewRecorder()
	f.ServeHTTP(response, request)
	return response
}

// expect wants a status, and a body that holds some text.
func (f *fixture) expect(status int, text, line, body string, headers ...string) {
	f.t.Helper()
	if got := f.call(line, body, headers...); got.Code != status || !strings.Contains(got.Body.String(), text) {
		f.t.Errorf("%s %q gave %d %.200q, want %d %q", line, headers, got.Code, got.Body, status, text)
	}
}

// serve runs the server on a real port. Stop returns once it has shut down.
func (f *fixture) serve() (address string, stop func()) {
	listener, err := new(net.ListenConfig).Listen(f.t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		f.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(f.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := f.Serve(ctx, listener); err != nil {
			f.t.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	f.t.Cleanup(stop)
	return listener.Addr().String(), stop
}

func (f *fixture) send(address, text string) net.Conn {
	conn, err := new(net.Dialer).DialContext(f.t.Context(), "tcp", address)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprint(conn, text)
	return conn
}

// download returns once the headers have come, with a way to read the body.
func (f *fixture) download(address, path string) func() (string, error) {
	response, err := http.ReadResponse(bufio.NewReader(f.send(address, "GET "+path+" HTTP/1.1\r\nHost: localhost\r\n\r\n")), nil) //nolint:bodyclose // send closes the connection
	if err != nil {
		f.t.Fatal(err)
	}
	return func() (string, error) {
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}
}

// stream adds a route that sends its headers at once and its body after a delay.
func (f *fixture) stream(path string, delay time.Duration) {
	f.public(path, func(c echo.Context) error {
		c.Response().WriteHeader(200)
		c.Response().Flush()
		select {
		case <-time.After(delay):
			_, err := c.Response().Write([]byte("whole"))
			return err
		case <-c.Request().Context().Done():
			return c.Request().Context().Err()
		}
	})
}

func TestTimeoutsSpareALongDownload(t *testing.T) {
	f := newFixture(t, local, "")
	const short = 300 * time.Millisecond
	f.timeouts = timeouts{header: short, request: short, idle: short, stall: short, shutdown: short}
	f.stream("/test/slow", 3*short)
	address, _ := f.serve()

	stalledHeader := f.send(address, "GET /healthz HTTP/1.1\r\n")
	stalledBody := f.send(address, "POST /test/public HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
	if body, err := f.download(address, "/test/slow")(); body != "whole" || err != nil {
		t.Errorf("the download gave %q, %v", body, err)
	}
	for _, conn := range []net.Conn{stalledHeader, stalledBody} {
		if got, err := io.ReadAll(conn); err != nil || strings.Contains(string(got), "200 OK") {
			t.Errorf("a stalled request gave %q, %v", got, err)
		}
	}
}

func TestShutdownWaitsAndThenCuts(t *testing.T) {
	f := newFixture(t, local, "")
	f.timeouts.shutdown = time.Second
	f.stream("/test/brief", 100*time.Millisecond)
	f.stream("/test/endless", time.Hour)
	address, stop := f.serve()
	endless, brief := f.download(address, "/test/endless"), f.download(address, "/test/brief")
	stop()
	if body, err := brief(); body != "whole" || err != nil {
		t.Errorf("the brief download gave %q, %v", body, err)
	}
	if body, err := endless(); err == nil {
		t.Errorf("the endless download ended as if whole, with %q", body)
	}
}

func TestRouting(t *testing.T) {
	f := newFixture(t, "https://freshet.example/prefix", testToken)
	f.public("/test/:name/x", func(c echo.Context) error { return c.NoContent(204) })
	f.expect(200, `{"status":200,"message":"ready"}`, "GET /healthz", "")
	f.expect(200, "", "HEAD /healthz", "")
	f.expect(401, "", "HEAD /test/guarded", "")
	f.expect(200, "guest:x", "POST /test/public/", "text=x")
	f.expect(204, "", "GET /test/a%2Fb/x/", "")
	f.expect(404, "there is nothing at /prefix/healthz", "GET /prefix/healthz", "")
	f.expect(405, "/healthz does not take PUT", "PUT /healthz", "")
}

func TestBodyLimit(t *testing.T) {
	f := newFixture(t, local, "")
	full := "text=" + strings.Repeat("x", maxBody-len("text="))
	for _, headers := range [][]string{nil, {"Transfer-Encoding: chunked"}} {
		f.expect(200, "local:xxx", "POST /test/public", full, headers...)
		f.expect(413, "limit of 8 MB", "POST /test/public", full+"x", headers...)
	}
}

func TestSecurityHeadersAreOnEveryReply(t *testing.T) {
	f := newFixture(t, local, "")
	for _, response := range []*httptest.ResponseRecorder{
		f.call("GET /healthz", ""), f.call("GET /absent", ""), f.call("GET /healthz", "", "Host: other.example"),
	} {
		policy := response.Header().Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") || response.Header().Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("a %d has the headers %v", response.Code, response.Header())
		}
	}
}

func TestRequestLogHoldsNoQuery(t *testing.T) {
	f := newFixture(t, local, testToken)
	f.call("GET /test/guarded?apikey=s3cret", "")
	if log := f.log.String(); !strings.Contains(log, "level=DEBUG msg=request method=GET path=/test/guarded status=401") || strings.Contains(log, "s3cret") {
		t.Errorf("logged %q", log)
	}
}
