package ledger

import (
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"freshet/core/disk"
	"freshet/core/fault"
)

// space keeps the ledger from using the last min-free-disk bytes of the data folder's disk.
type space struct {
	dir     string
	minFree int64
	storing atomic.Int64 // bytes on their way into a folder store
}

// check fails unless so many more bytes fit.
func (s *space) check(bytes int64) error { return s.require(s.minFree + s.storing.Load() + bytes) }

// checkIdle fails if there is no room to begin anything.
func (s *space) checkIdle() error { return s.require(s.minFree) }

// reason says why nothing is being downloaded, or is empty. It is not stored, since that
// would take room.
func (s *space) reason() string {
	if err := s.checkIdle(); err != nil {
		return fault.Message(err)
	}
	return ""
}

// checkRows lets pointer changes use half of the margin. Their rows are small, and a
// catalyst stops listing a deployment once another has overwritten it.
func (s *space) checkRows() error { return s.require(s.minFree / 2) }

// require leaves the free bytes out of its message, which is logged whenever it changes.
func (s *space) require(bytes int64) error {
	free, err := disk.Free(s.dir)
	if err == nil && free < bytes {
		return fault.New(fault.NoSpace, "too little disk space: the ledger waits until it can leave the %s of min-free-disk free", humanize.Bytes(uint64(s.minFree)))
	}
	return err
}

// whileStoring counts a file's bytes as used during put, so that many files at once do
// not all count on the same room.
func (s *space) whileStoring(bytes int64, put func() error) error {
	s.storing.Add(bytes)
	defer s.storing.Add(-bytes)
	if err := s.check(0); err != nil {
		return err
	}
	return put()
}
