package store

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// directory is a store on a local or mounted file system.
//
// Folders are opened through an os.Root, which keeps them inside the store. Files
// are then reached from their folder's descriptor by one name, never following a
// link, at one system call each. No descriptor outlives a call or a file set, since
// on NFS it can go stale.
type directory struct {
	root    string
	minFree MinFree
}

// folder is an open folder of a directory.
type folder struct {
	*os.File
	fd int
}

func (d *directory) check(path string) error { return checkFilePath(path) }

func (d *directory) checkFolder(path string) error {
	if path == "" {
		return nil
	}
	return d.check(path)
}

func (*directory) Kind() Kind { return Directory }

func (d *directory) URL(path string) string {
	return (&url.URL{Scheme: "file", Path: filepath.Join(d.root, path)}).String()
}

func (d *directory) Location(path string) string {
	return (&url.URL{Scheme: "file", Path: realPath(filepath.Join(d.root, path))}).String()
}

// realPath resolves the links in as much of an absolute path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

// resolve returns the path, free of links, that a path leads to in the store.
func (d *directory) resolve(path string) (string, error) {
	full := filepath.Join(d.root, path)
	resolved, err := filepath.Rel(realPath(d.root), realPath(full))
	if err != nil || !filepath.IsLocal(resolved) {
		return "", errEscapes
	}
	_, err = os.Stat(full)
	return resolved, plain(err)
}

// open opens a path without waiting for the other end of a FIFO.
func (d *directory) open(path string, flags int) (*os.File, error) {
	root, err := os.OpenRoot(d.root + "/.")
	if err != nil {
		return nil, plain(err)
	}
	defer root.Close()
	flags |= os.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
	file, err := root.OpenFile(join(".", path), flags, 0)
	if _, fromSystem := errors.AsType[syscall.Errno](err); err != nil && !fromSystem {
		// A Root refuses every absolute link, even one that points inside it.
		if path, err = d.resolve(path); err == nil {
			file, err = root.OpenFile(path, flags, 0)
		}
	}
	return file, plain(err)
}

func (d *directory) openFolder(path string) (folder, error) {
	file, err := d.open(path, unix.O_DIRECTORY)
	if err != nil {
		return folder{}, err
	}
	return folder{file, int(file.Fd())}, nil
}

// makeFolder opens a folder, creating what is missing of its path.
func (d *directory) makeFolder(path string) (folder, error) {
	dir, err := d.openFolder(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	if err := d.mkdir(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return folder{}, plain(err)
	}
	if dir, err = d.openFolder(path); errors.Is(err, fs.ErrNotExist) {
		err = errors.New("a symbolic link that points at nothing is in the place where a folder is needed")
	}
	return dir, err
}

func (d *directory) mkdir(path string) error {
	if path == "" {
		return os.MkdirAll(d.root, 0o777)
	}
	above, name := split(path)
	parent, err := d.makeFolder(above)
	if err != nil {
		return err
	}
	defer parent.Close()
	return uninterrupted(func() error { return unix.Mkdirat(parent.fd, name, 0o777) })
}

// stat describes what the entry of dir at path leads to, and says if it is a link.
func (d *directory) stat(dir folder, path string, st *unix.Stat_t) (linked bool, err error) {
	_, name := split(path)
	if err := dir.lstat(name, st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFLNK {
		return false, plain(err)
	}
	return true, d.followLink(path, func(parent folder, name string) error { return plain(parent.lstat(name, st)) })
}

// followLink runs use with the folder and the name of what a link leads to.
func (d *directory) followLink(path string, use func(parent folder, name string) error) error {
	resolved, err := d.resolve(path)
	if absent(err) {
		return errDangling
	} else if err != nil {
		return err
	}
	above, name := split(resolved)
	parent, err := d.openFolder(above)
	if err != nil {
		return err
	}
	defer parent.Close()
	return use(parent, name)
}

func (f folder) lstat(name string, st *unix.Stat_t) error {
	return uninterrupted(func() error { return unix.Fstatat(f.fd, name, st, unix.AT_SYMLINK_NOFOLLOW) })
}

func infoOf(st *unix.Stat_t) Info {
	return Info{Size: st.Size, Modified: time.Unix(st.Mtim.Unix()), Changed: time.Unix(st.Ctim.Unix())}
}

func isFolder(st *unix.Stat_t) bool { return st.Mode&unix.S_IFMT == unix.S_IFDIR }

func checkRegular(st *unix.Stat_t) error {
	kind := "a device"
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return nil
	case unix.S_IFDIR:
		return errFolderInWay
	case unix.S_IFIFO:
		kind = "a FIFO (named pipe)"
	case unix.S_IFSOCK:
		kind = "a socket"
	}
	return fmt.Errorf("it is %s, not a regular file", kind)
}

// plain rewords a system error, and drops the machine's own paths from it.
func plain(err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err
	}
	switch errno {
	case unix.ENOENT:
		return errMissing
	case unix.ENOTDIR:
		return errFileInWay
	case unix.EISDIR:
		return errFolderInWay
	case unix.ELOOP:
		return errLoop
	}
	return errno
}

// absent reports whether a path that was only being read leads to nothing.
func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errFileInWay) }

// noFolder reports whether the way to a file's folder ends at nothing, at a file, or at a link that is not followed.
func noFolder(err error) bool {
	return absent(err) || errors.Is(err, errEscapes) || errors.Is(err, errLoop)
}

// uninterrupted repeats a call that a signal cut short, as happens on network mounts.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
