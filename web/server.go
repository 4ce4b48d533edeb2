// Package web is Freshet's HTTP server for the routes that package handlers lists. It
// enforces their access rules, keeps live pages up to date, and shapes every error.
//
// A handler sees only requests that passed those rules, with the body parsed and
// within the limit. It reports a failure by returning it: a fault is shown to the
// caller, and anything else is logged and hidden.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/handlers"
)

// Options is what a Server needs.
type Options struct {
	Features handlers.Overview // what the routes call
	// Tokens open the Admin routes: the current one, and then any old ones. With
	// none every route is open, but only to this machine's own pages and programs;
	// see NeedsToken.
	Tokens    []string
	TokenFile string // if set, later changes to it count
	Log       *slog.Logger

	// Requests in a minute, for each address and for each key or signed-in user. 0 is no limit.
	VisitorRate, UserRate int
	// OpenTrigger lets Store Trigger's routes be called without the token.
	OpenTrigger bool
}

// pages renders what the server itself shows to a browser.
type pages struct {
	Error  func(c echo.Context, status int, message string) error
	SignIn func(c echo.Context, status int, next, draft, problem string) error
}

// Server answers HTTP requests.
type Server struct {
	echo      *echo.Echo
	guard     *guard
	pages     pages
	tokenFile string
	timeouts  timeouts
	log       *slog.Logger
}

type timeouts struct{ header, request, idle, stall, shutdown time.Duration }

// New returns a server with all its routes.
func New(opts Options) *Server {
	site := opts.Features.Site
	g := &guard{
		publicURL: site.PublicURL, open: len(opts.Tokens) == 0, openTrigger: opts.OpenTrigger,
		tokens: &tokens{}, accounts: opts.Features.Accounts, extracts: opts.Features.Extracts,
		rates:       newRates(opts.VisitorRate, opts.UserRate),
		largeBodies: make(chan struct{}, maxLargeBodies), uploads: make(chan struct{}, maxUploads),
	}
	g.tokens.valid.Store(&opts.Tokens)
	s := &Server{
		echo: echo.New(), guard: g, pages: pages{site.Error, site.SignIn}, tokenFile: opts.TokenFile, log: opts.Log,
		timeouts: timeouts{header: 10 * time.Second, request: 2 * time.Minute, idle: 2 * time.Minute, stall: time.Minute, shutdown: 5 * time.Second},
	}
	s.echo.IPExtractor = echo.ExtractIPFromXFFHeader() // believes only proxies on private networks
	s.echo.Logger.SetOutput(io.Discard)
	s.echo.HTTPErrorHandler = s.reportError
	s.echo.Pre(s.logRequest, recoverPanic, secureHeaders(site.Tiles), cutSharePrefix, trimTrailingSlash)
	if g.open {
		s.echo.Pre(g.requireLocal)
	} else {
		s.echo.Pre(answerPreflight)
	}

	form := signIn{g, &s.pages, site, opts.Features.Users(), newAttempts()}
	live := sockets{g, &hub{render: s.renderView, broadcasts: map[view]*broadcast{}}}
	for _, route := range handlers.Routes(opts.Features, handlers.ServerHandlers{
		SignInPage: form.page, SignIn: form.submit, SignOut: form.signOut, Accept: form.accept, ChangePassword: form.changePassword, Socket: live.serve,
	}) {
		s.add(route)
	}
	return s
}

// add puts a route behind the steps that each of its requests goes through, in this order.
func (s *Server) add(route handlers.Route) {
	steps := []echo.MiddlewareFunc{s.guard.readBody(route.Fields.MaxBody), s.guard.identify(route), s.guard.enforce(route)}
	if route.Method == http.MethodGet {
		s.echo.Match([]string{http.MethodGet, http.MethodHead}, route.Path, route.Handler, steps...)
	} else {
		s.echo.Add(route.Method, route.Path, route.Handler, append(steps, route.Fields.RefuseOthers, s.record(route))...)
	}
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
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: s.timeouts.header,
		ReadTimeout:       s.timeouts.request,
		IdleTimeout:       s.timeouts.idle,
	}
	if s.tokenFile != "" {
		go s.guard.tokens.follow(requests, s.tokenFile, s.log)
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
		s.log.Warn("cutting off unfinished requests")
		return server.Close()
	}
	return nil
}
