package e2e

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"freshet/core/store/storetest"
	"freshet/core/testenv"
)

func bucketURL(endpoint, bucket string) string {
	return "s3://" + bucket + "?region=us-east-1&endpoint=" + endpoint
}

func isListing(r *http.Request) bool { return r.URL.Query().Has("list-type") }

func isLaterPage(r *http.Request) bool { return r.URL.Query().Has("continuation-token") }

// keyList plays a read-only bucket for what MinIO would refuse to hold or be slow
// to take. Each object holds its own key, and a folder marker nothing.
type keyList []string

const keysPerPage = 1000

var keyListTime = time.Date(2024, 1, 2, 3, 4, 5, 0, time.UTC)

func keyContent(key string) string {
	if strings.HasSuffix(key, "/") {
		return ""
	}
	return key
}

func keyETag(key string) string { return `"` + md5Of([]byte(keyContent(key))) + `"` }

func (keys keyList) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch key := strings.TrimPrefix(r.URL.Path, "/models/"); {
	case isListing(r):
		keys.list(w, r.URL.Query())
	case (r.Method == http.MethodGet || r.Method == http.MethodHead) && slices.Contains(keys, key):
		w.Header().Set("ETag", keyETag(key))
		http.ServeContent(w, r, "", keyListTime, strings.NewReader(keyContent(key)))
	default:
		refuseS3(w, http.StatusNotFound, "NoSuchKey")
	}
}

func (keys keyList) list(w io.Writer, query url.Values) {
	type entry struct {
		Key, ETag    string
		Size         int
		LastModified time.Time
	}
	var page struct {
		XMLName               xml.Name `xml:"ListBucketResult"`
		IsTruncated           bool
		NextContinuationToken string `xml:",omitempty"`
		Contents              []entry
	}
	next, _ := strconv.Atoi(query.Get("continuation-token")) // 0 at first
	for prefix := query.Get("prefix"); next < len(keys) && len(page.Contents) < keysPerPage; next++ {
		if key := keys[next]; strings.HasPrefix(key, prefix) {
			page.Contents = append(page.Contents, entry{key, keyETag(key), len(keyContent(key)), keyListTime})
		}
	}
	if page.IsTruncated = next < len(keys); page.IsTruncated {
		page.NextContinuationToken = strconv.Itoa(next)
	}
	_ = xml.NewEncoder(w).Encode(page) // the client may be gone
}

func refuseS3(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code)
}

// asInbox makes a handler the default source.
func asInbox(tb testing.TB, bucket http.Handler) map[string]string {
	return map[string]string{"inbox": bucketURL(hostHandler(tb, bucket), "models")}
}

func refusing(next http.Handler, when func(*http.Request) bool, status int, code string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if when(r) {
			refuseS3(w, status, code)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// gate holds back some requests until it is opened, which keeps a job in one
// phase on a machine of any speed.
type gate struct {
	next          http.Handler
	holds         func(*http.Request) bool
	held, waiting atomic.Int64 // ever, and now
	passing       atomic.Int64
	opened        chan struct{}
	open          func()
}

func newGate(next http.Handler, holds func(*http.Request) bool) *gate {
	g := &gate{next: next, holds: holds, opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.holds(r) {
		g.waiting.Add(1)
		defer g.waiting.Add(-1)
		g.held.Add(1)
		select {
		case <-g.opened:
		case <-r.Context().Done():
			return
		case <-time.After(time.Minute): // a client's leaving goes unseen behind an unread body
			return
		}
	}
	g.passing.Add(1)
	defer g.passing.Add(-1)
	g.next.ServeHTTP(w, r)
}

func (g *gate) await(tb testing.TB, requests int64) {
	tb.Helper()
	testenv.Eventually(tb, func() string { return testenv.Unless(g.held.Load() >= requests, "%d requests have not come", requests) })
}

// minioBucket is a new bucket on a real server.
type minioBucket struct {
	*storetest.Server
	tb   testing.TB
	name string
}

func newBucket(tb testing.TB) minioBucket {
	tb.Helper()
	minio := storetest.MinIO(tb)
	return minioBucket{minio, tb, minio.Bucket(tb)}
}

// sibling makes another bucket on the same server.
func (b minioBucket) sibling(tb testing.TB) minioBucket {
	return minioBucket{b.Server, tb, b.Bucket(tb)}
}

func (b minioBucket) keys() []string {
	return []string{"AWS_ACCESS_KEY_ID=" + b.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + b.SecretAccessKey}
}

func (b minioBucket) url() string { return bucketURL(b.Endpoint, b.name) }

// proxy keeps the Host header, which is signed.
func (b minioBucket) proxy() http.Handler {
	target, err := url.Parse(b.Endpoint)
	check(b.tb, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return proxy
}

func (b minioBucket) urlThrough(front http.Handler) string {
	return bucketURL(hostHandler(b.tb, front), b.name)
}

// etags returns the ETag of each key.
func (b minioBucket) etags() tree {
	b.tb.Helper()
	etags := tree{}
	for pages := s3.NewListObjectsV2Paginator(b.Client, &s3.ListObjectsV2Input{Bucket: &b.name}); pages.HasMorePages(); {
		page, err := pages.NextPage(b.tb.Context())
		check(b.tb, err)
		for _, item := range page.Contents {
			etags[*item.Key] = strings.Trim(*item.ETag, `"`)
		}
	}
	return etags
}

// mustHold compares MD5s, which is what MinIO's ETags of single uploads are.
func (b minioBucket) mustHold(want tree) {
	b.tb.Helper()
	sums := tree{}
	for path, content := range want {
		sums[path] = md5Of([]byte(content))
	}
	b.etags().mustEqual(b.tb, sums)
}
