package store

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"time"
)

// stamp names one version of one source file, and is kept with its copy: in S3 as
// metadata, and in a directory as the fraction of the mtime's second.
//
// Equal sizes and mtimes would not do. An mtime can be put back, and archives give
// one to many versions. A ctime cannot be set, but comparing it with the copy's
// would trust two clocks and miss a folder swapped for an older one.
type stamp uint64

// Stamps works out the stamps of one source's files.
type Stamps struct {
	origin     string
	fromBucket bool
}

// StampsOf touches the store, as Location does.
func StampsOf(source Store) Stamps { return Stamps{source.Location(""), source.Kind() == Bucket} }

// Match reports whether a file in a directory is stamped as the copy of a listed one.
func (s Stamps) Match(path string, listed, copied Version) bool {
	return copied.Size == listed.Size && s.of(path, listed).inMtime(listed.Modified, copied.Modified)
}

// of uses only what a listing gives, so that no source need be asked again.
func (s Stamps) of(path string, info Version) stamp {
	text := make([]byte, 0, 512)
	text = append(append(append(text, s.origin...), 0), path...)
	text = binary.BigEndian.AppendUint64(append(text, 0), uint64(info.Size))
	switch {
	case !s.fromBucket:
		text = binary.BigEndian.AppendUint64(text, uint64(info.Modified.UnixNano()))
		text = binary.BigEndian.AppendUint64(text, uint64(info.Changed.UnixNano()))
	case info.ETag != "":
		text = append(text, info.ETag...)
	default:
		text = binary.BigEndian.AppendUint64(text, uint64(info.Modified.Unix()))
	}
	sum := sha256.Sum256(text)
	return stamp(binary.BigEndian.Uint64(sum[:]))
}

func (s stamp) String() string { return strconv.FormatUint(uint64(s), 16) }

func parseStamp(text string) stamp {
	n, _ := strconv.ParseUint(text, 16, 64) // one that is not ours matches no source
	return stamp(n)
}

// mtime returns the time for a copy of a file modified at t.
func (s stamp) mtime(t time.Time) time.Time {
	return time.Unix(t.Unix(), int64(s%stamp(time.Second)))
}

// inMtime allows for file systems that keep only 100 ns or microseconds. On coarser
// ones nothing matches, and contents are compared.
func (s stamp) inMtime(source, copied time.Time) bool {
	want := s.mtime(source)
	return copied.Equal(want) || copied.Equal(want.Truncate(100)) || copied.Equal(want.Truncate(time.Microsecond))
}
