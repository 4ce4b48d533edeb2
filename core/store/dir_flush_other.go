//go:build !linux

package store

import "golang.org/x/sys/unix"

// flushOne flushes a file or a folder, as there is no syncfs to do it for a file set.
func flushOne(fd int) error {
	return uninterrupted(func() error { return unix.Fsync(fd) })
}

// flushAll empties the drive's own cache, which fsync does not on macOS.
func flushAll(dir folder) error { return dir.Sync() }
