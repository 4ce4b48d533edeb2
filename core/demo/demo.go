// Package demo gives a server generated data, and stand-ins for the servers that it talks to.
package demo

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"freshet/core/demo/standin"
	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/core/retry"
	"freshet/core/settings"
	"freshet/core/store"
)

// Demo is a temporary data folder, and the stand-ins on a loopback port.
type Demo struct {
	*standin.Outside
	URL, Dir string
	Stores   map[string]store.Spec // folders in Dir
}

// Run gives serve a Demo, and removes it when serve returns.
func Run(ctx context.Context, serve func(Demo) error) (err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	d := Demo{Outside: standin.NewOutside(), URL: "http://" + listener.Addr().String(), Stores: map[string]store.Spec{}}
	host := &http.Server{Handler: d.Outside}
	go func() { _ = host.Serve(listener) }() // it ends with Close
	defer host.Close()
	go d.Deploy(ctx)

	if d.Dir, err = os.MkdirTemp("", "freshet-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(d.Dir)) }()
	for _, name := range []string{settings.Inbox, settings.Synced, settings.Content} {
		d.Stores[name] = store.Spec{URL: filepath.Join(d.Dir, name)}
		if err := os.Mkdir(filepath.Join(d.Dir, name), 0o750); err != nil {
			return err
		}
	}
	return serve(d)
}

// Seed adds some extracts and a sync, and leaves a larger model for the user to copy.
func (d Demo) Seed(ctx context.Context, extracts *extract.Service, syncs *filesync.Service) error {
	inbox := filepath.Join(d.Dir, settings.Inbox)
	err := errors.Join(
		standin.WriteModel(filepath.Join(inbox, "harbour"), 300),
		standin.WriteModel(filepath.Join(inbox, "city"), 10_000),
		addExtract(ctx, extracts, "town", standin.TownRegion),
		addExtract(ctx, extracts, "old_quarter", "POLYGON((14.87 55.1, 14.9 55.085, 14.935 55.1, 14.93 55.135, 14.9 55.15, 14.875 55.135, 14.87 55.1))"),
		addExtract(ctx, extracts, "baltic_coast", "POLYGON((12.2 54.3, 14.4 53.7, 16.6 54.4, 16.4 56.2, 13.9 56.4, 12.3 55.7, 12.2 54.3))"),
	)
	if err == nil {
		go d.editOnceCut(ctx, extracts)
		_, err = syncs.Start(ctx, filesync.Request{Path: "harbour"})
	}
	return err
}

// editOnceCut waits for the first versions, since an edit before them would not show as a change.
func (d Demo) editOnceCut(ctx context.Context, extracts *extract.Service) {
	isUncut := func(e extract.Extract) bool { return !e.HasFile() && e.Error == "" }
	for retry.Sleep(ctx, 100*time.Millisecond) {
		if all, err := extracts.List(ctx, extract.Filter{}); err == nil && !slices.ContainsFunc(all, isUncut) {
			d.EditTown(ctx)
		}
	}
}

func addExtract(ctx context.Context, extracts *extract.Service, name, coverage string) error {
	area, err := extract.ParseCoverage(coverage)
	if err == nil {
		_, err = extracts.Create(ctx, extract.Request{Name: &name, Coverage: &area, Interval: new(3 * time.Second)})
	}
	return err
}
