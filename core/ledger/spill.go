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
	open  func() (*os.File, error)
	space *space // that must have room for the tail; nil for a file that may use the margin
	head  bytes.Buffer
	tail  *os.File
	size  int64
}

func (s *spill) Write(p []byte) (n int, err error) {
	n, _ = s.head.Write(p[:min(len(p), inMemory-s.head.Len())])
	if n < len(p) && s.tail == nil {
		s.tail, err = s.open()
	}
	if n < len(p) && err == nil && s.space != nil {
		err = s.space.check(int64(len(p)))
	}
	if n < len(p) && err == nil {
		_, err = s.tail.Write(p[n:])
	}
	s.size += int64(len(p))
	return len(p), err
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
