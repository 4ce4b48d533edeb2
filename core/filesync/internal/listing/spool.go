package listing

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"freshet/core/disk"
	"freshet/core/store"
)

const chunkFiles = 1000

// Spool is the path of a file that holds a whole listing, or does not exist. It
// is a gob stream of packed lists, of which the last alone is not full.
type Spool string

// Write makes the spool from all that list adds.
func (s Spool) Write(minFree store.MinFree, list func(add func(File) error) error) error {
	if err := disk.MakeDir(filepath.Dir(string(s))); err != nil {
		return err
	}
	return disk.Write(string(s), func(out *os.File) error {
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
	})
}

// Read visits each file. A spool that cannot be read is removed, so that the
// next attempt lists again.
func (s Spool) Read(visit func(File) error) error {
	in, err := os.Open(string(s))
	if err != nil {
		return err
	}
	defer in.Close()
	for decoder := gob.NewDecoder(bufio.NewReader(in)); ; {
		var packed []byte
		var chunk []File
		if err = decoder.Decode(&packed); err == nil {
			chunk, err = Unpack(packed)
		}
		if err != nil {
			return errors.Join(fmt.Errorf("read the spool %s: %w", s, err), os.RemoveAll(string(s)))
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
