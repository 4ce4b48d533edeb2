package store

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"
)

// maxOpenFolders bounds a batch's descriptors. Paths arrive grouped by folder, so
// few are needed.
const maxOpenFolders = 32

// folderCache keeps the folders of a batch open between its files.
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
	open := c.store.openFolder
	if create {
		open = c.store.makeFolder
	}
	dir, err := open(path)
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
	if f.users--; f.users == 0 {
		f.Close()
	}
}
