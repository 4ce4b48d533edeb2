package disk

import (
	"fmt"

	"golang.org/x/sys/unix"

	"freshet/core/fault"
	"freshet/core/units"
)

// Free returns the bytes that can still be written on dir's file system.
func Free(dir string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, fmt.Errorf("measure free space in %s: %w", dir, err)
	}
	return int64(stat.Bavail) * int64(stat.Bsize), nil //nolint:unconvert // the field's type differs by system
}

// Space is a folder, and the bytes to leave free on its disk.
type Space struct {
	Dir     string
	MinFree int64

	// Reclaim, if it is set, is asked to remove so many bytes of cached files before a check fails.
	Reclaim func(bytes int64)
}

// Check fails unless so many bytes can be written. It reserves nothing.
func (s Space) Check(bytes int64) error {
	free, err := Free(s.Dir)
	if lacking := bytes - (free - s.MinFree); err == nil && lacking > 0 && s.Reclaim != nil {
		s.Reclaim(lacking)
		free, err = Free(s.Dir)
	}
	if err == nil && free-s.MinFree < bytes {
		return fault.New(fault.NoSpace, "too little disk space: %s is needed, and %s is free, of which min-free-disk keeps %s",
			units.Size(bytes), units.Size(free), units.Size(s.MinFree))
	}
	return err
}
