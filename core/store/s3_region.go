package store

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	endpoints "github.com/aws/smithy-go/endpoints"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

var (
	regionPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,62}$`)
	// publicEndpoint matches the addresses of AWS that serve one region's buckets.
	publicEndpoint = regexp.MustCompile(`^https://s3([.-][a-z]{2}-[a-z]+-\d+)?\.amazonaws\.com$`)
)

// regionFollower sends a bucket's requests to the region that its server names in
// a refusal. Any endpoint but AWS's own is kept, and only the signature changes.
type regionFollower struct {
	s3.EndpointResolverV2
	learned atomic.Pointer[string]
}

func followRegion(o *s3.Options) {
	f := &regionFollower{EndpointResolverV2: s3.NewDefaultEndpointResolverV2()}
	o.EndpointResolverV2 = f
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("FollowRegion", f.send), middleware.Before)
	})
}

func (f *regionFollower) ResolveEndpoint(ctx context.Context, params s3.EndpointParameters) (endpoints.Endpoint, error) {
	if region := f.learned.Load(); region != nil {
		params.Region = region
		if publicEndpoint.MatchString(aws.ToString(params.Endpoint)) {
			params.Endpoint = nil
		}
	}
	return f.EndpointResolverV2.ResolveEndpoint(ctx, params)
}

// send repeats a request once if it was refused for going to the wrong region.
func (f *regionFollower) send(
	ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	used, spare := aws.ToString(f.learned.Load()), in.Request.(*smithyhttp.Request).Clone()
	out, metadata, err := next.HandleFinalize(ctx, in)
	region := namedRegion(err)
	if region == "" || region == used || spare.RewindStream() != nil {
		return out, metadata, err
	}
	f.learned.Store(&region)
	return next.HandleFinalize(ctx, middleware.FinalizeInput{Request: spare})
}

func namedRegion(err error) string {
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok {
		return ""
	}
	switch reply.HTTPStatusCode() {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusBadRequest:
		if region := reply.Response.Header.Get("X-Amz-Bucket-Region"); regionPattern.MatchString(region) {
			return region
		}
	}
	return ""
}
