package store

import "golang.org/x/sys/unix"

// flushOne leaves the work to flushAll, which costs about as much for a whole file set.
func flushOne(int) error { return nil }

func flushAll(dir folder) error {
	return uninterrupted(func() error { return unix.Syncfs(dir.fd) })
}
