// Package server builds a running Freshet: the port, the node, its jobs, the features
// and the web server.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"freshet/core/cluster"
	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/core/jobs"
	"freshet/core/ledger"
	"freshet/core/outbox"
	"freshet/core/store"
	"freshet/handlers"
)

// Config is the settings, sorted by who needs them.
type Config struct {
	Listen, AdminToken, OldToken string
	PublicURL                    *url.URL // nil is the listen address
	DatabaseURL, DataDir         string
	Stores                       map[string]store.Spec
	LedgerStore                  string
	Tiles, Version               string
	OpenTrigger                  bool

	// The server adds the stores, the outbox and the public URL to these.
	Outbox   outbox.Config
	Extracts extract.Config
	Syncs    filesync.Config
	Ledger   ledger.Config

	Log     *slog.Logger
	Stdout  io.Writer
	Demo    *handlers.Demo                // nil outside a demo
	Prepare func(handlers.Overview) error // if set, it is called before any job or request runs
}

// Run serves until ctx ends or a part fails. It takes the port first, so that a busy
// one leaves nothing on disk.
func Run(ctx context.Context, c Config) (err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is already in use; stop the program that has it, or choose another address with --listen", c.Listen)
	} else if err != nil {
		return unlessStopped(ctx, err)
	}
	defer listener.Close()
	c.PublicURL = cmp.Or(c.PublicURL, urlOf(listener.Addr()))

	node, err := cluster.Open(ctx, c.DatabaseURL, c.DataDir)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	node.PublicURL = c.PublicURL.String()
	runner, err := jobs.New(ctx, node, c.Log)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	site, err := wire(ctx, c, listener.Addr(), node, runner)
	if err != nil {
		return unlessStopped(ctx, err)
	}

	c.Log.Info("listening", "url", urlOf(listener.Addr()).String(), "public_url", node.PublicURL, "data_dir", c.DataDir, "seat", node.Dir.Number)
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return runner.Run(ctx) })
	select { // Early callers wait on the open port, instead of finding the node not ready.
	case <-runner.Joined():
	case <-ctx.Done():
	}
	parts.Go(func() error { return site.Serve(ctx, listener) })
	<-ctx.Done()
	c.Log.Info("stopping")
	return parts.Wait()
}

// unlessStopped drops the error of a start that was told to stop.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// CheckHealth asks the server at a listen address of this machine whether it is ready.
func CheckHealth(ctx context.Context, listen string) error {
	address, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, urlOf(address).String()+"/healthz", http.NoBody)
	if err != nil {
		return err
	}
	reply, err := (&http.Client{Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the server is not ready: %s", reply.Status)
	}
	return nil
}

// urlOf returns the URL that reaches a listener from this machine.
func urlOf(address net.Addr) *url.URL {
	if tcp := address.(*net.TCPAddr); tcp.IP == nil || tcp.IP.IsUnspecified() {
		return &url.URL{Scheme: "http", Host: "localhost:" + strconv.Itoa(tcp.Port)}
	}
	return &url.URL{Scheme: "http", Host: address.String()}
}
