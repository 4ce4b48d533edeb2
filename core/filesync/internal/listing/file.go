package listing

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"freshet/core/store"
)

const (
	formatVersion = 2         // 1 has nothing from Level on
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
	Type              store.EntryType

	// What a mirror found at the file's place in the destination.
	Absent  bool
	Blocked bool // a folder is there, or a file in the place of a folder above it
	There   Version
}

// Version tells one content of a file from another.
type Version struct {
	Size, Modified int64
	ETag           string
}

// Stored returns the version as a store describes it.
func (v Version) Stored() store.Version {
	return store.Version{Size: v.Size, Modified: fromNanos(v.Modified), ETag: v.ETag}
}

func fileOf(e store.Entry) File {
	return File{Path: e.Path, Type: e.Type, Size: e.Size, Modified: toNanos(e.Modified), Changed: toNanos(e.Changed), ETag: e.ETag, Problem: e.Problem}
}

// EmptyFolder reports whether an entry of a source is one. All others count as files.
func (f File) EmptyFolder() bool { return f.Type == store.Folder && f.Problem == "" }

// Rank orders the copying: by level, and within one the blocked files last.
func (f File) Rank() int64 { return 2*f.Level + bit(f.Blocked) }

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// Listed returns what the listing said, unless the file has had reason to change.
func (f File) Listed() store.Version {
	if f.Named || f.FailedIn > 0 {
		return store.Version{}
	}
	return store.Version{Size: f.Size, Modified: fromNanos(f.Modified), Changed: fromNanos(f.Changed), ETag: f.ETag}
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
	scratch := scratches.Get().(*[]byte)
	defer scratches.Put(scratch)
	plain := binary.AppendVarint((*scratch)[:0], int64(len(files)))
	for _, f := range files {
		for _, text := range [...]string{f.Path, f.ETag, f.Problem} {
			plain = append(binary.AppendVarint(plain, int64(len(text))), text...)
		}
		for _, number := range [...]int64{
			f.Size, f.Modified, f.Changed, f.FailedIn, bit(f.Named), f.Level, int64(f.Type), bit(f.Absent), bit(f.Blocked), f.There.Size, f.There.Modified,
		} {
			plain = binary.AppendVarint(plain, number)
		}
		plain = append(binary.AppendVarint(plain, int64(len(f.There.ETag))), f.There.ETag...)
	}
	*scratch = slices.Grow(plain, s2.MaxEncodedLen(len(plain)))
	return append([]byte{formatVersion}, s2.Encode((*scratch)[len(plain):cap(*scratch)], plain)...)
}

// scratches spare the collector, which would otherwise take a fifth of an unchanged resync.
var scratches = sync.Pool{New: func() any { return new([]byte) }}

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
	for i := range files {
		files[i] = File{
			Path: r.string(), ETag: r.string(), Problem: r.string(),
			Size: r.number(), Modified: r.number(), Changed: r.number(), FailedIn: r.number(), Named: r.number() == 1,
		}
		if f := &files[i]; packed[0] > 1 {
			f.Level, f.Type, f.Absent, f.Blocked = r.number(), store.EntryType(r.number()), r.number() == 1, r.number() == 1
			f.There = Version{r.number(), r.number(), r.string()}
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
