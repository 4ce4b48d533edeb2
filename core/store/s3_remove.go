package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

func (b *bucket) RemoveAll(ctx context.Context, folder string) error {
	if folder == "" {
		return errWholeStore
	}
	o, err := b.object(folder)
	if err != nil {
		return failed("remove", folder, err)
	}
	var first error
	err = b.eachPage(ctx, listing{folder: folder, pageSize: pageSize}, func(entries []Entry) error {
		first = cmp.Or(first, b.remove(ctx, o.client, entries))
		return nil
	})
	return cmp.Or(err, failed("remove", folder, first))
}

func (b *bucket) remove(ctx context.Context, client *s3.Client, entries []Entry) (first error) {
	var objects []types.ObjectIdentifier
	for _, entry := range entries {
		key := aws.String(b.key(entry.Path))
		if !strings.ContainsFunc(*key, unfitForXML) {
			objects = append(objects, types.ObjectIdentifier{Key: key})
			continue
		}
		_, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: key})
		first = cmp.Or(first, ignoreMissing(b.explain(ctx, err)))
	}
	for some := range slices.Chunk(objects, pageSize) {
		first = cmp.Or(first, b.removeTogether(ctx, client, some))
	}
	return first
}

func unfitForXML(r rune) bool { return r < ' ' || r >= 0xfffd && r <= 0xffff }

func (b *bucket) removeTogether(ctx context.Context, client *s3.Client, objects []types.ObjectIdentifier) error {
	input := &s3.DeleteObjectsInput{Bucket: &b.name, Delete: &types.Delete{Objects: objects, Quiet: aws.Bool(true)}}
	reply, err := client.DeleteObjects(ctx, input, s3.WithAPIOptions(useContentMD5))
	if err != nil {
		return b.explain(ctx, err)
	}
	kept := slices.DeleteFunc(reply.Errors, func(e types.Error) bool { return aws.ToString(e.Code) == "NoSuchKey" })
	if len(kept) == 0 {
		return nil
	}
	code := aws.ToString(kept[0].Code)
	return &failure{
		text:      fmt.Sprintf("S3 kept %d of %d objects, such as %q: %s", len(kept), len(objects), aws.ToString(kept[0].Key), code),
		transient: slices.Contains(transientCodes, code),
	}
}

// useContentMD5 replaces the CRC32 that the SDK insists on and older servers refuse.
func useContentMD5(stack *middleware.Stack) error {
	_, setupErr := stack.Initialize.Remove("AWSChecksum:SetupInputContext")
	_, computeErr := stack.Finalize.Remove("AWSChecksum:ComputeInputPayloadChecksum")
	return errors.Join(setupErr, computeErr, smithyhttp.AddContentChecksumMiddleware(stack))
}

// Discard aborts the unfinished uploads of the paths, whoever began them: S3 does
// not list an upload's metadata. One that was alive fails, and is worth another try.
func (b *bucket) Discard(ctx context.Context, tag string, paths []string) error {
	client, err := b.client()
	if err = cmp.Or(checkTag(tag), err); err != nil || len(paths) == 0 {
		return err
	}
	keys := make(map[string]bool, len(paths))
	for _, path := range paths {
		keys[b.key(path)] = true
	}
	// MinIO lists the uploads of one key or of a whole bucket, but not of a prefix.
	err = b.abortUploads(ctx, client, "", keys)
	if refused(err) && b.prefix != "" {
		err = b.abortUploads(ctx, client, withSlash(b.prefix), keys)
	}
	return failed("abort unfinished uploads in", "", err)
}

func (b *bucket) abortUploads(ctx context.Context, client *s3.Client, prefix string, keys map[string]bool) error {
	input := &s3.ListMultipartUploadsInput{Bucket: &b.name, Prefix: optional(prefix), EncodingType: types.EncodingTypeUrl}
	var tokens tokenTrail
	for {
		page, err := client.ListMultipartUploads(ctx, input)
		if err != nil {
			return b.explainListing(ctx, err)
		}
		for _, u := range page.Uploads {
			if key, _ := decodeKey(u.Key, page.EncodingType); keys[key] {
				if err := (upload{object{b, client, &key}, u.UploadId}).abort(ctx); err != nil {
					return err
				}
			}
		}
		if !aws.ToBool(page.IsTruncated) {
			return nil
		}
		next, err := decodeKey(page.NextKeyMarker, page.EncodingType)
		if err = cmp.Or(err, tokens.follow(next+aws.ToString(page.NextUploadIdMarker))); err != nil {
			return err
		}
		input.KeyMarker, input.UploadIdMarker = &next, page.NextUploadIdMarker
	}
}
