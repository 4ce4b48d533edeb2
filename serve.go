package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"syscall"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/jobs"
	"freshet/handlers"
	"freshet/web"
)

type serveCommand struct {
	Config
}

// Validate is called by kong, for what no one setting can tell.
func (c *serveCommand) Validate() error { return c.Ledger.checkHosts() }

// Run serves until ctx ends.
func (c *serveCommand) Run(ctx context.Context, command *kong.Context) error {
	log := c.Log.logger(command.Stderr)
	settingsOf(command.Model.Node).warnOfSlips(log)
	a := &app{config: c.Config, log: log, stdout: command.Stdout}
	return a.serve(ctx, func() error { return nil })
}

// app is the server and all that it owns: Open it, Run it, and Close it even if
// either failed.
type app struct {
	config Config
	log    *slog.Logger
	stdout io.Writer
	demo   *handlers.Demo // nil outside a demo

	listener  net.Listener
	publicURL *url.URL
	node      *cluster.Node
	db        *db.DB
	jobs      *jobs.Runner
	features  web.Options
	web       *web.Server
}

// serve does all three, and calls prepare before it runs.
func (a *app) serve(ctx context.Context, prepare func() error) error {
	err := a.Open(ctx)
	if err == nil {
		err = prepare()
	}
	if err == nil {
		err = a.Run(ctx)
	} else if ctx.Err() != nil {
		err = nil // told to stop while starting
	}
	return errors.Join(err, a.Close())
}

// Open takes the port and the database, and builds the rest on them. The port
// comes first, so that a busy one leaves nothing on disk.
func (a *app) Open(ctx context.Context) (err error) {
	if a.listener, err = listen(ctx, a.config.Server.Listen); err != nil {
		return err
	}
	a.publicURL = cmp.Or(a.config.Server.PublicURL, urlOf(a.listener.Addr()))
	if a.node, err = cluster.Open(ctx, a.config.Storage.DatabaseURL, a.config.Storage.DataDir); err != nil {
		return err
	}
	a.db = a.node.DB
	if a.jobs, err = jobs.New(ctx, a.node, a.log); err != nil {
		return err
	}
	a.node.PublicURL = a.publicURL.String()
	return a.wire(ctx)
}

// Run serves and works until ctx ends or either half fails.
func (a *app) Run(ctx context.Context) error {
	a.log.Info("listening", "url", urlOf(a.listener.Addr()).String(), "public_url", a.publicURL.String(), "data_dir", a.config.Storage.DataDir, "seat", a.node.Dir.Number)
	halves, ctx := errgroup.WithContext(ctx)
	halves.Go(func() error { return a.jobs.Run(ctx) })
	select { // early callers wait on the open port, instead of finding the node not ready
	case <-a.jobs.Joined():
	case <-ctx.Done():
	}
	halves.Go(func() error { return a.web.Serve(ctx, a.listener) })
	<-ctx.Done()
	a.log.Info("stopping")
	return halves.Wait()
}

// Close gives up whatever Open took.
func (a *app) Close() error {
	if a.listener != nil {
		_ = a.listener.Close() // Run, if it was reached, has closed it already
	}
	if a.node != nil {
		return a.node.Close()
	}
	return nil
}

func listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use; stop the program that has it, or choose another address with --listen", address)
	}
	return listener, err
}

// urlOf returns the URL that reaches a listener from this machine.
func urlOf(address net.Addr) *url.URL {
	if tcp := address.(*net.TCPAddr); tcp.IP == nil || tcp.IP.IsUnspecified() {
		return &url.URL{Scheme: "http", Host: "localhost:" + strconv.Itoa(tcp.Port)}
	}
	return &url.URL{Scheme: "http", Host: address.String()}
}
