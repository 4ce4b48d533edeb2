package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// dirFileSet writes each file beside its place under a temporary name. Commit
// flushes them, renames them and flushes again, so that a name never leads to
// content that a power cut could take back.
type dirFileSet struct {
	store   *directory
	tag     string
	folders folderCache

	madeFolder atomic.Bool

	mu      sync.Mutex
	staged  []stagedFile
	paths   map[string]bool // staged, or being written
	volumes map[uint64]watcher
}

type stagedFile struct {
	path, temp string
	size       int64
	modified   time.Time
}

func (d *directory) Begin(_ context.Context, tag string) (FileSet, error) {
	if err := checkTag(tag); err != nil {
		return nil, err
	}
	return d.fileSet(tag), nil
}

func (d *directory) fileSet(tag string) *dirFileSet {
	return &dirFileSet{
		store: d, tag: tag, folders: folderCache{store: d, open: map[string]*sharedFolder{}},
		paths: map[string]bool{}, volumes: map[uint64]watcher{},
	}
}

// tempName can be worked out again after a crash. It is short whatever the real
// name and the tag, since a folder keeps the size that its longest names gave it.
func (b *dirFileSet) tempName(path string) string {
	sum := sha256.Sum256([]byte(b.tag + "/" + path))
	return ".freshet-" + hex.EncodeToString(sum[:8]) + ".tmp"
}

func (b *dirFileSet) Put(ctx context.Context, path string, body io.Reader, info Info) error {
	if !b.markWritten(path) {
		return failed("write", path, errors.New("the file set has already written this file"))
	}
	file := stagedFile{path, b.tempName(path), info.Size, info.Modified}
	err := b.folders.within(path, true, func(dir *sharedFolder, _ string) error {
		return b.write(ctx, dir, file, body)
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		delete(b.paths, path)
		return failed("write", path, err)
	}
	b.staged = append(b.staged, file)
	return nil
}

// CheckPut asks the system about the nearest folder that exists.
func (b *dirFileSet) CheckPut(_ context.Context, path string) error {
	const mayAdd = unix.W_OK | unix.X_OK
	for below := path; below != ""; below, _ = split(below) {
		err := b.folders.within(below, false, func(dir *sharedFolder, _ string) error { return unix.Faccessat(dir.fd, ".", mayAdd, unix.AT_EACCESS) })
		if !errors.Is(err, fs.ErrNotExist) {
			return failed("write", path, err)
		}
	}
	for above := filepath.Dir(b.store.root); ; above = filepath.Dir(above) {
		if err := unix.Faccessat(unix.AT_FDCWD, above, mayAdd, unix.AT_EACCESS); !errors.Is(err, fs.ErrNotExist) {
			return failed("write", path, plain(err))
		}
	}
}

func (b *dirFileSet) MakeFolder(_ context.Context, path string) error {
	return failed("make the folder", path, b.folders.within(join(path, "-"), true, func(dir *sharedFolder, _ string) error {
		_, err := b.watch(dir)
		b.madeFolder.Store(true)
		return err
	}))
}

func (b *dirFileSet) write(ctx context.Context, dir *sharedFolder, file stagedFile, body io.Reader) error {
	volume, err := b.watch(dir)
	if err != nil {
		return err
	}
	if volume.guarded {
		reserved, err := b.store.minFree.reserve(body, file.size)
		if err != nil {
			return err
		}
		defer reserved.release()
		body = reserved
	}
	return file.write(ctx, dir.folder, body)
}

// markWritten reports whether the path is new to the file set.
func (b *dirFileSet) markWritten(path string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.paths[path]
	b.paths[path] = true
	return !taken
}

func (s stagedFile) write(ctx context.Context, dir folder, body io.Reader) error {
	const flags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL
	fd, err := dir.openAt(s.temp, flags)
	if errors.Is(err, fs.ErrExist) && dir.unlink(s.temp, 0) == nil {
		fd, err = dir.openAt(s.temp, flags)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return errFolderLost // a mount's cache of names can hold a removed folder for a moment
	} else if err != nil {
		return err
	}
	// NFS may report a failed write only on close, and moves the mtime until then.
	err = cmp.Or(copyExactly(ctx, descriptor(fd), body, s.size), flushOne(fd), unix.Close(fd))
	if err == nil && !s.modified.IsZero() {
		err = dir.setModified(s.temp, s.modified)
	}
	if err != nil {
		_ = dir.unlink(s.temp, 0) // the first error says more
	}
	return err
}

// setModified does nothing on a share that lets files be written but not dated.
// Such files are compared by content.
func (f folder) setModified(name string, t time.Time) error {
	when, err := unix.TimeToTimespec(t)
	if err != nil {
		return err
	}
	times := []unix.Timespec{when, when}
	err = uninterrupted(func() error { return unix.UtimesNanoAt(f.fd, name, times, unix.AT_SYMLINK_NOFOLLOW) })
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func (b *dirFileSet) setModified(path string, t time.Time) error {
	return b.folders.within(path, false, func(dir *sharedFolder, name string) error { return dir.setModified(name, t) })
}

type descriptor int

func (d descriptor) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		err = uninterrupted(func() error {
			n, err := unix.Write(int(d), p[written:])
			written += max(n, 0)
			return err
		})
	}
	return written, err
}

func (b *dirFileSet) Commit(ctx context.Context) map[string]error {
	files := b.take()
	if len(files) == 0 {
		if b.madeFolder.Swap(false) {
			_ = b.flush() // at worst a power cut takes back an empty folder, which the next sync makes again
		}
		return nil
	}
	failures := map[string]error{}
	err := ctx.Err()
	if err == nil {
		err = b.flush()
	}
	// A rename waits for the disk if it frees an old file, and on NFS always for the server.
	errs := make([]error, len(files))
	spreadOverFolders(len(files), each(func(i int) { errs[i] = b.finish(files[i], err) }))
	for i, file := range files {
		if errs[i] != nil {
			failures[file.path] = failed("write", file.path, errs[i])
		}
	}
	if err == nil {
		err = b.flush()
	}
	for i := 0; err != nil && i < len(files); i++ {
		failures[files[i].path] = cmp.Or(failures[files[i].path], failed("write", files[i].path, err))
	}
	return failures
}

func (b *dirFileSet) take() []stagedFile {
	b.mu.Lock()
	defer b.mu.Unlock()
	files := b.staged
	b.staged = nil
	for _, file := range files {
		delete(b.paths, file.path)
	}
	return files
}

// finish gives a file its name or, if that fails or there is a reason not to, removes it.
func (b *dirFileSet) finish(file stagedFile, err error) error {
	if err == nil {
		err = b.folders.within(file.path, false, file.rename)
	}
	if err != nil {
		_ = b.drop(file) // the first error says more
	}
	if errors.Is(err, fs.ErrNotExist) {
		return errTempLost
	}
	return err
}

func (s stagedFile) rename(dir *sharedFolder, name string) error {
	err := uninterrupted(func() error { return unix.Renameat(dir.fd, s.temp, dir.fd, name) })
	if errors.Is(err, fs.ErrNotExist) {
		// NFS says so of a rename that it sent twice.
		var st unix.Stat_t
		if dir.lstat(name, &st) == nil && st.Size == s.size && infoOf(&st).Modified.Equal(s.modified) {
			return nil
		}
	}
	return cmp.Or(err, flushOne(dir.fd))
}

func (b *dirFileSet) drop(file stagedFile) error {
	err := b.folders.within(file.path, false, func(dir *sharedFolder, _ string) error { return dir.unlink(file.temp, 0) })
	return failed("clean up after", file.path, ignoreMissing(err))
}

func (b *dirFileSet) Close() (err error) {
	for _, file := range b.take() {
		err = cmp.Or(err, b.drop(file))
	}
	b.folders.close()
	b.unwatch()
	return err
}
