package listing

import (
	"bufio"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/s2"

	"freshet/core/disk"
	"freshet/core/store"
)

const (
	formatVersion = 2         // 1 has no Level
	maxUnpacked   = 256 << 20 // well above the largest batch of the longest paths
)

// File is an entry of a listing, as spools and batches store it.
type File struct {
	Path              string
	Size              int64
	Modified, Changed int64 // Unix nanoseconds; 0 if the store has none
	ETag              string
	Problem           string // see store.Entry
	Named             bool   // by the request, so nothing but its path is known
	FailedIn          int64  // the generation of its job in which it last failed
	Level             int64  // 0, or for a tileset more than that of any file it names
}

// Listed returns what the listing said, unless the file has had reason to change.
func (f File) Listed() store.Info {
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

// Pack gives the stored form of a list: its version, and then under S2 each
// file's fields in order, as varints and counted strings. A name may hold any
// byte, which rules out JSON, and gob takes a fifth of an unchanged resync.
func Pack(files []File) []byte {
	plain := binary.AppendVarint(make([]byte, 0, 96*len(files)), int64(len(files)))
	for _, f := range files {
		for _, text := range [...]string{f.Path, f.ETag, f.Problem} {
			plain = append(binary.AppendVarint(plain, int64(len(text))), text...)
		}
		var named int64
		if f.Named {
			named = 1
		}
		for _, number := range [...]int64{f.Size, f.Modified, f.Changed, f.FailedIn, named, f.Level} {
			plain = binary.AppendVarint(plain, number)
		}
	}
	return append([]byte{formatVersion}, s2.Encode(nil, plain)...)
}

var errDamaged = errors.New("its list of files is damaged")

// Unpack is the reverse of Pack.
func Unpack(packed []byte) ([]File, error) {
	if len(packed) == 0 || packed[0] < 1 || packed[0] > formatVersion {
		return nil, fmt.Errorf("its list of files is not in a format from 1 to %d", formatVersion)
	}
	if size, err := s2.DecodedLen(packed[1:]); err != nil || size > maxUnpacked {
		return nil, errDamaged
	}
	plain, err := s2.Decode(nil, packed[1:])
	r := fieldReader{bytes: plain, text: string(plain), err: err}
	files := make([]File, r.count(8))
	for i := range files {
		files[i] = File{
			Path: r.string(), ETag: r.string(), Problem: r.string(),
			Size: r.number(), Modified: r.number(), Changed: r.number(), FailedIn: r.number(), Named: r.number() == 1,
		}
		if packed[0] > 1 {
			files[i].Level = r.number()
		}
	}
	return files, r.err
}

// fieldReader cuts its strings from one copy of its bytes.
type fieldReader struct {
	bytes []byte
	text  string
	at    int
	err   error
}

func (r *fieldReader) number() int64 {
	number, size := binary.Varint(r.bytes[r.at:])
	if size <= 0 {
		r.err = errDamaged
		return 0
	}
	r.at += size
	return number
}

// count reads the number of items that follow, each of at least so many bytes.
func (r *fieldReader) count(least int) int {
	count := r.number()
	if count < 0 || count > int64((len(r.bytes)-r.at)/least) {
		r.err = errDamaged
		return 0
	}
	return int(count)
}

func (r *fieldReader) string() string {
	size := r.count(1)
	r.at += size
	return r.text[r.at-size : r.at]
}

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
