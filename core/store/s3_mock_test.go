package store

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// mock returns the bucket "b" of a server that answers as the test says, for the
// faults that MinIO cannot produce.
func mock(t *testing.T, handler http.HandlerFunc) *bucket {
	t.Helper()
	var mu sync.Mutex
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		handler(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	t.Cleanup(server.Close)
	return bucketAt(t, server.URL)
}

func bucketAt(t *testing.T, endpoint string) *bucket {
	t.Helper()
	b := open(t, Spec{URL: "s3://b", Endpoint: endpoint, AccessKeyID: "id", SecretAccessKey: "secret"}).(*bucket)
	b.connector.backoff.First = time.Millisecond
	return b
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

// page is a listing of empty objects. Extra is more XML.
func page(extra string, keys ...string) string {
	var xml strings.Builder
	xml.WriteString("<ListBucketResult><Name>b</Name>" + extra)
	for _, key := range keys {
		xml.WriteString("<Contents><Key>" + key + "</Key><Size>0</Size></Contents>")
	}
	return xml.String() + "</ListBucketResult>"
}

const encoded = "<EncodingType>url</EncodingType>"

func next(token string) string {
	return "<IsTruncated>true</IsTruncated><NextContinuationToken>" + token + "</NextContinuationToken>"
}

// paged answers each continuation token with its page, and any other with a 500.
func paged(t *testing.T, pages map[string]string) *bucket {
	t.Helper()
	return mock(t, func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if xml, ok := pages[query.Get("continuation-token")]; ok && !query.Has("delimiter") {
			fmt.Fprint(w, xml)
		} else {
			refuse(w, http.StatusInternalServerError, "InternalError")
		}
	})
}

// oldServerAccepts reads a body, which must come with its MD5 and no newer checksum.
func oldServerAccepts(w http.ResponseWriter, r *http.Request) (string, bool) {
	body, _ := io.ReadAll(r.Body)
	sum := md5.Sum(body)
	ok := r.Header.Get("Content-MD5") == base64.StdEncoding.EncodeToString(sum[:])
	for name := range r.Header {
		ok = ok && !strings.Contains(strings.ToLower(name), "checksum") && name != "X-Amz-Trailer"
	}
	if !ok {
		refuse(w, http.StatusBadRequest, "InvalidArgument")
	}
	return string(body), ok
}
