package store

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	endpoints "github.com/aws/smithy-go/endpoints"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"freshet/core/awsconfig"
	"freshet/core/retry"
)

const (
	requestAttempts = 5
	idleConnections = 256
	partSize        = 8 << 20
)

// bucket is a store under a prefix of an S3 bucket.
type bucket struct {
	name, prefix string
	spec         Spec
	client       func() (*s3.Client, error)

	connector    connector
	partSize     int64
	copyPartSize int64 // small enough that a server's copy does not look like a stall
}

func newBucket(name, prefix string, spec Spec) *bucket {
	b := &bucket{
		name: name, prefix: prefix, spec: spec,
		connector: connector{spec, time.Minute, retry.Backoff{First: 200 * time.Millisecond, Longest: time.Minute}},
		partSize:  partSize, copyPartSize: 256 << 20,
	}
	b.client = sync.OnceValues(b.connector.connect)
	return b
}

// connector makes a bucket's client.
type connector struct {
	spec       Spec
	stallAfter time.Duration // with no byte sent or received
	backoff    retry.Backoff // before a request is repeated
}

func (c *connector) connect() (*s3.Client, error) {
	account := awsconfig.Account{Region: c.spec.Region, AccessKeyID: c.spec.AccessKeyID, SecretAccessKey: c.spec.SecretAccessKey}
	cfg, err := awsconfig.Load(context.Background(), account, c.tuneTransport)
	if err != nil {
		return nil, &failure{text: err.Error()}
	}
	return s3.NewFromConfig(cfg, c.tuneClient, followRegion), nil
}

func (c *connector) tuneClient(o *s3.Options) {
	if c.spec.Endpoint != "" {
		o.BaseEndpoint = &c.spec.Endpoint
	}
	o.UsePathStyle = o.BaseEndpoint != nil && !c.spec.VirtualHost
	o.APIOptions = append(o.APIOptions, portableSigning...)
	// Many compatible servers reject the SDK's own checksums. Content-MD5 does their work.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.Retryer = awsretry.NewStandard(func(o *awsretry.StandardOptions) {
		o.MaxAttempts = requestAttempts
		o.RateLimiter = ratelimit.None
		o.Backoff = awsretry.BackoffDelayerFunc(c.pause)
		o.Retryables = append(o.Retryables, awsretry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusTooManyRequests: {}}})
	})
}

// pause holds one of a fixed number of workers, so throttling also lowers the concurrency.
func (c *connector) pause(attempt int, _ error) (time.Duration, error) {
	longest := c.backoff.After(attempt)
	return longest/2 + rand.N(longest/2), nil
}

func (c *connector) tuneTransport(t *http.Transport) {
	t.MaxIdleConns, t.MaxIdleConnsPerHost = idleConnections, idleConnections
	t.IdleConnTimeout = c.stallAfter / 2
	t.DisableCompression = true
	dial := t.DialContext
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, c.stallAfter}, nil
	}
}

// watchedConn fails once nothing has moved either way for a while. The SDK sets
// no limit, and one on a whole request would cut off large files.
type watchedConn struct {
	net.Conn
	limit time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit)) // if it is closed, Read says so
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit)) // if it is closed, Write says so
	return c.Conn.Write(p)
}

func (b *bucket) key(path string) string { return join(b.prefix, path) }

func (b *bucket) check(path string) error { return cmp.Or(CheckPath(path), checkKey(b.key(path))) }

// object is one key of a bucket.
type object struct {
	bucket *bucket
	client *s3.Client
	key    *string
}

// object fails if the bucket cannot hold the path.
func (b *bucket) object(path string) (object, error) {
	client, err := b.client()
	return object{b, client, aws.String(b.key(path))}, cmp.Or(b.check(path), err)
}

func (*bucket) Kind() Kind { return Bucket }

func (b *bucket) URL(path string) string {
	u := url.URL{Scheme: "s3", Host: b.name}
	if key := b.key(path); key != "" {
		u.Path = "/" + key
	}
	// On AWS a name means one bucket, whichever endpoint reaches it.
	if b.spec.Endpoint != "" && !strings.HasSuffix(b.spec.Endpoint, ".amazonaws.com") {
		u.RawQuery = "endpoint=" + readableQuery.Replace(url.QueryEscape(b.spec.Endpoint))
	}
	return u.String()
}

var readableQuery = strings.NewReplacer("%3A", ":", "%2F", "/")

// bucketFileSet has nothing to commit: an object is whole and durable once it is put.
type bucketFileSet struct {
	*bucket
	trial *trial
}

// trial is the one request with which a file set finds out whether it may write.
type trial struct {
	once sync.Once
	err  error
}

func (b *bucket) Begin(_ context.Context, tag string) (FileSet, error) {
	if err := checkTag(tag); err != nil {
		return nil, err
	}
	return bucketFileSet{b, new(trial)}, nil
}

func (bucketFileSet) MakeFolder(context.Context, string) error { return nil }

func (bucketFileSet) Commit(context.Context) map[string]error { return nil }

func (bucketFileSet) Close() error { return nil }

func (b *bucket) Location(path string) string { return b.URL(path) }

// Google Cloud Storage rewrites Accept-Encoding before it checks the signature, and
// does not know the SDK's x-id parameter, which no server needs.
var portableSigning = []func(*middleware.Stack) error{
	beforeSigning("DropUnportable", func(r *http.Request) {
		r.Header.Del("Accept-Encoding")
		if query := r.URL.Query(); query.Has("x-id") {
			query.Del("x-id")
			r.URL.RawQuery = query.Encode()
		}
	}),
	editRequest("AcceptIdentity", middleware.After, func(r *http.Request) { r.Header.Set("Accept-Encoding", "identity") }),
}

func beforeSigning(name string, edit func(*http.Request)) func(*middleware.Stack) error {
	return editRequest(name, middleware.Before, edit)
}

// editRequest changes each attempt at a request, just before or after it is signed.
func editRequest(name string, position middleware.RelativePosition, edit func(*http.Request)) func(*middleware.Stack) error {
	step := middleware.FinalizeMiddlewareFunc(name, func(
		ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
	) (middleware.FinalizeOutput, middleware.Metadata, error) {
		edit(in.Request.(*smithyhttp.Request).Request)
		return next.HandleFinalize(ctx, in)
	})
	return func(stack *middleware.Stack) error { return stack.Finalize.Insert(step, "Signing", position) }
}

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
