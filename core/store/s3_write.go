package store

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"freshet/core/deadline"
	"freshet/core/fault"
)

// unsignedPayload saves both ends a second hash. Content-MD5 is signed, and covers the body.
var unsignedPayload = s3.WithAPIOptions(v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)

func (b bucketFileSet) Put(ctx context.Context, path string, body io.Reader, info Info) error {
	o, err := b.object(path)
	if err == nil {
		err = o.put(ctx, body, info)
	}
	return failed("write", path, err)
}

// CheckPut starts an upload and aborts it. That takes the right to write, and makes no object.
func (b bucketFileSet) CheckPut(ctx context.Context, path string) error {
	o, err := b.object(path)
	if err != nil {
		return failed("write", path, err)
	}
	b.trial.once.Do(func() {
		var u upload
		if u, b.trial.err = o.startUpload(ctx, Info{}.withHeaders(path, nil)); b.trial.err == nil {
			u.abandon(ctx)
		}
	})
	return failed("write", path, b.trial.err)
}

func (o object) put(ctx context.Context, body io.Reader, info Info) error {
	if info.Size < 0 {
		return errors.New("the size is negative")
	}
	if info.Size > o.bucket.partSize {
		return o.putParts(ctx, body, info)
	}
	whole, err := readPart(ctx, body, info.Size, info.meter)
	if err != nil {
		return err
	}
	defer whole.release()
	if err := expectEnd(body); err != nil {
		return err
	}
	info = info.withHeaders(*o.key, whole.head())
	info.md5 = hex.EncodeToString(whole.md5)
	_, err = o.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &o.bucket.name, Key: o.key, Body: whole.reader(), ContentLength: &whole.size, ContentMD5: whole.contentMD5(),
		ContentType: &info.ContentType, ContentEncoding: optional(info.ContentEncoding),
		StorageClass: types.StorageClass(o.bucket.spec.StorageClass),
	}, info.sendHeaders, unsignedPayload)
	return o.bucket.explain(ctx, err)
}

func (p *part) contentMD5() *string { return aws.String(base64.StdEncoding.EncodeToString(p.md5)) }

func (o object) putParts(ctx context.Context, body io.Reader, info Info) error {
	head := make([]byte, len(gzipMagic))
	if err := fill(body, head); err != nil {
		return err
	}
	body = io.MultiReader(strings.NewReader(string(head)), body)
	info.md5 = ""
	u, err := o.startUpload(ctx, info.withHeaders(*o.key, head))
	if err != nil {
		return err
	}
	return u.run(ctx, info.Size, o.bucket.partSize, func(ctx context.Context, s span) (sender, error) {
		p, err := readPart(ctx, body, s.size, info.meter)
		if err != nil {
			return nil, err
		}
		if s.offset+s.size == info.Size {
			if err := expectEnd(body); err != nil {
				p.release()
				return nil, err
			}
		}
		return func() (*string, error) { return u.putPart(ctx, s, p) }, nil
	})
}

func (u upload) putPart(ctx context.Context, s span, p *part) (*string, error) {
	defer p.release()
	reply, err := u.client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: &u.bucket.name, Key: u.key, UploadId: u.id, PartNumber: &s.number,
		Body: p.reader(), ContentLength: &p.size, ContentMD5: p.contentMD5(),
	}, unsignedPayload)
	if err != nil {
		return nil, err
	}
	return reply.ETag, nil
}

// reaches reports whether this bucket's server can be asked to copy from the other.
func (b *bucket) reaches(other *bucket) bool {
	s, o := b.spec, other.spec
	return s.Endpoint == o.Endpoint && s.AccessKeyID == o.AccessKeyID && s.SecretAccessKey == o.SecretAccessKey
}

// copyFrom has the server copy an object, provided it is still as info describes it.
func (o object) copyFrom(ctx context.Context, from *bucket, path string, info Info) error {
	source := aws.String(from.name + "/" + escapeKey.Replace(url.QueryEscape(from.key(path))))
	var etag *string
	if info.ETag != "" {
		etag = aws.String(`"` + info.ETag + `"`)
	}
	if info.Size > o.bucket.copyPartSize {
		return o.copyParts(ctx, s3.UploadPartCopyInput{CopySource: source, CopySourceIfMatch: etag}, info)
	}
	if err := info.meter.pass(info.Size); err != nil {
		return err
	}
	_, err := o.client.CopyObject(ctx, &s3.CopyObjectInput{
		Bucket: &o.bucket.name, Key: o.key, CopySource: source, CopySourceIfMatch: etag,
		ContentType: &info.ContentType, ContentEncoding: optional(info.ContentEncoding),
		MetadataDirective: types.MetadataDirectiveReplace, StorageClass: types.StorageClass(o.bucket.spec.StorageClass),
	}, info.sendHeaders)
	return o.bucket.explain(ctx, err)
}

var escapeKey = strings.NewReplacer("+", "%20", "%2F", "/")

func (o object) copyParts(ctx context.Context, source s3.UploadPartCopyInput, info Info) error {
	u, err := o.startUpload(ctx, info)
	if err != nil {
		return err
	}
	return u.run(ctx, info.Size, o.bucket.copyPartSize, func(ctx context.Context, s span) (sender, error) {
		return func() (*string, error) { return u.copyPart(ctx, s, source) }, info.meter.pass(s.size)
	})
}

func (u upload) copyPart(ctx context.Context, s span, input s3.UploadPartCopyInput) (*string, error) {
	input.Bucket, input.Key, input.UploadId, input.PartNumber = &u.bucket.name, u.key, u.id, &s.number
	input.CopySourceRange = aws.String(fmt.Sprintf("bytes=%d-%d", s.offset, s.offset+s.size-1))
	reply, err := u.client.UploadPartCopy(ctx, &input)
	if err != nil {
		return nil, err
	}
	return cmp.Or(reply.CopyPartResult, &types.CopyPartResult{}).ETag, nil
}

const (
	maxParts      = 10_000
	partsInFlight = 4
	// cleanUpTime is how long a cancelled upload may take to leave nothing behind.
	cleanUpTime = 10 * time.Second
)

// upload is a multipart upload, which takes up space unseen until it is completed or aborted.
type upload struct {
	object
	id *string
}

// span is the place of a part in its object.
type span struct {
	number       int32
	offset, size int64
}

// spans cuts an object into parts of the preferred size, or larger if there would be too many.
func spans(size, preferred int64) []span {
	step := max(preferred, (size+maxParts-1)/maxParts)
	var all []span
	for offset := int64(0); offset < size; offset += step {
		all = append(all, span{int32(len(all) + 1), offset, min(step, size-offset)})
	}
	return all
}

// startUpload waits for its reply even when cancelled: only the id can abort the upload.
func (o object) startUpload(ctx context.Context, info Info) (upload, error) {
	late, cancel := deadline.WithGrace(ctx, cleanUpTime)
	defer cancel()
	reply, err := o.client.CreateMultipartUpload(late, &s3.CreateMultipartUploadInput{
		Bucket: &o.bucket.name, Key: o.key,
		ContentType: &info.ContentType, ContentEncoding: optional(info.ContentEncoding),
		StorageClass: types.StorageClass(o.bucket.spec.StorageClass),
	}, info.sendHeaders)
	if err != nil {
		return upload{}, o.bucket.explain(ctx, err)
	}
	return upload{o, reply.UploadId}, nil
}

// sender sends one part and returns its ETag.
type sender func() (*string, error)

// run prepares the parts in order and sends them side by side. It completes the
// upload or aborts it.
func (u upload) run(ctx context.Context, size, partSize int64, prepare func(context.Context, span) (sender, error)) error {
	parts, err := sendParts(ctx, spans(size, partSize), prepare)
	if err == nil {
		_, err = u.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &u.bucket.name, Key: u.key, UploadId: u.id,
			MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
	}
	if err != nil {
		u.abandon(ctx)
	}
	return u.bucket.explain(ctx, err)
}

// abandon aborts the upload even if ctx has ended. One that stays is left to the bucket's lifecycle rule.
func (u upload) abandon(ctx context.Context) {
	late, cancel := deadline.WithGrace(ctx, cleanUpTime)
	defer cancel()
	_ = u.abort(late)
}

func sendParts(ctx context.Context, all []span, prepare func(context.Context, span) (sender, error)) ([]types.CompletedPart, error) {
	parts := make([]types.CompletedPart, len(all))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(1 + partsInFlight)
	group.Go(func() (err error) {
		defer fault.Recover(&err)
		for i, s := range all {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			send, err := prepare(ctx, s)
			if err != nil {
				return err
			}
			group.Go(func() (err error) {
				defer fault.Recover(&err)
				parts[i].PartNumber = &s.number
				parts[i].ETag, err = send()
				return err
			})
		}
		return nil
	})
	return parts, group.Wait()
}

func (u upload) abort(ctx context.Context) error {
	_, err := u.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &u.bucket.name, Key: u.key, UploadId: u.id})
	if api, ok := errors.AsType[smithy.APIError](err); ok && api.ErrorCode() == "NoSuchUpload" {
		return nil
	}
	return u.bucket.explain(ctx, err)
}
