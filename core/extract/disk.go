package extract

import (
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"time"

	"freshet/core/disk"
)

const measureEvery = 10 * time.Second

// Disk is the room that extracts, their sources and the overlay take.
type Disk struct {
	Used, Free int64
	Low        bool // less than twice the reserve is free
}

// usage is the last measure of that room.
type usage struct{ bytes, due atomic.Int64 }

// Disk returns at once. Used is measured in the background, and may be a little old.
func (s *Service) Disk() (Disk, error) {
	if due := s.usage.due.Load(); time.Now().UnixNano() > due && s.usage.due.CompareAndSwap(due, time.Now().Add(time.Hour).UnixNano()) {
		go s.measure()
	}
	free, err := disk.Free(s.cfg.DataDir)
	return Disk{s.usage.bytes.Load(), free, free < 2*s.cfg.MinFreeDisk}, err
}

// measure takes a hundredth of the time at most, however many diffs are kept.
func (s *Service) measure() {
	began, used := time.Now(), int64(0)
	for _, folder := range []string{"extracts", "sources", "nodes"} {
		// Files come and go meanwhile, so no error matters.
		_ = filepath.WalkDir(filepath.Join(s.cfg.DataDir, folder), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if info, err := entry.Info(); err == nil {
					used += info.Size()
				}
			}
			return nil
		})
	}
	s.usage.bytes.Store(used)
	s.usage.due.Store(time.Now().Add(max(measureEvery, 100*time.Since(began))).UnixNano())
}
