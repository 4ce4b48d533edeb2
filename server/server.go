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
	"maps"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"freshet/core/auth"
	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/core/jobs"
	"freshet/core/ledger"
	"freshet/core/outbox"
	"freshet/core/settings"
	"freshet/core/store"
	"freshet/core/submission"
	"freshet/handlers"
	"freshet/web"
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
	VisitorRate, UserRate        int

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

// PublicURL returns the one that a server with these settings has.
func PublicURL(set *url.URL, listen string) (*url.URL, error) {
	if set != nil {
		return set, nil
	}
	address, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return nil, err
	}
	return urlOf(address), nil
}

// urlOf returns the URL that reaches a listener from this machine.
func urlOf(address net.Addr) *url.URL {
	if tcp := address.(*net.TCPAddr); tcp.IP == nil || tcp.IP.IsUnspecified() {
		return &url.URL{Scheme: "http", Host: "localhost:" + strconv.Itoa(tcp.Port)}
	}
	return &url.URL{Scheme: "http", Host: address.String()}
}

// wire builds the features and hands them to the web server.
func wire(ctx context.Context, c Config, listening net.Addr, node *cluster.Node, runner *jobs.Runner) (*web.Server, error) {
	tokens, tokenFile, err := adminTokens(ctx, c, listening, node.DB)
	if err != nil {
		return nil, err
	}
	f, err := newFeatures(ctx, c, node.DB, runner)
	if err == nil && c.Prepare != nil {
		err = c.Prepare(f)
	}
	if err != nil {
		return nil, err
	}
	return web.New(web.Options{
		Features: f, Tokens: tokens, TokenFile: tokenFile, VisitorRate: c.VisitorRate, UserRate: c.UserRate, OpenTrigger: c.OpenTrigger, Log: c.Log,
	}), nil
}

// newFeatures opens the stores and builds the features, which add their jobs and ticks to runner.
func newFeatures(ctx context.Context, c Config, database *db.DB, runner *jobs.Runner) (f handlers.Overview, err error) {
	f.Site = handlers.Site{PublicURL: c.PublicURL, Version: c.Version, Tiles: c.Tiles, Demo: c.Demo, Submissions: submission.NewStore(database)}
	f.Ledger.Site, f.Jobs, f.Ready, f.Accounts = f.Site, runner, runner.Node.Ready, auth.New(database)
	runner.OnLeader("prune the audit log", time.Hour, f.Accounts.Audit.Prune)
	stores, err := settings.OpenStores(c.Stores, c.Syncs.Source, c.Syncs.Destination, c.DataDir)
	if err != nil {
		return f, err
	}
	if c.Ledger.Store, err = settings.OpenLedgerStore(stores, c.LedgerStore, c.Ledger.Servers, c.DataDir); err != nil {
		return f, err
	}
	if f.Ledger.Outbox, err = outbox.New(c.Outbox, database, runner, c.Log); err != nil {
		return f, err
	}
	c.Extracts.Stores, c.Extracts.Outbox, c.Extracts.PublicURL = maps.Clone(stores), f.Ledger.Outbox, c.PublicURL.String()
	delete(c.Extracts.Stores, c.LedgerStore) // only the ledger may write there
	if f.Extracts, err = extract.New(ctx, c.Extracts, database, runner, c.Log); err != nil {
		return f, err
	}
	c.Syncs.Stores, c.Syncs.Outbox, c.Syncs.Ledger = stores, f.Ledger.Outbox, c.Ledger.Store
	if f.Syncs, err = filesync.New(c.Syncs, database, runner, c.Log); err != nil {
		return f, err
	}
	f.Ledger.Service, err = ledger.New(ctx, c.Ledger, database, f.Ledger.Outbox, runner, c.Log)
	return f, err
}

// adminTokens returns none for a server that may stay open, and names the file if
// they come from one. A new token goes to standard output, never to the log.
func adminTokens(ctx context.Context, c Config, listening net.Addr, database *db.DB) (tokens []string, path string, err error) {
	switch {
	case c.AdminToken != "":
		return slices.DeleteFunc([]string{c.AdminToken, c.OldToken}, func(token string) bool { return token == "" }), "", nil
	case c.OldToken != "":
		return nil, "", errors.New("admin-token-old needs admin-token beside it")
	case !web.NeedsToken(listening, c.PublicURL):
		return nil, "", nil
	}
	path = filepath.Join(c.DataDir, auth.TokenFile)
	err = database.Exclusively(ctx, func() (err error) {
		var made bool
		if tokens, made, err = auth.LoadTokens(path); made && err == nil {
			fmt.Fprintf(c.Stdout, "Admin token, shown only this once: %s\n", tokens[0])
		}
		return err
	})
	c.Log.Info("guarded routes need the admin token", "file", path)
	return tokens, path, err
}
