package store

import (
	"context"
	"crypto/md5"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	blockSize = 64 << 10
	// bufferBudget bounds what all the uploads of the process hold in memory,
	// beyond one block each. A part that is larger still goes alone.
	bufferBudget = 32 << 20
)

type block = [blockSize]byte

var (
	blocks        = sync.Pool{New: func() any { return new(block) }}
	sharedBuffers = newBuffers(bufferBudget)
)

// buffers bounds the memory of some uploads.
type buffers struct {
	size  int64
	bytes *semaphore.Weighted
	// largeUploads keeps the sources of multipart uploads from lying open and idle
	// while they wait for bytes.
	largeUploads *semaphore.Weighted
}

func newBuffers(size int64) *buffers {
	return &buffers{size, semaphore.NewWeighted(size), semaphore.NewWeighted(size / partSize)}
}

// copyExactly copies all of a body, which must have the given size.
func copyExactly(ctx context.Context, to io.Writer, body io.Reader, size int64) error {
	buf := blocks.Get().(*block)
	defer blocks.Put(buf)
	for size > 0 && ctx.Err() == nil {
		p := buf[:min(size, blockSize)]
		if err := fill(body, p); err != nil {
			return err
		}
		if _, err := to.Write(p); err != nil {
			return err
		}
		size -= int64(len(p))
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return expectEnd(body)
}

func fill(body io.Reader, p []byte) error {
	for len(p) > 0 {
		n, err := body.Read(p)
		p = p[n:]
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if err != nil && len(p) > 0 {
			return errCutShort
		}
	}
	return nil
}

// expectEnd reads past the last byte, which is where a reader may find fault.
func expectEnd(body io.Reader) error {
	_, err := io.ReadFull(body, make([]byte, 1))
	if err == nil {
		return errTooLong
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// part is the body of one request, held so that it can be hashed first and sent
// again. It is made of equal blocks so that files of any size reuse the same memory.
type part struct {
	blocks  []*block
	size    int64
	charged int64
	md5     []byte
	meter   *meter
}

func readPart(ctx context.Context, body io.Reader, size int64, m *meter) (*part, error) {
	p := &part{size: size, meter: m}
	if size > blockSize {
		p.charged = min(size, m.buffers().size)
		if err := m.buffers().bytes.Acquire(ctx, p.charged); err != nil {
			return nil, err
		}
	}
	hash := md5.New()
	for ; size > 0; size -= blockSize {
		b := blocks.Get().(*block)
		p.blocks = append(p.blocks, b)
		if err := fill(body, b[:min(size, blockSize)]); err != nil {
			p.release()
			return nil, err
		}
		hash.Write(b[:min(size, blockSize)])
	}
	p.md5 = hash.Sum(nil)
	return p, nil
}

func (p *part) release() {
	for _, b := range p.blocks {
		blocks.Put(b)
	}
	p.meter.buffers().bytes.Release(p.charged)
}

func (p *part) reader() io.ReadSeeker {
	content := io.NewSectionReader(p, 0, p.size)
	return struct {
		io.Reader
		io.Seeker
	}{p.meter.sending(content), content}
}

// ReadAt relies on the section reader to stay within the size.
func (p *part) ReadAt(to []byte, offset int64) (n int, _ error) {
	for n < len(to) {
		at := offset + int64(n)
		n += copy(to[n:], p.blocks[at/blockSize][at%blockSize:])
	}
	return n, nil
}

// head returns the first bytes, enough to tell the encoding.
func (p *part) head() []byte {
	if p.size == 0 {
		return nil
	}
	return p.blocks[0][:min(p.size, int64(len(gzipMagic)))]
}
