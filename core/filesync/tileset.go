package filesync

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"path"
	"slices"
	"strings"

	"freshet/core/db"
	"freshet/core/filesync/internal/tileset"
	"freshet/core/store"
)

const maxMissing = 10_000

var errTooManyMissing = errors.New("the check stopped there")

// crawl follows a model's references from its tileset through those it names.
type crawl struct {
	source store.Batch
	folder string // all of whose files are in listed

	seed    maphash.Seed
	listed  []uint64        // the sorted hashes of paths: 8 bytes a file
	seen    map[uint64]bool // tilesets, and files that are not listed
	queue   []string
	missing []Failure
}

// checkTileset records the files that the model refers to and the source lacks.
// The copy is no worse for them, so they do not fail the job.
func (p *plan) checkTileset(ctx context.Context, from store.Store) error {
	if p.order.Tileset == "" {
		return nil
	}
	c := &crawl{folder: below(p.job.Path, ""), seed: maphash.MakeSeed(), seen: map[uint64]bool{}}
	top, hasTop := c.folder+p.order.Tileset, false
	err := p.spool.read(func(f file) error {
		c.listed, hasTop = append(c.listed, c.hash(f.Path)), hasTop || f.Path == top
		return nil
	})
	if err != nil {
		return err
	}
	var trouble error
	if slices.Sort(c.listed); hasTop {
		trouble = c.run(ctx, from, p.attempt, top)
	} else if p.job.product != "" {
		c.missing = []Failure{{top, "it is the request's tilesetFilename, but the source lacks it"}}
	}
	warning := describeCrawl(len(c.missing), trouble)
	if warning == "" {
		return nil
	}
	return p.step(ctx, func(tx *db.Tx, j Job) error {
		if err := addFailures(ctx, tx, j, 0, c.missing); err != nil {
			return err
		}
		return update(ctx, tx, j, `files_missing = $2, warning = $3`, len(c.missing), db.Text(warning))
	})
}

func describeCrawl(missing int, trouble error) string {
	var parts []string
	if missing > 0 {
		parts = append(parts, fmt.Sprintf("the model refers to %s that the source lacks", files(int64(missing))))
	}
	if trouble != nil {
		parts = append(parts, trouble.Error())
	}
	return strings.Join(parts, "; ")
}

func (c *crawl) hash(path string) uint64 { return maphash.String(c.seed, path) }

// run goes on past a tileset that it cannot read, and returns the first such error.
func (c *crawl) run(ctx context.Context, from store.Store, tag, top string) (trouble error) {
	var err error
	if c.source, err = from.Begin(ctx, tag); err != nil {
		return err
	}
	defer c.source.Close()
	for c.queue, c.seen[c.hash(top)] = []string{top}, true; len(c.queue) > 0 && ctx.Err() == nil; c.queue = c.queue[1:] {
		switch err := c.read(ctx, c.queue[0]); {
		case errors.Is(err, errTooManyMissing):
			return errTooManyMissing
		case err != nil && trouble == nil:
			trouble = fmt.Errorf("the references of %s could not be checked: %w", c.queue[0], err)
		}
	}
	return trouble
}

func (c *crawl) read(ctx context.Context, name string) error {
	body, _, err := c.source.Open(ctx, name)
	if err != nil {
		return err
	}
	defer body.Close()
	return tileset.References(body, func(reference string) error {
		return c.check(ctx, name, path.Join(path.Dir(name), reference))
	})
}

func (c *crawl) check(ctx context.Context, referrer, name string) error {
	hash := c.hash(name)
	_, there := slices.BinarySearch(c.listed, hash)
	if c.seen[hash] || there && !strings.EqualFold(path.Ext(name), ".json") {
		return nil
	}
	if c.seen[hash] = true; there {
		c.queue = append(c.queue, name)
		return nil
	}
	if !strings.HasPrefix(name, c.folder) && store.CheckPath(name) == nil {
		// A neighbouring folder is another job's to copy and to check.
		if _, err := c.source.Stat(ctx, name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if c.missing = append(c.missing, Failure{name, referrer + " refers to it, but the source lacks it"}); len(c.missing) == maxMissing {
		return errTooManyMissing
	}
	return nil
}
