package gis

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"freshet/core/disk"
)

const (
	maxFiles = 10_000
	// The file of a past version goes once nobody has read it for this long.
	keepIdle = time.Hour
	// GIS files leave min-free-disk free twice over, up to this much more, so that
	// they never take the space that the next update needs.
	maxHeadroom = 1 << 30
)

// cache is a folder for each extract. A file's modification time is that of its last use.
// Readers hold a shared lock on it, so that no node evicts it under them: on NFS that
// would break the download, and elsewhere it would free no space.
type cache struct {
	root   string
	space  disk.Space
	budget int64
}

func rootIn(dataDir string) string { return filepath.Join(dataDir, "exports") }

func (c *cache) folder(id int64) string { return filepath.Join(c.root, strconv.FormatInt(id, 10)) }

func (c *cache) path(spec Spec) string { return filepath.Join(c.folder(spec.Task), spec.fileName()) }

// open fails with os.ErrNotExist if the file is yet to be made. So it does if the file
// lacks its report or the size that it was made with, and a new one then replaces it.
func (c *cache) open(spec Spec) (*File, error) {
	file, err := hold(c.path(spec))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	report, err := readReport(file.Name())
	if err != nil || report.Size != info.Size() {
		return nil, errors.Join(os.ErrNotExist, file.Close())
	}
	return &File{file, spec, info.Size()}, nil
}

// hold opens, locks and touches a file. The touch fails if it was evicted before the lock was granted.
func hold(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(unix.Flock(int(file.Fd()), unix.LOCK_SH), os.Chtimes(path, time.Time{}, time.Now())); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// evict removes a file and its report unless it is being read, and reports whether it is gone.
func (c *cache) evict(path string) bool {
	file, err := os.OpenFile(path, os.O_RDWR, 0) // NFS locks only a writable file exclusively
	if err != nil {
		return errors.Is(err, os.ErrNotExist)
	}
	defer file.Close()
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return false
	}
	_ = os.Remove(path + reportSuffix) // first, so that it cannot be that of a file made since
	return os.Remove(path) == nil
}

func (c *cache) tasks() (ids []int64) {
	folders, _ := os.ReadDir(c.root) // what cannot be listed cannot be removed either
	for _, folder := range folders {
		if id, err := strconv.ParseInt(folder.Name(), 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// entry is a GIS file, or a report or claim beside one.
type entry struct {
	fs.FileInfo
	path string
}

func (c *cache) entries(id int64) (all []entry) {
	listed, _ := os.ReadDir(c.folder(id)) // most extracts have no folder
	for _, item := range listed {
		if info, err := item.Info(); err == nil {
			all = append(all, entry{info, filepath.Join(c.folder(id), item.Name())})
		}
	}
	return all
}

// files returns every extract's GIS files, least recently used first, and their total size.
func (c *cache) files() (files []entry, bytes int64) {
	for _, id := range c.tasks() {
		for _, e := range c.entries(id) {
			if _, ok := parseLabel(e.Name()); ok {
				files, bytes = append(files, e), bytes+e.Size()
			}
		}
	}
	slices.SortFunc(files, func(a, b entry) int { return a.ModTime().Compare(b.ModTime()) })
	return files, bytes
}

// trim evicts files until the budget holds and the disk has room. It reports whether the
// budget holds, which it may not while files are being read.
func (c *cache) trim() bool {
	files, bytes := c.files()
	count := len(files)
	for _, file := range files {
		if bytes <= c.budget && count <= maxFiles && c.checkSpace() == nil {
			break
		}
		if c.evict(file.path) {
			bytes, count = bytes-file.Size(), count-1
		}
	}
	return bytes <= c.budget
}

func (c *cache) checkSpace() error { return c.space.Check(min(c.space.MinFree, maxHeadroom)) }

// ensureSpace fails if the disk is short of space even without the files that can be evicted.
func (c *cache) ensureSpace() error {
	if c.checkSpace() == nil {
		return nil
	}
	c.trim()
	return c.checkSpace()
}

// reclaim evicts files of so many bytes, or none if all of them together have fewer.
func (c *cache) reclaim(bytes int64) {
	files, total := c.files()
	if total < bytes {
		return
	}
	for _, file := range files {
		if bytes > 0 && c.evict(file.path) {
			bytes -= file.Size()
		}
	}
}

// yieldSpace gives way when something else fills the disk.
func (c *cache) yieldSpace(context.Context) error {
	_ = c.ensureSpace() // the overview page reports a full disk
	return nil
}

// expire removes what has long been idle, but for the files of the current version and their reports.
func (c *cache) expire(id int64, current string) {
	for _, e := range c.entries(id) {
		if time.Since(e.ModTime()) < keepIdle {
			continue
		}
		if _, isFile := parseLabel(e.Name()); isFile {
			if !strings.HasPrefix(e.Name(), current+".") {
				c.evict(e.path)
			}
		} else if _, err := os.Stat(strings.TrimSuffix(e.path, reportSuffix)); err != nil || filepath.Ext(e.path) != reportSuffix {
			_ = os.Remove(e.path) // a crash left it, and the next sweep tries again
		}
	}
}
