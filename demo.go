package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/alecthomas/kong"

	"freshet/core/demo/standin"
	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/handlers"
)

// demoCommand takes no setting that could lead it to real data.
type demoCommand struct {
	Listen    string   `type:"address" default:"127.0.0.1:1234" help:"Address to serve on. Port 0 picks a free one."`
	PublicURL *url.URL `type:"base-url" placeholder:"URL" help:"Base of every link. By default, the listen address."`
}

// Run serves from a temporary folder until ctx ends.
func (c *demoCommand) Run(ctx context.Context, command *kong.Context) (err error) {
	dir, err := os.MkdirTemp("", "freshet-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	outside := standin.NewOutside()
	host := httptest.NewServer(outside)
	defer host.Close()
	go outside.Run(ctx)

	a := &app{stdout: command.Stdout, demo: &handlers.Demo{TopicOn: outside.TopicOn, SetTopic: outside.SetTopic}}
	if a.config, err = c.config(dir, host.URL, outside); err != nil {
		return err
	}
	a.log = a.config.Log.logger(command.Stderr)
	return a.serve(ctx, func() error {
		err := a.seedDemo(ctx, filepath.Join(dir, inboxStore))
		if err == nil {
			fmt.Fprintf(a.stdout, "The demo is at %s. Its data is generated, and goes when you stop it with Ctrl-C.\n", a.publicURL)
		}
		return err
	})
}

func (c *demoCommand) config(dir, host string, outside *standin.Outside) (config Config, err error) {
	err = kong.ApplyDefaults(&config, settingOptions()...)
	config.Server = ServerConfig{Listen: c.Listen, PublicURL: c.PublicURL}
	config.Storage.DataDir = dir
	config.OSM.IndexURL, config.OSM.ReplicationURL = host+standin.IndexPath, host+standin.FeedPath
	config.Sync.Stores = storeSpecs{}
	for _, name := range []string{inboxStore, syncedStore, "content"} {
		config.Sync.Stores[name] = folderSpec(filepath.Join(dir, name))
		err = errors.Join(err, os.Mkdir(filepath.Join(dir, name), 0o750))
	}
	config.Ledger.Servers, config.Ledger.Store, config.Ledger.Poll = []string{host + standin.CatalystPath}, "content", time.Second
	config.Outbox.Topic, config.Outbox.EventsTopic = outside.DeploymentTopic, outside.EventTopic
	config.Outbox.Endpoint, config.Outbox.key = host, "demo"
	return config, err
}

// seedDemo adds some tasks and a sync, and leaves a larger model for the user to copy.
func (a *app) seedDemo(ctx context.Context, inbox string) error {
	errs := []error{standin.WriteModel(filepath.Join(inbox, "harbour"), 300), standin.WriteModel(filepath.Join(inbox, "city"), 10_000)}
	for _, task := range [][2]string{
		{"town", standin.TownRegion},
		{"old_quarter", "POLYGON((14.87 55.1, 14.9 55.085, 14.935 55.1, 14.93 55.135, 14.9 55.15, 14.875 55.135, 14.87 55.1))"},
		{"baltic_coast", "POLYGON((12.2 54.3, 14.4 53.7, 16.6 54.4, 16.4 56.2, 13.9 56.4, 12.3 55.7, 12.2 54.3))"},
	} {
		_, err := a.features.Extracts.Create(ctx, extract.Request{Name: &task[0], Coverage: &task[1], Interval: new("3")})
		errs = append(errs, err)
	}
	_, err := a.features.Syncs.Start(ctx, filesync.Request{Path: "harbour"})
	return errors.Join(append(errs, err)...)
}
