package listing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"freshet/core/fault"
	"freshet/core/filesync/internal/tileset"
	"freshet/core/store"
	"freshet/core/units"
)

const (
	maxMissing    = 10_000
	readersAtOnce = 16
	readOnlyTag   = "references" // file sets that write nothing may share a tag
)

// crawl finds the tilesets of a listing, and which of them name which. Those that
// the request's own tileset leads to are also checked for files that the source lacks.
type crawl struct {
	source store.FileSet
	folder string // all of whose files are in listed
	seed   maphash.Seed
	listed []uint64 // the sorted hashes of paths: 8 bytes a file
	unread []string // folders whose files could not be listed
	retry  func(context.Context, func() error) error

	mu       sync.Mutex
	seen     map[uint64]bool // files that were queued, and files that are not listed
	queue    []string
	tilesets tilesetGraph
	missing  []Failure
	firstErr error // of the check
}

// Model names the tileset whose references are checked.
type Model struct {
	Tileset  string // below the source's folder
	Required bool   // whether it counts as missing if the source lacks it
	Files    int64  // about how many the listing has
}

// Tilesets is what a crawl found.
type Tilesets struct {
	Levels  map[string]int64 // by path; see File.Level
	Missing []Failure        // the files that the model names and the source lacks
	Warning string           // empty if the check found nothing amiss
}

// Crawl reads the model's tileset, the JSON files of a listing that holds a model,
// and all that they name and that may be a tileset. Other listings of JSON are
// spared a second read of every file. Each read goes through retry.
func (s Source) Crawl(ctx context.Context, spool Spool, model Model, retry func(context.Context, func() error) error) (Tilesets, error) {
	source, err := s.Store.Begin(ctx, readOnlyTag)
	if err != nil {
		return Tilesets{}, err
	}
	defer source.Close()
	c := &crawl{source: source, folder: Join(s.Folder, ""), seed: maphash.MakeSeed(), retry: retry, seen: map[uint64]bool{}, tilesets: tilesetGraph{}}
	top := c.folder + model.Tileset
	var hasTop, hasModel bool
	c.listed = make([]uint64, 0, model.Files)
	err = spool.Read(func(f File) error {
		if f.Type == store.Folder {
			if f.Problem != "" {
				c.unread = append(c.unread, f.Path)
			}
			return nil
		}
		c.listed = append(c.listed, c.hash(f.Path))
		hasTop = hasTop || f.Path == top
		hasModel = hasModel || hasTop || tileset.SuggestsModel(f.Path)
		return nil
	})
	if err != nil {
		return Tilesets{}, err
	}
	slices.Sort(c.listed)
	if hasTop {
		c.enqueue(top)
		c.readQueued(ctx, true)
	} else if model.Required {
		c.missing = []Failure{{top, "it is the request's tilesetFilename, but the source lacks it"}}
	}
	if hasModel {
		err = c.readOthers(ctx, spool, s.Wants)
	}
	return Tilesets{c.tilesets.levels(top), c.missing, c.warning()}, cmp.Or(err, ctx.Err())
}

// readOthers finds the models that the request does not name, such as those of a
// folder of many.
func (c *crawl) readOthers(ctx context.Context, spool Spool, wanted func(File) bool) error {
	err := spool.Read(func(f File) error {
		if tileset.IsJSON(f.Path) && f.Problem == "" && f.Type == store.RegularFile && wanted(f) {
			c.enqueue(f.Path)
		}
		if len(c.queue) >= chunkFiles {
			c.readQueued(ctx, false)
		}
		return ctx.Err()
	})
	c.readQueued(ctx, false)
	return err
}

func (c *crawl) hash(path string) uint64 { return maphash.String(c.seed, path) }

// markSeen reports whether the name is new.
func (c *crawl) markSeen(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	hash := c.hash(name)
	seen := c.seen[hash]
	c.seen[hash] = true
	return !seen
}

func (c *crawl) enqueue(name string) {
	if c.markSeen(name) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.queue = append(c.queue, name)
	}
}

// readQueued reads the queued files, and those that they lead to.
func (c *crawl) readQueued(ctx context.Context, check bool) {
	for len(c.queue) > 0 && ctx.Err() == nil {
		names := c.queue
		c.queue = nil
		var readers errgroup.Group
		readers.SetLimit(readersAtOnce)
		for _, name := range names {
			readers.Go(func() error {
				c.read(ctx, name, check)
				return nil
			})
		}
		_ = readers.Wait() // read records its errors
	}
}

func (c *crawl) read(ctx context.Context, name string, check bool) {
	nested, namesFiles := map[string]bool{}, false
	err := c.retry(ctx, func() (err error) {
		defer fault.Recover(&err)
		return readReferences(ctx, c.source, name, func(r tileset.Reference) error {
			namesFiles = true
			switch _, listed := slices.BinarySearch(c.listed, c.hash(r.Path)); {
			case listed && !tileset.IsTile(r.Path):
				nested[r.Path] = true
				c.enqueue(r.Path)
			case !listed && check && !r.IsTemplate():
				c.checkUnlisted(ctx, name, r.Path)
			}
			return nil
		})
	})
	malformed := errors.Is(err, tileset.ErrMalformed)
	c.mu.Lock()
	defer c.mu.Unlock()
	if unread := err != nil && !malformed; namesFiles || unread {
		c.tilesets[name] = tilesetNode{slices.Sorted(maps.Keys(nested)), unread}
	}
	if check && (!malformed || namesFiles || tileset.IsJSON(name)) {
		c.noteError(name, err)
	}
}

// noteError keeps the first error. The caller holds the lock.
func (c *crawl) noteError(name string, err error) {
	if err != nil && c.firstErr == nil {
		c.firstErr = fmt.Errorf("the references of %s could not be checked: %w", name, err)
	}
}

// checkUnlisted records a file that the source lacks. The copy is no worse than the
// source for it, so it neither fails the job nor holds back the tileset.
func (c *crawl) checkUnlisted(ctx context.Context, referrer, name string) {
	c.mu.Lock()
	enough := len(c.missing) >= maxMissing
	c.mu.Unlock()
	if enough || slices.ContainsFunc(c.unread, func(folder string) bool { return Within(name, folder) }) || !c.markSeen(name) {
		return
	}
	err := fs.ErrNotExist
	if !strings.HasPrefix(name, c.folder) && store.CheckPath(name) == nil {
		// A neighbouring folder is another job's to copy and to check.
		_, err = c.source.Stat(ctx, name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !errors.Is(err, fs.ErrNotExist) {
		c.noteError(referrer, err)
	} else if len(c.missing) < maxMissing {
		c.missing = append(c.missing, Failure{name, referrer + " refers to it, but the source lacks it"})
	}
}

// warning is "" if the check found nothing amiss.
func (c *crawl) warning() string {
	var parts []string
	if len(c.missing) > 0 {
		parts = append(parts, fmt.Sprintf("the model refers to %s that the source lacks", units.Counted(len(c.missing), "file")))
	}
	err := c.firstErr
	if len(c.missing) == maxMissing {
		err = cmp.Or(err, errors.New("the check stopped there"))
	}
	if err != nil {
		parts = append(parts, err.Error())
	}
	return strings.Join(parts, "; ")
}
