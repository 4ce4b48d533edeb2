package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"freshet/core/fault"
)

// walk is one List or Inventory of a directory. It hands a folder to an idle worker
// or else reads it at once, so that no queue of folders builds up.
type walk struct {
	store     *directory
	top       string
	inventory bool
	group     *errgroup.Group

	mu      sync.Mutex
	visit   func(Entry) error
	stopped error // by visit
}

var entryBuffers = sync.Pool{New: func() any { return new([listChunk]Entry) }}

func (w *walk) run(ctx context.Context) error {
	if err := w.store.checkFolder(w.top); err != nil {
		return failed("list", w.top, err)
	}
	dir, err := w.store.openFolder(w.top)
	switch {
	case w.inventory && errors.Is(err, fs.ErrNotExist):
		return nil
	case !w.inventory && absent(err) && w.top != "":
		return w.store.listFile(w.top, w.visit)
	case err != nil:
		return failed("list", w.top, err)
	}
	line, err := w.store.lineageOf(w.top)
	if err != nil {
		dir.Close()
		return failed("list", w.top, err)
	}
	w.group, ctx = errgroup.WithContext(ctx)
	w.group.SetLimit(listWorkers)
	w.group.Go(fault.Guard(func() error { return w.folder(ctx, dir, w.top, line) }))
	err = w.group.Wait()
	return cmp.Or(w.stopped, err)
}

func (w *walk) folder(ctx context.Context, dir folder, path string, line *lineage) error {
	defer dir.Close()
	empty := true
	err := dir.eachChunk(ctx, func(names []string) error {
		names = slices.DeleteFunc(names, w.passesOver)
		empty = empty && len(names) == 0
		buffer := entryBuffers.Get().(*[listChunk]Entry)
		defer entryBuffers.Put(buffer)
		entries := buffer[:0]
		for _, name := range names {
			entry, err := w.entry(ctx, dir, join(path, name), line)
			if err != nil {
				return failed("list", join(path, name), err)
			}
			if entry.Path != "" {
				entries = append(entries, entry)
			}
		}
		return w.report(entries...)
	})
	if err == nil && path != w.top && (empty || w.inventory) {
		return w.report(Entry{Path: path, Type: Folder})
	}
	return w.reportIfDenied(path, err)
}

func (w *walk) passesOver(name string) bool { return ofServer(name) || !w.inventory && isTemp(name) }

// entry returns no Entry for a folder, which it walks, or for what has just gone.
func (w *walk) entry(ctx context.Context, dir folder, path string, line *lineage) (Entry, error) {
	var st unix.Stat_t
	linked, err := w.stat(dir, path, &st)
	switch {
	case err != nil && (!linked || Transient(err)):
		return Entry{}, ignoreMissing(err)
	case err != nil:
		return entryOf(path, &st, err), nil
	case !isFolder(&st) && w.inventory:
		return Entry{Path: path, Type: typeOf(path, &st), Info: infoOf(&st), SharedInode: sharedInode(&st)}, nil
	case !isFolder(&st):
		return entryOf(path, &st, checkRegular(&st)), nil
	}
	if line, err = line.enter(&st, linked); err != nil {
		return entryOf(path, &st, err), nil
	}
	return Entry{}, w.descend(ctx, dir, path, line)
}

func (w *walk) stat(dir folder, path string, st *unix.Stat_t) (linked bool, err error) {
	if !w.inventory {
		return w.store.stat(dir, path, st)
	}
	_, name := split(path)
	return false, plain(dir.lstat(name, st))
}

func typeOf(path string, st *unix.Stat_t) EntryType {
	if _, name := split(path); isTemp(name) {
		return TempFile
	} else if checkRegular(st) != nil {
		return SpecialFile
	}
	return RegularFile
}

func sharedInode(st *unix.Stat_t) int64 {
	if st.Nlink < 2 {
		return 0
	}
	return int64(st.Ino)
}

func (w *walk) descend(ctx context.Context, parent folder, path string, line *lineage) error {
	_, name := split(path)
	dir, err := parent.openChild(name)
	if !w.inventory && (errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)) {
		dir, err = w.store.openFolder(path) // a link
	}
	if err != nil {
		return w.reportIfDenied(path, plain(err))
	}
	read := fault.Guard(func() error { return w.folder(ctx, dir, path, line) })
	if w.group.TryGo(read) {
		return nil
	}
	return read()
}

// reportIfDenied makes an Entry of a folder that may not be read, so that the walk goes on.
func (w *walk) reportIfDenied(path string, err error) error {
	if errors.Is(err, fs.ErrPermission) && path != w.top {
		return w.report(Entry{Path: path, Type: Folder, Problem: "the folder cannot be read: permission denied"})
	}
	return failed("list", path, err)
}

func (w *walk) report(entries ...Entry) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := 0; i < len(entries) && w.stopped == nil; i++ {
		w.stopped = w.visit(entries[i])
	}
	return w.stopped
}
