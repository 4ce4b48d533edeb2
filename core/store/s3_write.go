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

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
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

func (o object) put(ctx context.Context, body io.Reader, info Info) error {
	if info.Size < 0 {
		return errors.New("the size is negative")
	}
	if info.Size > o.bucket.partSize {
		return o.putParts(ctx, body, info)
	}
	whole, err := readPart(ctx, body, info.Size)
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
		p, err := readPart(ctx, body, s.size)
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
		return func() (*string, error) { return u.copyPart(ctx, s, source) }, nil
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
