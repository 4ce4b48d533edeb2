package store

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"
)

// maxOpenFolders bounds a file set's descriptors. Paths arrive grouped by folder, so
// few are needed.
const maxOpenFolders = 32

// folderCache keeps the folders of a file set open between its files.
type folderCache struct {
	store *directory

	mu   sync.Mutex
	open map[string]*sharedFolder
}

type sharedFolder struct {
	folder
	device uint64
	users  int // the cache counts as one
}

// within runs use with the folder and the name of a file.
func (c *folderCache) within(path string, create bool, use func(dir *sharedFolder, name string) error) error {
	if err := c.store.check(path); err != nil {
		return err
	}
	above, name := split(path)
	dir, err := c.acquire(above, create)
	if err != nil {
		return err
	}
	err = use(dir, name)
	c.mu.Lock()
	defer c.mu.Unlock()
	dir.release()
	if errors.Is(err, unix.ESTALE) {
		c.clear()
	}
	return plain(err)
}

func (c *folderCache) acquire(path string, create bool) (*sharedFolder, error) {
	if dir := c.lookUp(path); dir != nil {
		return dir, nil
	}
	dir, err := c.openBelowParent(path, create)
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if err := fstat(dir.fd, &st); err != nil {
		dir.Close()
		return nil, err
	}
	return c.add(path, &sharedFolder{folder: dir, device: idOf(&st).device, users: 1}), nil
}

// openBelowParent takes one system call where it can. The top folder, links and
// every error go the long way, through os.Root.
func (c *folderCache) openBelowParent(path string, create bool) (dir folder, err error) {
	if path != "" {
		above, name := split(path)
		parent, err := c.acquire(above, create)
		if err != nil {
			return dir, err
		}
		if dir, err = parent.openChild(name); create && errors.Is(err, unix.ENOENT) && unix.Mkdirat(parent.fd, name, 0o777) == nil {
			dir, err = parent.openChild(name)
		}
		c.mu.Lock()
		parent.release()
		c.mu.Unlock()
		if err == nil || !create && errors.Is(err, unix.ENOENT) {
			return dir, plain(err)
		}
	}
	if create {
		return c.store.makeFolder(path)
	}
	return c.store.openFolder(path)
}

func (c *folderCache) lookUp(path string) *sharedFolder {
	c.mu.Lock()
	defer c.mu.Unlock()
	dir := c.open[path]
	if dir != nil {
		dir.users++
	}
	return dir
}

func (c *folderCache) add(path string, dir *sharedFolder) *sharedFolder {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open) >= maxOpenFolders {
		c.clear()
	}
	if c.open[path] == nil {
		dir.users++
		c.open[path] = dir
	}
	return dir
}

func (c *folderCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clear()
}

func (c *folderCache) clear() {
	for _, dir := range c.open {
		dir.release()
	}
	clear(c.open)
}

func (f *sharedFolder) release() {
	f.users--
	if f.users == 0 {
		f.Close()
	}
}
