package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

func (d *directory) RemoveAll(ctx context.Context, path string) error {
	if path == "" {
		return errWholeStore
	}
	if err := d.check(path); err != nil {
		return failed("remove", path, err)
	}
	above, name := split(path)
	parent, err := d.openFolder(above)
	if err == nil {
		defer parent.Close()
		err = parent.removeFolder(ctx, name)
	}
	if absent(err) {
		return nil
	}
	return failed("remove", path, err)
}

// removeFolder removes a folder, or a link in its place, for good. It leaves a
// file of that name, as a bucket would.
func (f folder) removeFolder(ctx context.Context, name string) error {
	var st unix.Stat_t
	if err := f.lstat(name, &st); err != nil || st.Mode&unix.S_IFMT == unix.S_IFREG {
		return plain(err)
	}
	if err := f.removeTree(ctx, name); err != nil {
		return plain(err)
	}
	return plain(f.Sync())
}

// removeTree is os.RemoveAll, but stops when ctx ends. What cannot be removed
// does not keep the rest.
func (f folder) removeTree(ctx context.Context, name string) error {
	unlinkErr := f.unlink(name, 0)
	if unlinkErr == nil {
		return nil
	}
	dir, err := f.openChild(name)
	if errors.Is(err, unix.ENOTDIR) {
		return unlinkErr
	} else if err != nil {
		return ignoreMissing(err)
	}
	defer dir.Close()
	var first error
	err = dir.eachChunk(ctx, func(names []string) error {
		for _, name := range names {
			first = cmp.Or(first, dir.removeTree(ctx, name))
		}
		return nil
	})
	if err = cmp.Or(err, first); err != nil {
		return err
	}
	if err = f.unlink(name, unix.AT_REMOVEDIR); errors.Is(err, unix.ENOTEMPTY) {
		return &failure{text: "a folder is still in use, and did not become empty", transient: true}
	}
	return err
}

func (d *directory) Remove(ctx context.Context, path string, entries []Entry) []Outcome {
	outcomes := make([]Outcome, len(entries))
	top, err := d.openFolder(path)
	if err != nil {
		return failAll(outcomes, failed("remove from", path, ignoreMissing(err)))
	}
	defer top.Close()
	// The files go side by side, and then the folders in their order, which has inner ones first.
	spreadOverFolders(len(entries), func(from, to int) {
		(&remover{top: path, open: []folder{top}}).removeAll(ctx, entries[from:to], outcomes[from:to], false)
	})
	(&remover{top: path, open: []folder{top}}).removeAll(ctx, entries, outcomes, true)
	if err := cmp.Or(flushOne(top.fd), flushAll(top)); err != nil {
		return failAll(outcomes, failed("flush", path, err))
	}
	return outcomes
}

// remover reaches each entry from the top folder by names alone. It follows no link, so
// nothing outside that folder can be removed, whatever has happened since the inventory.
type remover struct {
	top   string
	names []string // of the folders below the top that are open
	open  []folder // the top, and then those
}

// removeAll takes either the folders among the entries, or the rest.
func (r *remover) removeAll(ctx context.Context, entries []Entry, outcomes []Outcome, folders bool) {
	for i, e := range entries {
		if (e.Type == Folder) != folders {
			continue
		}
		if outcomes[i].Err = ctx.Err(); outcomes[i].Err == nil {
			kept, err := r.remove(e)
			outcomes[i] = Outcome{Skipped: kept, Size: e.Size, Err: failed("remove", e.Path, plain(err))}
		}
	}
	if err := r.leave(0); err != nil {
		failAll(outcomes, failed("flush", r.top, err))
	}
}

func (r *remover) remove(e Entry) (kept bool, err error) {
	below, inside := strings.CutPrefix(e.Path, withSlash(r.top))
	if !inside || CheckPath(below) != nil {
		return false, errors.New("it is not in the folder")
	}
	names := strings.Split(below, "/")
	parent, err := r.enter(names[:len(names)-1])
	if err == nil {
		kept, err = parent.removeAsListed(names[len(names)-1], e)
	}
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return false, nil // something else has taken the place of a folder, so the entry has gone
	}
	return kept, ignoreMissing(err)
}

func (r *remover) enter(names []string) (folder, error) {
	shared := 0
	for shared < min(len(names), len(r.names)) && names[shared] == r.names[shared] {
		shared++
	}
	if err := r.leave(shared); err != nil {
		return folder{}, err
	}
	for _, name := range names[shared:] {
		child, err := r.open[len(r.names)].openChild(name)
		if err != nil {
			return folder{}, err
		}
		r.names, r.open = append(r.names, name), append(r.open, child)
	}
	return r.open[len(r.names)], nil
}

// leave closes the folders below a depth.
func (r *remover) leave(depth int) (err error) {
	for _, dir := range r.open[depth+1:] {
		err = cmp.Or(err, flushOne(dir.fd))
		dir.Close()
	}
	r.names, r.open = r.names[:depth], r.open[:depth+1]
	return err
}

// removeAsListed keeps a file that was written since the inventory. Where a name has
// several spellings, as in Unicode, that may be the very copy that has replaced it.
func (f folder) removeAsListed(name string, e Entry) (kept bool, err error) {
	if e.Type == Folder {
		if err = f.unlink(name, unix.AT_REMOVEDIR); errors.Is(err, fs.ErrExist) { // which ENOTEMPTY is too
			return true, nil
		}
		return false, err
	}
	var st unix.Stat_t
	if err := f.lstat(name, &st); err != nil || isFolder(&st) {
		return false, err
	}
	// Such a copy can have the same size and mtime, so the ctime must tell. That of a file with
	// hard links also moves when another of them goes, and there the inode tells.
	now := infoOf(&st)
	same := now.Changed.Equal(e.Changed) || e.SharedInode != 0 && e.SharedInode == int64(st.Ino)
	if !same || now.Size != e.Size || !now.Modified.Equal(e.Modified) {
		return true, nil
	}
	return false, f.unlink(name, 0)
}

func (f folder) unlink(name string, flags int) error {
	return ignoreMissing(uninterrupted(func() error { return unix.Unlinkat(f.fd, name, flags) }))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (d *directory) Discard(ctx context.Context, tag string, paths []string) error {
	if err := checkTag(tag); err != nil {
		return err
	}
	b := d.fileSet(tag)
	defer b.Close()
	var first error
	for _, path := range paths {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		first = cmp.Or(first, failed("clean up after", path, b.discard(path)))
	}
	// The killed file set may have renamed files without flushing them, and the
	// next one would skip those as unchanged.
	return cmp.Or(first, failed("flush", "", b.flush()))
}

func (b *dirFileSet) discard(path string) error {
	if b.store.check(path) != nil {
		return nil
	}
	err := b.folders.within(path, false, func(dir *sharedFolder, _ string) error {
		_, err := b.watch(dir)
		return cmp.Or(err, dir.unlink(b.tempName(path), 0))
	})
	if noFolder(err) {
		return nil // nothing can have been written there
	}
	return err
}
