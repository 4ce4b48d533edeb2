package ledger

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	"freshet/core/disk"
	"freshet/core/fault"
	"freshet/core/units"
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
		return fault.New(fault.NoSpace, "too little disk space: the ledger waits until it can leave the %s of min-free-disk free", units.Size(s.minFree))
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

const inMemory = 256 << 10

// spill holds a file's first bytes in memory, and any more on disk, until it is verified.
type spill struct {
	space     *space
	unlimited bool // whether it may use the space that min-free-disk keeps free
	head      bytes.Buffer
	tail      *os.File
	size      int64
}

func (s *spill) Write(p []byte) (_ int, err error) {
	s.size += int64(len(p))
	if n, _ := s.head.Write(p[:min(len(p), inMemory-s.head.Len())]); n < len(p) {
		err = s.writeTail(p[n:])
	}
	return len(p), err
}

// writeTail uses a file with no name, so that not even a kill leaves it behind.
func (s *spill) writeTail(p []byte) (err error) {
	if s.tail == nil {
		if s.tail, err = os.CreateTemp(s.space.dir, "download-"); err == nil {
			err = os.Remove(s.tail.Name())
		}
	}
	if err == nil && !s.unlimited {
		err = s.space.check(int64(len(p)))
	}
	if err == nil {
		_, err = s.tail.Write(p)
	}
	return err
}

func (s *spill) reader() io.Reader {
	head := bytes.NewReader(s.head.Bytes())
	if s.tail == nil {
		return head
	}
	return io.MultiReader(head, io.NewSectionReader(s.tail, 0, s.size-inMemory))
}

func (s *spill) close() {
	if s.tail != nil {
		s.tail.Close()
	}
}

// contentType never calls a stranger's file text, which a browser might run.
func (s *spill) contentType() string {
	if bytes.HasPrefix(s.head.Bytes(), []byte("glTF")) {
		return "model/gltf-binary"
	}
	if kind := http.DetectContentType(s.head.Bytes()); !strings.HasPrefix(kind, "text/") {
		return kind
	}
	return "application/octet-stream"
}

func (s *spill) looksLikeEntity() bool {
	return bytes.Contains(s.head.Bytes(), []byte(`"pointers"`)) && bytes.Contains(s.head.Bytes(), []byte(`"timestamp"`))
}
