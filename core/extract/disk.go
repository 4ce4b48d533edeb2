package extract

import (
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"time"

	"freshet/core/disk"
)

const measureEvery = 10 * time.Second

// Disk is the room that extracts, their GIS files, their sources and the overlay take.
type Disk struct {
	Used, Free int64
	Low        bool // less than twice the reserve is free
}

// DiskMeter measures that room.
type DiskMeter struct {
	space      disk.Space
	bytes, due atomic.Int64 // the last measure, and when to take the next
}

// Read returns at once. Used is measured in the background, and may be a little old.
func (m *DiskMeter) Read() (Disk, error) {
	if due := m.due.Load(); time.Now().UnixNano() > due && m.due.CompareAndSwap(due, time.Now().Add(time.Hour).UnixNano()) {
		go m.measure()
	}
	free, err := disk.Free(m.space.Dir)
	return Disk{m.bytes.Load(), free, free < 2*m.space.MinFree}, err
}

// measure takes a hundredth of the time at most, however many diffs are kept.
func (m *DiskMeter) measure() {
	began, used := time.Now(), int64(0)
	for _, folder := range []string{"extracts", "exports", "sources", "nodes"} {
		// Files come and go meanwhile, so no error matters.
		_ = filepath.WalkDir(filepath.Join(m.space.Dir, folder), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if info, err := entry.Info(); err == nil {
					used += info.Size()
				}
			}
			return nil
		})
	}
	m.bytes.Store(used)
	m.due.Store(time.Now().Add(max(measureEvery, 100*time.Since(began))).UnixNano())
}
