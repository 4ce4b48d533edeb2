package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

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
	if absent(err) || errors.Is(err, errEscapes) || errors.Is(err, errLoop) {
		return nil // nothing can have been written there
	}
	return err
}
