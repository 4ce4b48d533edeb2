package listing

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"freshet/core/fault"
	"freshet/core/filesync/internal/tileset"
	"freshet/core/store"
)

// unreadLevel puts a file that could not be read after every tileset that it may name.
const unreadLevel = 1 << 20

// tilesetGraph holds the tilesets of a listing, by path.
type tilesetGraph map[string]tilesetNode

type tilesetNode struct {
	nested []string // the files it names that may be tilesets
	unread bool
}

// levels gives each tileset a level above those of all that it names; other files
// have level 0. Tilesets that name each other get the order in which they are met.
func (g tilesetGraph) levels(first string) map[string]int64 {
	levels := make(map[string]int64, len(g))
	var levelOf func(string) int64
	levelOf = func(name string) int64 {
		node, isTileset := g[name]
		if level, met := levels[name]; met || !isTileset {
			return level
		}
		levels[name] = 0
		level := int64(1)
		if node.unread {
			level = unreadLevel
		}
		for _, nested := range node.nested {
			level = max(level, levelOf(nested)+1)
		}
		levels[name] = level
		return level
	}
	levelOf(first)
	for name := range g {
		levelOf(name)
	}
	return levels
}

// readReferences visits what a tileset names, as paths in its store.
func readReferences(ctx context.Context, source store.FileSet, name string, visit func(tileset.Reference) error) error {
	body, _, err := source.Open(ctx, name)
	if err != nil {
		return err
	}
	defer body.Close()
	return tileset.References(body, func(r tileset.Reference) error {
		return visit(tileset.Reference{Path: path.Join(path.Dir(name), r.Path)})
	})
}

// Failed holds why files did not reach the destination, by path.
type Failed map[string]error

// heldBack is why a tileset was not copied. It is as transient as its cause.
type heldBack struct {
	named string
	cause error
}

func (h heldBack) Error() string {
	return fmt.Sprintf("it was held back, since it refers to %q, which could not be copied", h.named)
}

func (h heldBack) Unwrap() error { return h.cause }

// HoldBack returns an error for each tileset that names one of the files, or of which
// that cannot be told, and nil for the others.
func (failed Failed) HoldBack(ctx context.Context, from store.Store, tilesets ...string) []error {
	errs := make([]error, len(tilesets))
	var readers errgroup.Group
	readers.SetLimit(readersAtOnce)
	for i, name := range tilesets {
		readers.Go(func() error {
			defer fault.Recover(&errs[i])
			errs[i] = failed.check(ctx, from, name)
			return nil
		})
	}
	_ = readers.Wait() // the errors are in errs
	return errs
}

func (failed Failed) check(ctx context.Context, from store.Store, name string) error {
	if len(failed) == 0 {
		return nil
	}
	source, err := from.Begin(ctx, readOnlyTag)
	if err != nil {
		return err
	}
	defer source.Close()
	err = readReferences(ctx, source, name, func(r tileset.Reference) error {
		// What failed may be a folder that could not be read.
		for end := len(r.Path); end > 0; end = strings.LastIndexByte(r.Path[:end], '/') {
			if err := failed.find(tileset.Reference{Path: r.Path[:end]}); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, tileset.ErrMalformed) {
		return nil
	}
	return err
}

func (failed Failed) find(r tileset.Reference) error {
	if cause := failed[r.Path]; cause != nil {
		return heldBack{r.Path, cause}
	}
	if r.IsTemplate() {
		pattern := r.Pattern()
		for path, cause := range failed {
			if pattern.MatchString(path) {
				return heldBack{path, cause}
			}
		}
	}
	return nil
}
