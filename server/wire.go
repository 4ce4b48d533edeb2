package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"

	"freshet/core/auth"
	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/core/jobs"
	"freshet/core/ledger"
	"freshet/core/outbox"
	"freshet/core/settings"
	"freshet/core/submission"
	"freshet/handlers"
	"freshet/web"
)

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
		Features: f, Tokens: tokens, TokenFile: tokenFile, Sessions: auth.NewSessions(node.DB), OpenTrigger: c.OpenTrigger, Log: c.Log,
	}), nil
}

// newFeatures opens the stores and builds the features, which add their jobs and ticks to runner.
func newFeatures(ctx context.Context, c Config, database *db.DB, runner *jobs.Runner) (f handlers.Overview, err error) {
	f.Site = handlers.Site{PublicURL: c.PublicURL, Version: c.Version, Tiles: c.Tiles, Demo: c.Demo, Submissions: submission.NewStore(database)}
	f.Ledger.Site, f.Jobs, f.Ready = f.Site, runner, runner.Node.Ready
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
