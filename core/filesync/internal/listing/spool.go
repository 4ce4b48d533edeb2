package listing

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"freshet/core/disk"
	"freshet/core/store"
)

const chunkFiles = 1000

// Lister gives each file of a list to add, and stops at its first error.
type Lister func(add func(File) error) error

// Spool is the path of a file that holds a whole listing, or does not exist. It
// is a gob stream of packed lists, of which the last alone is not full.
type Spool string

// Write makes the spool from all that list adds.
func (s Spool) Write(minFree store.MinFree, list Lister) error {
	if err := disk.MakeDir(filepath.Dir(string(s))); err != nil {
		return err
	}
	return disk.Write(string(s), func(out *os.File) error { return writeChunks(out, minFree, list) })
}

func writeChunks(out io.Writer, minFree store.MinFree, list Lister) error {
	encoder, chunk := gob.NewEncoder(out), make([]File, 0, chunkFiles)
	flush := func() error {
		packed := Pack(chunk)
		chunk = chunk[:0]
		if err := minFree.Check(int64(len(packed))); err != nil {
			return err
		}
		return encoder.Encode(packed)
	}
	err := list(func(f File) (err error) {
		chunk = append(chunk, f)
		if len(chunk) == chunkFiles {
			err = flush()
		}
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}

// Read visits each file. A spool that cannot be read is removed, so that the
// next attempt lists again.
func (s Spool) Read(visit func(File) error) error {
	in, err := os.Open(string(s))
	if err != nil {
		return err
	}
	defer in.Close()
	r := newChunkReader(in)
	for r.next() {
		if err := visit(*r.file()); err != nil {
			return err
		}
	}
	if r.err != nil {
		return errors.Join(fmt.Errorf("read the spool %s: %w", s, r.err), os.RemoveAll(string(s)))
	}
	return nil
}

// chunkReader reads what writeChunks wrote.
type chunkReader struct {
	decoder *gob.Decoder
	chunk   []File
	left    []File // of the chunk, from the current file on
	last    bool   // the chunk is the last
	err     error
}

func newChunkReader(in io.Reader) *chunkReader {
	return &chunkReader{decoder: gob.NewDecoder(bufio.NewReader(in))}
}

// file is valid until next is called.
func (r *chunkReader) file() *File { return &r.left[0] }

// next moves to the next file, and reports whether there is one.
func (r *chunkReader) next() bool {
	if len(r.left) > 0 {
		r.left = r.left[1:]
	}
	if len(r.left) == 0 && !r.last && r.err == nil {
		var packed []byte
		if r.err = r.decoder.Decode(&packed); r.err == nil {
			r.chunk, r.err = unpackInto(r.chunk, packed)
			r.left = r.chunk
		}
		r.last = len(r.left) < chunkFiles
	}
	return len(r.left) > 0 && r.err == nil
}
