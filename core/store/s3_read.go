package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func (b bucketFileSet) Stat(ctx context.Context, path string) (Info, error) {
	info, err := b.head(ctx, path)
	return info, failed("look up", path, err)
}

func (b *bucket) head(ctx context.Context, path string) (Info, error) {
	at, err := b.object(path)
	if err != nil {
		return Info{}, err
	}
	o, err := at.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: at.key})
	if err != nil {
		return Info{}, b.explain(ctx, err)
	}
	return Info{Size: aws.ToInt64(o.ContentLength), Modified: aws.ToTime(o.LastModified), ETag: bareETag(o.ETag)}.withReply(o.ResultMetadata), nil
}

func (b bucketFileSet) Open(ctx context.Context, path string) (io.ReadCloser, Info, error) {
	body, info, err := b.get(ctx, path, "")
	return body, info, failed("read", path, err)
}

// get returns a range of an object, or all of it, and describes the whole.
func (b *bucket) get(ctx context.Context, path, byteRange string) (io.ReadCloser, Info, error) {
	at, err := b.object(path)
	if err != nil {
		return nil, Info{}, err
	}
	o, err := at.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: at.key, Range: optional(byteRange)})
	if err != nil {
		return nil, Info{}, b.explain(ctx, err)
	}
	size, err := wholeSize(o)
	if err != nil {
		o.Body.Close()
		return nil, Info{}, err
	}
	return objectReader{o.Body, ctx, path}, Info{Size: size, Modified: aws.ToTime(o.LastModified), ETag: bareETag(o.ETag)}.withReply(o.ResultMetadata), nil
}

func wholeSize(o *s3.GetObjectOutput) (size int64, err error) {
	if o.ContentRange != nil {
		var first, last int64
		_, err = fmt.Sscanf(*o.ContentRange, "bytes %d-%d/%d", &first, &last, &size)
		return size, err
	}
	if o.ContentLength == nil || *o.ContentLength < 0 {
		return 0, errors.New("the server did not give the object's size, so a download could not be checked")
	}
	return *o.ContentLength, nil
}

// peek describes an object of about the given size as it should be served at the
// target path, which for a tile takes a look at its first bytes.
func (b *bucket) peek(ctx context.Context, path, target string, size int64) (Info, error) {
	if !isTile(target) || size < int64(len(gzipMagic)) {
		info, err := b.head(ctx, path)
		if err == nil && isTile(target) && info.Size >= int64(len(gzipMagic)) {
			return b.peek(ctx, path, target, info.Size)
		}
		return info.withHeaders(target, nil), failed("read", path, err)
	}
	body, info, err := b.get(ctx, path, fmt.Sprintf("bytes=0-%d", len(gzipMagic)-1))
	if err != nil {
		return Info{}, failed("read", path, err)
	}
	defer body.Close()
	head, err := io.ReadAll(io.LimitReader(body, int64(len(gzipMagic))))
	return info.withHeaders(target, head), err
}

// objectReader rewords the errors of a download. One that ends before its
// Content-Length is among them.
type objectReader struct {
	io.ReadCloser
	ctx  context.Context
	path string
}

func (r objectReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case r.ctx.Err() != nil:
		err = r.ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = errStalled
	default:
		err = &failure{text: "the download broke off: " + err.Error(), transient: true}
	}
	return n, failed("read", r.path, err)
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
