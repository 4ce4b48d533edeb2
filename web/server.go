// Package web is Freshet's HTTP server: the route table, the rules on who may
// call what, and the form of every error.
//
// A handler sees only requests that passed those rules, with the whole body in
// memory and within the limit. It reports a failure by returning it: a fault is
// shown to the caller, and anything else is logged and hidden.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/core/jobs"
	"freshet/core/ledger"
	"freshet/core/outbox"
	"freshet/core/submission"
	"freshet/handlers"
)

// Options is what a Server needs.
type Options struct {
	// PublicURL is where users reach the server. Its path is a prefix that a
	// proxy strips: links carry it and routes do not.
	PublicURL *url.URL
	// Tokens open the guarded routes: the current one, and then any old ones. With
	// none every route is open, but only to this machine's own pages and programs;
	// see NeedsToken.
	Tokens    []string
	TokenFile string // if set, later changes to it count
	Log       *slog.Logger
	Pages     Pages

	Sessions    *auth.Sessions
	Submissions *submission.Store

	// A feature that is nil has no routes.
	Extracts *extract.Service
	Syncs    *filesync.Service
	Ledger   *ledger.Service
	Outbox   *outbox.Outbox // needed with Ledger

	Tiles   string                      // the URL template of the map's tiles; empty for none
	Jobs    *jobs.Runner                // with all the features, it gives metrics
	Ready   func(context.Context) error // nil is always
	Version string

	Demo *handlers.Demo // nil outside a demo

	// OpenTrigger lets Store Trigger's routes be called without the token.
	OpenTrigger bool
}

// Pages draws what the server itself shows to a browser. Where one is nil, the
// browser gets the JSON error.
type Pages struct {
	Error func(c echo.Context, status int, message string) error
	// SignIn draws a form that posts "token" and "next" to /signin. The problem
	// is empty unless an attempt has just failed.
	SignIn func(c echo.Context, status int, next, problem string) error
}

// Server answers HTTP requests.
type Server struct {
	opts     Options
	echo     *echo.Echo
	timeouts timeouts

	tokens      atomic.Pointer[[]string]
	guesses     guesses
	largeBodies chan struct{}
	hub         hub
	livePaths   map[string]bool
}

type timeouts struct{ header, request, idle, stall, shutdown time.Duration }

// New returns a server with all its routes.
func New(opts Options) *Server {
	s := &Server{
		opts:        opts,
		echo:        echo.New(),
		timeouts:    timeouts{header: 10 * time.Second, request: 2 * time.Minute, idle: 2 * time.Minute, stall: time.Minute, shutdown: 5 * time.Second},
		largeBodies: make(chan struct{}, maxLargeBodies),
	}
	s.hub, s.livePaths = hub{draw: s.draw, audiences: map[view]*audience{}}, map[string]bool{}
	s.tokens.Store(&opts.Tokens)
	s.echo.IPExtractor = echo.ExtractIPFromXFFHeader() // believes only proxies on private networks
	s.echo.Logger.SetOutput(io.Discard)
	s.echo.HTTPErrorHandler = s.reportError
	s.echo.Pre(s.logRequest, recoverPanic, secureHeaders(opts.Tiles), trimTrailingSlash)
	if s.isOpen() {
		s.echo.Pre(s.requireLocal)
	}
	s.routes()
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.echo.ServeHTTP(w, r) }

// Serve answers on listener until ctx ends. Requests under way then get a few
// seconds to finish before they are cut off.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	// Only this ends the handlers of hijacked connections.
	requests, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	server := &http.Server{
		Handler:           s,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ErrorLog:          slog.NewLogLogger(s.opts.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: s.timeouts.header,
		ReadTimeout:       s.timeouts.request,
		IdleTimeout:       s.timeouts.idle,
	}
	if s.opts.TokenFile != "" {
		go s.followTokenFile(requests)
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(pacedListener{listener, s.timeouts.stall}) }()
	select {
	case err := <-failed:
		return errors.Join(fmt.Errorf("serve HTTP: %w", err), server.Close())
	case <-ctx.Done():
	}

	grace, cancelGrace := context.WithTimeout(requests, s.timeouts.shutdown)
	defer cancelGrace()
	if server.Shutdown(grace) != nil {
		s.opts.Log.Warn("cutting off unfinished requests")
		return server.Close()
	}
	return nil
}
