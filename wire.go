package main

import (
	"context"
	"maps"
	"time"

	"freshet/core/auth"
	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/core/ledger"
	"freshet/core/outbox"
	"freshet/core/store"
	"freshet/core/submission"
	"freshet/handlers"
	"freshet/web"
)

// firstBackoff is the wait before any second attempt.
const firstBackoff = time.Second

// wire builds the features, which add their jobs and ticks to a.jobs, and hands
// them to the web server.
func (a *app) wire(ctx context.Context) (err error) {
	c, site := a.config, handlers.Site{PublicURL: a.publicURL, Demo: a.demo}
	o := web.Options{PublicURL: a.publicURL, Log: a.log, Pages: web.Pages{Error: site.Error, SignIn: site.SignIn}, OpenTrigger: c.Sync.OpenRoutes}
	o.Tiles, o.Demo, o.Jobs, o.Ready, o.Version = c.Server.Tiles, a.demo, a.jobs, a.node.Ready, version()
	o.Sessions, o.Submissions = auth.NewSessions(a.db), submission.NewStore(a.db)
	if o.Tokens, o.TokenFile, err = a.adminTokens(ctx); err != nil {
		return err
	}
	stores, err := c.openStores()
	if err != nil {
		return err
	}
	vault, err := c.Ledger.openStore(stores, c.Storage.DataDir)
	if err != nil {
		return err
	}
	if o.Outbox, err = outbox.New(a.outboxConfig(), a.db, a.jobs, a.log); err != nil {
		return err
	}
	if o.Extracts, err = extract.New(ctx, a.extractConfig(stores, o.Outbox), a.db, a.jobs, a.log); err != nil {
		return err
	}
	if o.Syncs, err = filesync.New(a.syncConfig(stores, vault, o.Outbox), a.db, a.jobs, a.log); err != nil {
		return err
	}
	if o.Ledger, err = ledger.New(ctx, a.ledgerConfig(vault), a.db, o.Outbox, a.jobs, a.log); err != nil {
		return err
	}
	a.features, a.web = o, web.New(o)
	return nil
}

func (a *app) outboxConfig() outbox.Config {
	c := a.config.Outbox
	return outbox.Config{Destinations: c.all(), Keep: c.Keep, Backoff: firstBackoff, UserAgent: a.config.OSM.userAgent()}
}

func (a *app) extractConfig(stores map[string]store.Store, box *outbox.Outbox) extract.Config {
	storage, osm := a.config.Storage, a.config.OSM
	stores = maps.Clone(stores)
	delete(stores, a.config.Ledger.Store)
	return extract.Config{
		DataDir: storage.DataDir, MinFreeDisk: storage.MinFreeDisk, PublicURL: a.publicURL.String(), UserAgent: osm.userAgent(),
		IndexURL: osm.IndexURL, ReplicationURL: osm.ReplicationURL, Source: osm.Source, SourceCheck: osm.SourceCheck,
		Workers: osm.Workers, KeepVersions: osm.KeepVersions, KeepDiffs: osm.KeepDiffs, FoldAfter: int64(osm.FoldAfter),
		MaxDownload: osm.MaxDownload, Stores: stores, Outbox: box,
	}
}

func (a *app) syncConfig(stores map[string]store.Store, vault store.Store, box *outbox.Outbox) filesync.Config {
	c := a.config.Sync
	return filesync.Config{
		DataDir: a.config.Storage.DataDir, Stores: stores, Source: c.Source, Destination: c.Destination, Ledger: vault, Outbox: box,
		BatchSize: c.BatchNumber, MaxConcurrency: c.MaxConcurrency, Workers: c.Workers, Backoff: firstBackoff, Keep: c.Keep,
		Blacklist: c.Blacklist, Manager: filesync.ManagerConfig(c.Manager), MinFreeDisk: a.config.Storage.MinFreeDisk,
	}
}

func (a *app) ledgerConfig(vault store.Store) ledger.Config {
	c := a.config.Ledger
	topics, _ := a.config.Outbox.topics()
	return ledger.Config{
		DataDir: a.config.Storage.DataDir, UserAgent: a.config.OSM.userAgent(), Servers: c.Servers, Store: vault, Topics: topics,
		Fallback: c.Fallback, MaxAge: c.MaxAge, Poll: c.Poll, SnapshotCheck: c.SnapshotCheck, Backoff: firstBackoff,
		MinFreeDisk: a.config.Storage.MinFreeDisk,
	}
}
