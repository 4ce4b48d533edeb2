package disk

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
)

// Reserve is a file that holds disk space until it is needed. It is safe for concurrent use.
type Reserve struct {
	Path string
	Size int64 // when it is full

	mu sync.Mutex
}

// Fill grows the reserve as far as it can while leaving so many bytes free.
func (r *Reserve) Fill(leave int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	held, free, err := r.measure()
	size := min(r.Size, held+free-leave)
	if err != nil || size <= held {
		return err
	}
	file, err := os.OpenFile(r.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, size-held) // zeros would take no room on a disk that compresses
	return errors.Join(err, file.Close())
}

// Release shrinks the reserve until so many bytes are free, or it holds only keep.
func (r *Reserve) Release(wanted, keep int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	held, free, err := r.measure()
	size := max(keep, held+free-wanted)
	if err != nil || size >= held {
		return err
	}
	return os.Truncate(r.Path, size)
}

func (r *Reserve) measure() (held, free int64, err error) {
	if info, err := os.Stat(r.Path); err == nil {
		held = info.Size()
	}
	free, err = Free(filepath.Dir(r.Path))
	return held, free, err
}
