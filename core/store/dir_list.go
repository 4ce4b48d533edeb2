package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"freshet/core/fault"
)

const (
	// On NFS each stat is a round trip, so more readers than cores pay.
	listWorkers = 8
	listChunk   = 256
	// Links between sibling folders multiply the paths without ever looping.
	maxNestedLinks = 8
)

var temporaryFile = regexp.MustCompile(`^\.(nfs[0-9a-fA-F]{4,}|freshet-[0-9a-f]{16}\.tmp)$`)

// hidden reports whether a name belongs to the file server or to a file set.
func hidden(name string) bool {
	switch name {
	case ".snapshot", ".zfs", "@eaDir", "lost+found":
		return true
	}
	return name[0] == '.' && temporaryFile.MatchString(name)
}

// eachChunk reads names alone: NFS servers do not always give the entries' types.
func (f folder) eachChunk(ctx context.Context, visit func(names []string) error) error {
	for ctx.Err() == nil {
		names, err := f.Readdirnames(listChunk)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return plain(err)
		}
		if err := visit(names); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (f folder) openChild(name string) (folder, error) {
	fd, err := f.openAt(name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return folder{}, err
	}
	return folder{os.NewFile(uintptr(fd), name), fd}, nil
}

func (f folder) openAt(name string, flags int) (fd int, err error) {
	err = uninterrupted(func() error {
		fd, err = unix.Openat(f.fd, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o666)
		return err
	})
	return fd, err
}

// lineage is a folder and those above it.
type lineage struct {
	id     fileID
	links  int // followed on the way here
	parent *lineage
}

type fileID struct{ device, inode uint64 }

func idOf(st *unix.Stat_t) fileID {
	return fileID{uint64(st.Dev), st.Ino} //nolint:unconvert // Dev is narrower on some systems.
}

func (l *lineage) enter(st *unix.Stat_t, linked bool) (*lineage, error) {
	child := &lineage{id: idOf(st), links: l.links, parent: l}
	if linked {
		child.links++
	}
	if child.links > maxNestedLinks {
		return nil, fmt.Errorf("more than %d symbolic links to folders are nested", maxNestedLinks)
	}
	for ; l != nil && child.links > 0; l = l.parent {
		if l.id == child.id {
			return nil, errLoop
		}
	}
	return child, nil
}

// lineageOf starts at the store's root, so that a link to a folder above the
// listed one is a loop and does not bring in its other children.
func (d *directory) lineageOf(path string) (l *lineage, err error) {
	if path != "" {
		above, _ := split(path)
		if l, err = d.lineageOf(above); err != nil {
			return nil, err
		}
	}
	var st unix.Stat_t
	err = uninterrupted(func() error { return unix.Stat(join(d.root, path), &st) })
	return &lineage{id: idOf(&st), parent: l}, plain(err)
}

func (d *directory) List(ctx context.Context, path string, visit func(Entry) error) error {
	if err := d.checkFolder(path); err != nil {
		return failed("list", path, err)
	}
	dir, err := d.openFolder(path)
	if absent(err) && path != "" {
		return d.listFile(path, visit)
	} else if err != nil {
		return failed("list", path, err)
	}
	line, err := d.lineageOf(path)
	if err != nil {
		dir.Close()
		return failed("list", path, err)
	}
	w := &walk{store: d, visit: visit}
	w.group, ctx = errgroup.WithContext(ctx)
	w.group.SetLimit(listWorkers)
	w.group.Go(fault.Guard(func() error { return w.folder(ctx, dir, path, line) }))
	err = w.group.Wait()
	return cmp.Or(w.stopped, err)
}

func (d *directory) listFile(path string, visit func(Entry) error) error {
	var st unix.Stat_t
	above, _ := split(path)
	parent, err := d.openFolder(above)
	if err == nil {
		defer parent.Close()
		_, err = d.stat(parent, path, &st)
	}
	if errors.Is(err, errDangling) {
		return visit(entryOf(path, &st, err))
	} else if err != nil {
		return readError("list", path, err)
	}
	return visit(entryOf(path, &st, checkRegular(&st)))
}

func entryOf(path string, st *unix.Stat_t, problem error) Entry {
	if problem != nil {
		return Entry{Path: path, Problem: problem.Error()}
	}
	return Entry{Path: path, Info: infoOf(st)}
}

// walk hands a folder to an idle worker or else reads it at once, so that no
// queue of folders builds up.
type walk struct {
	store *directory
	group *errgroup.Group

	mu      sync.Mutex
	visit   func(Entry) error
	stopped error // by visit
}

func (w *walk) folder(ctx context.Context, dir folder, path string, line *lineage) error {
	defer dir.Close()
	return failed("list", path, dir.eachChunk(ctx, func(names []string) error {
		entries := make([]Entry, 0, len(names))
		for _, name := range slices.DeleteFunc(names, hidden) {
			entry, err := w.entry(ctx, dir, join(path, name), line)
			if err != nil {
				return failed("list", join(path, name), err)
			}
			if entry.Path != "" {
				entries = append(entries, entry)
			}
		}
		return w.report(entries)
	}))
}

// entry returns no Entry for a folder, which it walks, or for what has just gone.
func (w *walk) entry(ctx context.Context, dir folder, path string, line *lineage) (Entry, error) {
	var st unix.Stat_t
	linked, err := w.store.stat(dir, path, &st)
	switch {
	case err != nil && (!linked || Transient(err)):
		return Entry{}, ignoreMissing(err)
	case err != nil:
		return entryOf(path, &st, err), nil
	case !isFolder(&st):
		return entryOf(path, &st, checkRegular(&st)), nil
	}
	if line, err = line.enter(&st, linked); err != nil {
		return entryOf(path, &st, err), nil
	}
	return Entry{}, w.descend(ctx, dir, path, line)
}

func (w *walk) descend(ctx context.Context, parent folder, path string, line *lineage) error {
	_, name := split(path)
	dir, err := parent.openChild(name)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		dir, err = w.store.openFolder(path) // a link
	}
	if err != nil {
		return plain(err)
	}
	read := fault.Guard(func() error { return w.folder(ctx, dir, path, line) })
	if w.group.TryGo(read) {
		return nil
	}
	return read()
}

func (w *walk) report(entries []Entry) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := 0; i < len(entries) && w.stopped == nil; i++ {
		w.stopped = w.visit(entries[i])
	}
	return w.stopped
}

// errEnough ends a listing early.
var errEnough = errors.New("enough has been listed")

func (d *directory) Probe(ctx context.Context, path string) (bool, error) {
	err := d.List(ctx, path, func(Entry) error { return errEnough })
	if errors.Is(err, errEnough) {
		return true, nil
	}
	return false, ignoreMissing(err)
}

func (d *directory) Browse(ctx context.Context, path string, limit int) ([]Child, bool, error) {
	if err := d.checkFolder(path); err != nil {
		return nil, false, failed("list", path, err)
	}
	dir, err := d.openFolder(path)
	if err != nil {
		return nil, false, readError("list", path, err)
	}
	defer dir.Close()
	names, more, err := dir.firstNames(ctx, max(limit, 0))
	if err != nil {
		return nil, false, failed("list", path, err)
	}
	children := make([]Child, len(names))
	for i, name := range names {
		children[i] = d.child(dir, join(path, name))
	}
	return children, more, nil
}

// firstNames keeps no more than a chunk beyond the limit in memory.
func (f folder) firstNames(ctx context.Context, limit int) (first []string, more bool, err error) {
	err = f.eachChunk(ctx, func(names []string) error {
		first = append(first, slices.DeleteFunc(names, hidden)...)
		if len(first) > limit {
			slices.Sort(first)
			first, more = first[:limit], true
		}
		return nil
	})
	slices.Sort(first)
	return first, more, err
}

// child shows what cannot be described, such as a dangling link, as an empty file.
func (d *directory) child(dir folder, path string) Child {
	_, name := split(path)
	var st unix.Stat_t
	if _, err := d.stat(dir, path, &st); err != nil {
		return Child{Name: name}
	}
	if isFolder(&st) {
		return Child{Name: name, Folder: true}
	}
	return Child{Name: name, Size: st.Size}
}
