package filesync

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/s2"

	"freshet/core/disk"
	"freshet/core/store"
)

const (
	formatVersion = 1
	chunkFiles    = 1000
)

// file is an entry of a listing, as spools and batches store it.
type file struct {
	Path              string
	Size              int64
	Modified, Changed int64 // Unix nanoseconds; 0 if the store has none
	ETag              string
	Problem           string // see store.Entry
	Named             bool   // by the request, so nothing but its path is known
	FailedIn          int    // the round in which it last failed
}

func fileOf(e store.Entry) file {
	return file{Path: e.Path, Size: e.Size, Modified: toNanos(e.Modified), Changed: toNanos(e.Changed), ETag: e.ETag, Problem: e.Problem}
}

// listed returns what the listing said, unless the file has had reason to change.
func (f file) listed() store.Info {
	if f.Named || f.FailedIn > 0 {
		return store.Info{}
	}
	return store.Info{Size: f.Size, Modified: fromNanos(f.Modified), Changed: fromNanos(f.Changed), ETag: f.ETag}
}

func toNanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func fromNanos(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Unix(0, n)
}

// chunk is the unit of both stored forms. It is gob, since a name may hold any byte.
type chunk struct {
	Version int
	Files   []file
	Last    bool // tells a whole spool from one cut short
}

func readChunk(decoder *gob.Decoder) (c chunk, err error) {
	if err = decoder.Decode(&c); err == nil && c.Version != formatVersion {
		err = fmt.Errorf("it is in format %d, which this Freshet does not know", c.Version)
	}
	return c, err
}

func packFiles(files []file) ([]byte, error) {
	var plain bytes.Buffer
	err := gob.NewEncoder(&plain).Encode(chunk{Version: formatVersion, Files: files})
	return s2.Encode(nil, plain.Bytes()), err
}

func unpackFiles(packed []byte) ([]file, error) {
	plain, err := s2.Decode(nil, packed)
	if err != nil {
		return nil, err
	}
	c, err := readChunk(gob.NewDecoder(bytes.NewReader(plain)))
	return c.Files, err
}

// spool is the path of a file that holds a whole listing, or does not exist.
type spool string

func (s spool) exists() bool {
	_, err := os.Stat(string(s))
	return err == nil
}

func (s spool) remove() error { return os.RemoveAll(string(s)) }

// write makes the spool from all that list adds.
func (s spool) write(list func(add func(file) error) error) error {
	return disk.Write(string(s), func(out *os.File) error {
		encoder, c := gob.NewEncoder(out), chunk{Version: formatVersion}
		err := list(func(f file) (err error) {
			if c.Files = append(c.Files, f); len(c.Files) == chunkFiles {
				err, c.Files = encoder.Encode(c), c.Files[:0]
			}
			return err
		})
		if err != nil {
			return err
		}
		c.Last = true
		return encoder.Encode(c)
	})
}

// read visits each file. A spool that cannot be read is removed, so that the
// next attempt lists again.
func (s spool) read(visit func(file) error) error {
	in, err := os.Open(string(s))
	if err != nil {
		return err
	}
	defer in.Close()
	for decoder := gob.NewDecoder(bufio.NewReader(in)); ; {
		c, err := readChunk(decoder)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return errors.Join(fmt.Errorf("read the spool %s: %w", s, err), s.remove())
		}
		for _, f := range c.Files {
			if err := visit(f); err != nil {
				return err
			}
		}
		if c.Last {
			return nil
		}
	}
}
