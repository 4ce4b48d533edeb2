package filesync

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"os"

	"freshet/core/disk"
	"freshet/core/store"
)

const chunkFiles = 1000

// spool is the path of a file that holds a whole listing, or does not exist. It
// is a gob stream of packed lists, of which the last alone is not full.
type spool string

func (s spool) exists() bool {
	_, err := os.Stat(string(s))
	return err == nil
}

func (s spool) remove() error { return os.RemoveAll(string(s)) }

// write makes the spool from all that list adds.
func (s spool) write(minFree store.MinFree, list func(add func(file) error) error) error {
	return disk.Write(string(s), func(out *os.File) error {
		encoder, chunk := gob.NewEncoder(out), make([]file, 0, chunkFiles)
		flush := func() error {
			packed := packFiles(chunk)
			chunk = chunk[:0]
			if err := minFree.Check(int64(len(packed))); err != nil {
				return err
			}
			return encoder.Encode(packed)
		}
		err := list(func(f file) (err error) {
			if chunk = append(chunk, f); len(chunk) == chunkFiles {
				err = flush()
			}
			return err
		})
		if err != nil {
			return err
		}
		return flush()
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
		var packed []byte
		var chunk []file
		if err = decoder.Decode(&packed); err == nil {
			chunk, err = unpackFiles(packed)
		}
		if err != nil {
			return errors.Join(fmt.Errorf("read the spool %s: %w", s, err), s.remove())
		}
		for _, f := range chunk {
			if err := visit(f); err != nil {
				return err
			}
		}
		if len(chunk) < chunkFiles {
			return nil
		}
	}
}
