package store

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"
)

// cheapToHash is the size up to which reading a file costs less than a request to a bucket.
const cheapToHash = 256 << 10

// unchanged reports whether the destination has the file already.
func (r *run) unchanged(ctx context.Context, file File) (same bool, err error) {
	if r.Fresh || file.Absent {
		return false, nil
	}
	there, listed := file.There.info(), !file.There.Modified.IsZero()
	if !listed {
		there, err = r.to.Stat(ctx, file.Target)
	}
	switch {
	case err != nil || there.Size != file.Listed.Size:
		return false, ignoreMissing(err)
	case !r.toBucket && !r.Verify && r.stamps.Match(file.Path, file.Listed, there.Version()):
		return true, nil
	case !r.toBucket:
		return r.sameAsFile(ctx, file)
	}
	if same, err = r.objectUnchanged(ctx, file, there, listed); !same || !r.Verify {
		return same, ignoreMissing(err)
	}
	same, _, err = r.compare(ctx, file, true)
	return same, err
}

// objectUnchanged goes by a matching stamp. Files of equal size without one are compared.
func (r *run) objectUnchanged(ctx context.Context, file File, there Info, listed bool) (same bool, err error) {
	if listed { // so it has an ETag, but no stamp and no headers
		if !r.fromBucket && there.Size <= cheapToHash {
			if same, err = r.sameAsObject(ctx, file, there); same || err != nil {
				return same, err
			}
		}
		if there, err = r.to.Stat(ctx, file.Target); err != nil || there.Size != file.Listed.Size {
			return false, err
		}
	}
	stamped := there.stamp == r.stamps.of(file.Path, file.Listed)
	if r.fromBucket {
		return r.sameObjects(ctx, file, there, stamped)
	} else if stamped {
		return true, nil
	}
	return r.sameAsObject(ctx, file, there)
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
func (r *run) sameAsFile(ctx context.Context, file File) (bool, error) {
	same, modified, err := r.compare(ctx, file, r.Verify || !r.fromBucket)
	if to, ok := r.to.(*dirFileSet); ok && same && !r.DryRun && !modified.IsZero() {
		_ = to.setModified(file.Target, modified) // only saves time
	}
	return same, err
}

// compare reads the copy, and holds it against the source's bytes or else its ETag. It also
// returns the mtime that would stamp the copy, or zero if that must not or need not be set.
func (r *run) compare(ctx context.Context, file File, byBytes bool) (same bool, modified time.Time, err error) {
	copied, there, err := r.to.Open(ctx, file.Target)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return false, modified, nil // it can still be replaced
	} else if err != nil {
		return false, modified, err
	}
	defer copied.Close()
	source := file.Listed
	if byBytes {
		same, source, err = r.sameBytes(ctx, file.Path, meteredReader{copied, file.meter}, there.Size)
	} else {
		same, err = hashesTo(copied, there.Size, source.info())
	}
	hardLinked := there.Changed.Equal(source.Changed) // then the stamp would alter the source
	if stamp := r.stamps.of(file.Path, source); !hardLinked && !stamp.inMtime(source.Modified, there.Modified) {
		modified = stamp.mtime(source.Modified)
	}
	return same, modified, err
}

func (r *run) sameBytes(ctx context.Context, path string, copied io.Reader, size int64) (bool, Version, error) {
	body, info, err := r.from.Open(ctx, path)
	if err != nil {
		return false, Version{}, err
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
	return same, info.Version(), err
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
	buf := blocks.Get().(*block)
	defer blocks.Put(buf)
	n, err := io.CopyBuffer(hash, io.LimitReader(content, size), buf[:])
	if err == nil && n < size {
		err = errCutShort
	}
	return hash.Sum(nil), err
}
