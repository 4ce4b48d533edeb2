package store

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// operations each make one request, which answerAny satisfies.
var operations = map[string]func(*testing.T, Store){
	"list": func(t *testing.T, s Store) { equal(t, len(list(t, s, "")), 1) },
	"head": func(t *testing.T, s Store) { stat(t, s, "a b+c") },
	"put":  func(t *testing.T, s Store) { write(t, s, files{"a": "content"}) },
}

func answerAny(w http.ResponseWriter, r *http.Request) {
	if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPut && string(body) != "content" {
		refuse(w, http.StatusForbidden, "WrongBody")
	} else if r.Method == http.MethodGet {
		fmt.Fprint(w, page("", "a"))
	}
}

func TestRequestsSuitGoogleCloudStorage(t *testing.T) {
	b := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Authorization"), "accept-encoding") || r.URL.Query().Has("x-id") {
			refuse(w, http.StatusForbidden, "SignatureDoesNotMatch")
			return
		}
		equal(t, r.Header.Get("Accept-Encoding"), "identity")
		answerAny(w, r)
	})
	for _, operation := range operations {
		operation(t, b)
	}
}

func TestABucketIsFollowedToItsRegionOnce(t *testing.T) {
	for _, status := range []int{http.StatusMovedPermanently, http.StatusBadRequest} {
		for name, operation := range operations {
			t.Run(fmt.Sprint(name, status), func(t *testing.T) {
				var refusals int
				b := mock(t, func(w http.ResponseWriter, r *http.Request) {
					if strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/s3/") {
						answerAny(w, r)
						return
					}
					refusals++
					w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
					refuse(w, status, "WrongRegion")
				})
				operation(t, b)
				operation(t, b)
				equal(t, refusals, 1)
			})
		}
	}
}

func TestAServerThatKeepsNamingRegionsIsGivenUp(t *testing.T) {
	var requests int
	b := mock(t, func(w http.ResponseWriter, _ *http.Request) {
		requests++
		w.Header().Set("X-Amz-Bucket-Region", fmt.Sprint("region-", requests))
		refuse(w, http.StatusMovedPermanently, "PermanentRedirect")
	})
	_, err := b.Probe(t.Context(), "")
	says(t, err, "another region")
	equal(t, requests, 2)
}

// Resolving an endpoint makes no request.
func TestOnlyAWSEndpointsMoveWithTheRegion(t *testing.T) {
	f := &regionFollower{EndpointResolverV2: s3.NewDefaultEndpointResolverV2()}
	f.learned.Store(new("eu-west-1"))
	for endpoint, want := range map[string]string{
		"": "s3.eu-west-1.amazonaws.com", "https://s3.us-east-2.amazonaws.com": "s3.eu-west-1.amazonaws.com", "http://127.0.0.1:9000": "127.0.0.1:9000",
	} {
		params := s3.EndpointParameters{Bucket: new("tiles"), Region: new("us-east-2"), Endpoint: optional(endpoint), ForcePathStyle: new(true)}
		resolved, err := f.ResolveEndpoint(t.Context(), params)
		must(t, err)
		equal(t, resolved.URI.Host, want)
	}
}
