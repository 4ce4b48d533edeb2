package store

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"
)

func (r *run) stampOf(path string, info Info) stamp {
	return stampOf(r.origin, path, info, r.fromBucket)
}

// unchanged reports whether the destination has the file already. A matching
// stamp decides it with one lookup; files of equal size without one are compared.
func (r *run) unchanged(ctx context.Context, file File) (bool, error) {
	if r.Fresh {
		return false, nil
	}
	there, err := r.to.Stat(ctx, file.Target)
	if err != nil || there.Size != file.Listed.Size {
		return false, ignoreMissing(err)
	}
	stamp := r.stampOf(file.Path, file.Listed)
	if r.toBucket && r.fromBucket {
		return r.sameObjects(ctx, file, there, there.stamp == stamp)
	}
	if r.toBucket {
		if there.stamp == stamp {
			return true, nil
		}
		return r.sameAsObject(ctx, file, there)
	}
	if stamp.inMtime(file.Listed.Modified, there.Modified) {
		return true, nil
	}
	return r.sameAsFile(ctx, file)
}

// sameObjects compares the headers too, unless the source has not been written
// since it was copied with them.
func (r *run) sameObjects(ctx context.Context, file File, there Info, stamped bool) (bool, error) {
	if stamped && there.sourceTime == sourceTimeOf(file.Listed.Modified) {
		return true, nil
	}
	from, ok := r.from.(bucketFileSet)
	if !ok || !stamped && (there.ETag == "" || there.ETag != file.Listed.ETag) {
		return false, nil
	}
	want, err := from.peek(ctx, file.Path, file.Target, there.Size)
	return err == nil && there.servedLike(want), err
}

// sameAsObject also wants the right encoding, so that a sync mends a gzipped tile
// that was uploaded without it.
func (r *run) sameAsObject(ctx context.Context, file File, there Info) (bool, error) {
	body, info, err := r.from.Open(ctx, file.Path)
	if err != nil {
		return false, err
	}
	defer body.Close()
	content := bufio.NewReader(body)
	head, _ := content.Peek(len(gzipMagic)) // a failed read fails again below
	if there.ContentEncoding == "" && info.withHeaders(file.Target, head).ContentEncoding != "" {
		return false, nil
	}
	return hashesTo(content, info.Size, there)
}

// sameAsFile stamps a file that proves equal, so that it is compared only once.
func (r *run) sameAsFile(ctx context.Context, file File) (same bool, err error) {
	copied, there, err := r.to.Open(ctx, file.Target)
	if errors.Is(err, fs.ErrPermission) {
		return false, nil // it can still be replaced
	} else if err != nil {
		return false, ignoreMissing(err)
	}
	defer copied.Close()
	source := file.Listed
	if r.fromBucket {
		same, err = hashesTo(copied, there.Size, source)
	} else {
		same, source, err = r.sameBytes(ctx, file.Path, copied, there.Size)
	}
	hardLinked := there.Changed.Equal(source.Changed) // then the stamp would alter the source
	if to, ok := r.to.(*dirFileSet); ok && same && !r.DryRun && !hardLinked {
		_ = to.setModified(file.Target, r.stampOf(file.Path, source).mtime(source.Modified)) // only saves time
	}
	return same, err
}

func (r *run) sameBytes(ctx context.Context, path string, copied io.Reader, size int64) (bool, Info, error) {
	body, info, err := r.from.Open(ctx, path)
	if err != nil {
		return false, Info{}, err
	}
	defer body.Close()
	a, b := blocks.Get().(*block), blocks.Get().(*block)
	defer blocks.Put(a)
	defer blocks.Put(b)
	same := info.Size == size
	for ; same && size > 0; size -= blockSize {
		n := min(size, blockSize)
		err = cmp.Or(fill(body, a[:n]), fill(copied, b[:n]))
		same = err == nil && bytes.Equal(a[:n], b[:n])
	}
	return same, info, err
}

// hashesTo reports whether content is proved equal to an object. The opposite
// proves nothing: an encrypted object's ETag is no MD5, and parts come in any size.
func hashesTo(content io.Reader, size int64, object Info) (bool, error) {
	if size != object.Size {
		return false, nil
	}
	if object.md5 != "" || !strings.Contains(object.ETag, "-") {
		sum, err := md5Of(content, size)
		return err == nil && strings.EqualFold(hex.EncodeToString(sum), cmp.Or(object.md5, object.ETag)), err
	}
	parts := spans(size, partSize)
	count := fmt.Sprintf("-%d", len(parts))
	if !strings.HasSuffix(object.ETag, count) {
		return false, nil
	}
	sums := md5.New()
	for _, part := range parts {
		sum, err := md5Of(content, part.size)
		if err != nil {
			return false, err
		}
		sums.Write(sum)
	}
	return strings.EqualFold(hex.EncodeToString(sums.Sum(nil))+count, object.ETag), nil
}

func md5Of(content io.Reader, size int64) ([]byte, error) {
	hash := md5.New()
	_, err := io.CopyN(hash, content, size)
	return hash.Sum(nil), err
}

// stamp names one version of one source file, and is kept with its copy: in S3 as
// metadata, and in a directory as the fraction of the mtime's second.
//
// Equal sizes and mtimes would not do. An mtime can be put back, and archives give
// one to many versions. A ctime cannot be set, but comparing it with the copy's
// would trust two clocks and miss a folder swapped for an older one.
type stamp uint64

// stampOf uses only what a listing gives, so that no source need be asked again.
func stampOf(store, path string, info Info, fromBucket bool) stamp {
	text := make([]byte, 0, 512)
	text = append(append(append(text, store...), 0), path...)
	text = binary.BigEndian.AppendUint64(append(text, 0), uint64(info.Size))
	switch {
	case !fromBucket:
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
