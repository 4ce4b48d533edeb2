package listing

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"freshet/core/store"
)

const (
	formatVersion = 2
	maxUnpacked   = 256 << 20 // well above the largest batch of the longest paths
)

// A file's flags. Each "has" says that a group of fields follows, which most files do without.
const (
	hasETag = 1 << iota
	hasThere
	hasRare
	isNamed
	isAbsent
	isBlocked
)

// scratches spare the collector, which would otherwise take a fifth of an unchanged resync.
var scratches = sync.Pool{New: func() any { return new([]byte) }}

// Pack gives the stored form of a list: its version, and then under S2 each file's fields in
// order, as varints, counted strings and 8-byte times. A name may hold any byte, which rules
// out JSON, and gob takes a fifth of an unchanged resync.
func Pack(files []File) []byte {
	scratch := scratches.Get().(*[]byte)
	defer scratches.Put(scratch)
	plain := fieldWriter((*scratch)[:0]).number(int64(len(files)))
	for i := range files {
		plain = plain.file(&files[i])
	}
	*scratch = slices.Grow(plain, s2.MaxEncodedLen(len(plain)))
	return append([]byte{formatVersion}, s2.Encode((*scratch)[len(plain):cap(*scratch)], plain)...)
}

type fieldWriter []byte

func (w fieldWriter) number(n int64) fieldWriter { return binary.AppendVarint(w, n) }

func (w fieldWriter) time(n int64) fieldWriter { return binary.LittleEndian.AppendUint64(w, uint64(n)) }

func (w fieldWriter) string(s string) fieldWriter { return append(w.number(int64(len(s))), s...) }

func (w fieldWriter) file(f *File) fieldWriter {
	flags := hasETag*bit(f.ETag != "") | hasThere*bit(f.There != Version{}) | hasRare*bit(f.Problem != "" || f.FailedIn|f.Level|int64(f.Type)|f.SharedInode != 0) |
		isNamed*bit(f.Named) | isAbsent*bit(f.Absent) | isBlocked*bit(f.Blocked)
	w = w.number(flags).string(f.Path).number(f.Size).time(f.Modified).time(f.Changed)
	if flags&hasETag != 0 {
		w = w.string(f.ETag)
	}
	if flags&hasThere != 0 {
		w = w.number(f.There.Size).time(f.There.Modified).string(f.There.ETag)
	}
	if flags&hasRare != 0 {
		w = w.string(f.Problem).number(f.FailedIn).number(f.Level).number(int64(f.Type)).number(f.SharedInode)
	}
	return w
}

var errDamaged = errors.New("its list of files is damaged")

// Unpack is the reverse of Pack.
func Unpack(packed []byte) ([]File, error) { return unpackInto(nil, packed) }

// unpackInto overwrites a list that is no longer needed.
func unpackInto(files []File, packed []byte) ([]File, error) {
	if len(packed) == 0 || packed[0] < 1 || packed[0] > formatVersion {
		return nil, fmt.Errorf("its list of files is not in a format from 1 to %d", formatVersion)
	}
	if size, err := s2.DecodedLen(packed[1:]); err != nil || size > maxUnpacked {
		return nil, errDamaged
	}
	scratch := scratches.Get().(*[]byte)
	defer scratches.Put(scratch)
	plain, err := s2.Decode((*scratch)[:cap(*scratch)], packed[1:])
	*scratch = plain
	r := fieldReader{bytes: plain, text: string(plain), err: err}
	count := r.count(8)
	files = slices.Grow(files[:0], count)[:count]
	clear(files)
	for i := range files {
		if packed[0] == 1 {
			r.fileOfFormat1(&files[i])
		} else {
			r.file(&files[i])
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

func (r *fieldReader) file(f *File) {
	flags := r.number()
	f.Named, f.Absent, f.Blocked = flags&isNamed != 0, flags&isAbsent != 0, flags&isBlocked != 0
	f.Path, f.Size, f.Modified, f.Changed = r.string(), r.number(), r.time(), r.time()
	if flags&hasETag != 0 {
		f.ETag = r.string()
	}
	if flags&hasThere != 0 {
		f.There = Version{r.number(), r.time(), r.string()}
	}
	if flags&hasRare != 0 {
		f.Problem, f.FailedIn, f.Level, f.Type, f.SharedInode = r.string(), r.number(), r.number(), store.EntryType(r.number()), r.number()
	}
}

func (r *fieldReader) fileOfFormat1(f *File) {
	f.Path, f.ETag, f.Problem = r.string(), r.string(), r.string()
	f.Size, f.Modified, f.Changed, f.FailedIn, f.Named = r.number(), r.number(), r.number(), r.number(), r.number() == 1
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

func (r *fieldReader) time() int64 {
	if len(r.bytes)-r.at < 8 {
		r.err = errDamaged
		return 0
	}
	r.at += 8
	return int64(binary.LittleEndian.Uint64(r.bytes[r.at-8:]))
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
