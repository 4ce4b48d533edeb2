package artifact

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"

	"freshet/core/osm/pbf"
)

// File is an open version or diff. It stays whole whatever is published later. One
// goroutine at a time may use it.
type File struct {
	Version Version
	ETag    string // a strong validator of the bytes

	content *content
	offset  int64
	lostAt  int64 // one more than the offset at which it was last opened again
	shared  bool  // other Files read the same descriptors
	release func() error
	reopen  func() (*File, error) // nil if the bytes have no other source
}

func newFile(c *content, v Version) *File {
	return &File{Version: v, ETag: `"` + v.Name + `"`, content: c, release: c.Close}
}

// Size returns the length in bytes.
func (f *File) Size() int64 { return f.content.size }

// Decodable returns a version as a PBF file whose layout is known. Close the File, and not the result.
func (f *File) Decodable(ctx context.Context) (*pbf.File, error) {
	return f.content.decodable(ctx, f.Version.Name)
}

// Close releases the file.
func (f *File) Close() error { return f.release() }

// Seek is that of io.Seeker.
func (f *File) Seek(offset int64, whence int) (int64, error) {
	if offset += [...]int64{io.SeekStart: 0, io.SeekCurrent: f.offset, io.SeekEnd: f.Size()}[whence]; offset < 0 {
		return 0, os.ErrInvalid
	}
	f.offset = offset
	return offset, nil
}

func (f *File) Read(into []byte) (int, error) {
	n, err := f.content.ReadAt(into, f.offset)
	if f.offset += int64(n); f.recover(err) {
		err = nil
	}
	return n, err
}

// CopyN is io.CopyN, but lets the kernel copy from each pack to a connection.
func (f *File) CopyN(w io.Writer, n int64) (written int64, err error) {
	for n = min(n, f.Size()-f.offset); written < n; {
		p := f.content.at(f.offset, n-written)
		var from io.Reader = io.NewSectionReader(p.from, p.offset, p.size)
		if file, isFile := p.from.(*os.File); isFile && !f.shared {
			if _, err := file.Seek(p.offset, io.SeekStart); err == nil {
				from = file
			}
		}
		copied, err := io.CopyN(w, from, p.size)
		if written, f.offset = written+copied, f.offset+copied; errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil && !f.recover(err) {
			return written, err
		}
	}
	return written, nil
}

// recover opens the version again if a pack has gone from under the reader. On NFS
// that happens when another node removes it.
func (f *File) recover(err error) bool {
	if f.reopen == nil || f.lostAt == f.offset+1 || !errors.Is(err, syscall.ESTALE) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return false
	}
	again, err := f.reopen()
	if err != nil {
		return false
	}
	_ = f.Close() // only read from
	again.offset, again.lostAt = f.offset, f.offset+1
	*f = *again
	return true
}
