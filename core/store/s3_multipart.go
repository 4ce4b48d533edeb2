package store

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"freshet/core/deadline"
	"freshet/core/fault"
)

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
		late, cancel := deadline.WithGrace(ctx, cleanUpTime)
		defer cancel()
		_ = u.abort(late) // the first error says more
	}
	return u.bucket.explain(ctx, err)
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
