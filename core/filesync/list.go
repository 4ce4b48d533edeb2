package filesync

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"freshet/core/disk"
	"freshet/core/store"
)

// listAndBatch leaves the job with all its batches, and the tileset checked.
func (p *plan) listAndBatch(ctx context.Context) error {
	from, to, err := p.ends(p.job)
	if err != nil {
		return verdict{err}
	}
	if err := p.dropBatches(ctx); err != nil {
		return err
	}
	if !p.job.external {
		if err := p.probe(ctx, to); err != nil {
			return err
		}
	}
	if !p.spool.exists() {
		if err := p.persist(ctx, store.Transient, func() error { return p.list(ctx, from) }); err != nil {
			return err
		}
	}
	found, err := p.crawl(ctx, from)
	if err != nil {
		return err
	}
	return p.batch(ctx, from, found)
}

// probe asks once whether the destination is empty, which spares asking about
// each file. A refusal must not pass for "empty", or everything is copied again.
func (p *plan) probe(ctx context.Context, to store.Store) error {
	return p.persist(ctx, store.Transient, func() error {
		occupied, err := to.Probe(ctx, p.job.DestinationPath)
		if err != nil {
			return failf("the destination cannot be listed: %w", err)
		}
		p.job.fresh = !occupied
		return nil
	})
}

func (p *plan) list(ctx context.Context, from store.Store) error {
	err := disk.MakeDir(p.spoolFolder())
	if err == nil {
		err = p.spool.write(p.cfg.minFree(), func(add func(file) error) error {
			if p.order.Paths != nil {
				return p.addNamed(ctx, from, add)
			}
			return p.addListed(ctx, from, add)
		})
	}
	switch {
	case err == nil:
		return nil
	case store.DiskFull(err):
		return outOfSpace(err)
	case errors.Is(err, fs.ErrNotExist) && p.job.Files.Listed == 0:
		return failf("the source %s does not exist: %w", from.URL(p.job.Path), err)
	}
	return failf("the listing of %s failed after %s: %w", from.URL(p.job.Path), files(p.job.Files.Listed), err)
}

func (p *plan) addListed(ctx context.Context, from store.Store, add func(file) error) error {
	p.job.Files.Listed = 0
	shown := time.Now()
	return from.List(ctx, p.job.Path, func(e store.Entry) error {
		if p.job.Files.Listed++; time.Since(shown) > watchInterval {
			// The count is only for show, and batching sets it again.
			_ = p.set(ctx, `stage = $2, files_listed = $3`, listing, p.job.Files.Listed)
			shown = time.Now()
		}
		return add(fileOf(e))
	})
}

// addNamed takes the paths as below the job's folder. Store Trigger's begin with
// that folder instead, which is understood unless it holds one of its own name.
func (p *plan) addNamed(ctx context.Context, from store.Store, add func(file) error) error {
	folder := p.job.Path
	if folder != "" && !slices.ContainsFunc(p.order.Paths, func(path string) bool { return !strings.HasPrefix(path, folder+"/") }) {
		if nested, err := from.Probe(ctx, below(folder, folder)); err != nil {
			return err
		} else if !nested {
			folder = ""
		}
	}
	for _, path := range p.order.Paths {
		if err := add(file{Path: below(folder, path), Named: true}); err != nil {
			return err
		}
	}
	return nil
}
