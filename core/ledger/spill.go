package ledger

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"strings"
)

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
