package store

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"freshet/core/disk"
	"freshet/core/units"
)

const (
	// fileOverhead allows for a file's last block and its entry in a folder.
	fileOverhead = 8 << 10
	// recheckBytes is how much of a file is written before free space is measured again.
	recheckBytes = 16 << 20
)

// unwritten is the bytes that guarded writes under way have yet to put on the disk.
var unwritten atomic.Int64

// MinFree holds stores to the rule of the data folder's disk.Space, and counts the
// writes under way as done.
type MinFree disk.Space

// Check fails if so many more bytes would leave too little. See DiskFull.
func (m MinFree) Check(size int64) error {
	free, err := disk.Free(m.Dir)
	if needed := size + unwritten.Load(); err == nil && free-needed < m.MinFree {
		return &failure{transient: true, full: true, text: fmt.Sprintf(
			"the data folder's disk has %s free, and %s more would leave less than min-free-disk (%s)",
			units.Size(free), units.Size(needed), units.Size(m.MinFree))}
	}
	return err
}

// Guard returns a store that refuses a file which would leave too little. Buckets
// and folders on other disks are not held to it: the database does not live there.
func (m MinFree) Guard(s Store) Store {
	if d, ok := s.(*directory); ok {
		return &directory{root: d.root, minFree: m}
	}
	return s
}

// DiskFull reports whether a write failed for lack of space, or to keep MinFree.
func DiskFull(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.full || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// covers reports whether a folder draws on the same space as the data folder.
// Subvolumes, and a container's layer and volumes, do so under different device
// numbers, and show it by reporting the same free space.
func (m MinFree) covers(dir *sharedFolder) bool {
	var data unix.Stat_t
	if m.Dir == "" || unix.Stat(m.Dir, &data) != nil {
		return false
	}
	if idOf(&data).device == dir.device {
		return true
	}
	var here unix.Statfs_t
	free, err := disk.Free(m.Dir)
	if err != nil || unix.Fstatfs(dir.fd, &here) != nil {
		return false
	}
	difference := free - int64(here.Bavail)*int64(here.Bsize) //nolint:unconvert // the field's type differs by system
	return max(difference, -difference) <= free/1000
}

// reservation is the body of a write that counts in unwritten until it has been
// read, so that writes side by side do not each rely on the same free space.
type reservation struct {
	io.Reader
	minFree         MinFree
	left, unchecked int64
}

func (m MinFree) reserve(body io.Reader, size int64) (*reservation, error) {
	r := &reservation{Reader: body, minFree: m, left: size + fileOverhead}
	unwritten.Add(r.left)
	if err := m.Check(0); err != nil {
		r.release()
		return nil, err
	}
	return r, nil
}

func (r *reservation) Read(p []byte) (int, error) {
	if r.unchecked >= recheckBytes {
		r.unchecked = 0
		if err := r.minFree.Check(0); err != nil {
			return 0, err
		}
	}
	n, err := r.Reader.Read(p)
	r.left -= int64(n)
	r.unchecked += int64(n)
	unwritten.Add(-int64(n))
	return n, err
}

func (r *reservation) release() { unwritten.Add(-r.left) }
