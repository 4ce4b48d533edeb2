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
	if err := b.check(folder); err != nil {
		return failed("remove", folder, err)
	}
	var first error
	err := b.eachPage(ctx, listing{folder: folder, pageSize: pageSize}, func(entries []Entry) error {
		for _, outcome := range b.Remove(ctx, folder, entries) {
			first = cmp.Or(first, outcome.Err)
		}
		return nil
	})
	return cmp.Or(err, first)
}

func (b *bucket) Remove(ctx context.Context, _ string, entries []Entry) []Outcome {
	keys := make([]string, len(entries))
	for i, e := range entries {
		if keys[i] = b.key(e.Path); e.Type == Folder {
			keys[i] += "/"
		}
	}
	failures := b.remove(ctx, keys)
	outcomes := make([]Outcome, len(entries))
	for i, e := range entries {
		outcomes[i] = Outcome{Size: e.Size, Err: failed("remove", e.Path, failures[keys[i]])}
	}
	return outcomes
}

// remove returns why objects were kept, by key.
func (b *bucket) remove(ctx context.Context, keys []string) map[string]error {
	failures := map[string]error{}
	for some := range slices.Chunk(keys, pageSize) {
		if err := b.removeTogether(ctx, slices.DeleteFunc(slices.Clone(some), unfitForXML), failures); err != nil {
			for _, key := range some {
				failures[key] = err
			}
			continue
		}
		for _, key := range some {
			if unfitForXML(key) {
				failures[key] = b.removeOne(ctx, key)
			}
		}
	}
	return failures
}

func unfitForXML(key string) bool {
	return strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r >= 0xfffd && r <= 0xffff })
}

func (b *bucket) removeOne(ctx context.Context, key string) error {
	client, err := b.client()
	if err == nil {
		_, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
	}
	return ignoreMissing(b.explain(ctx, err))
}

// removeTogether makes one request, and adds to failures the objects that its reply names.
func (b *bucket) removeTogether(ctx context.Context, keys []string, failures map[string]error) error {
	client, err := b.client()
	if err != nil || len(keys) == 0 {
		return err
	}
	objects := make([]types.ObjectIdentifier, len(keys))
	for i := range keys {
		objects[i].Key = &keys[i]
	}
	input := &s3.DeleteObjectsInput{Bucket: &b.name, Delete: &types.Delete{Objects: objects, Quiet: aws.Bool(true)}}
	reply, err := client.DeleteObjects(ctx, input, s3.WithAPIOptions(useContentMD5))
	if err != nil {
		return b.explain(ctx, err)
	}
	for _, kept := range reply.Errors {
		key, code := aws.ToString(kept.Key), aws.ToString(kept.Code)
		if code == "NoSuchKey" {
			continue
		}
		failures[key] = &failure{text: fmt.Sprintf("S3 kept the object %q: %s", key, code), transient: slices.Contains(transientCodes, code)}
		if !slices.Contains(keys, key) {
			return failures[key] // it could be any of them
		}
	}
	return nil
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
