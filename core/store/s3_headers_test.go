package store

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

var allHeaders = map[string]string{
	"Cache-Control": "public, max-age=60", "Content-Disposition": `attachment; filename="a b.bin"`, "Content-Language": "he",
	"Content-Encoding": "br", "Content-Type": "text/x-own", "Expires": "Tue, 01 Jan 2030 00:00:00 GMT",
	"X-Amz-Meta-Owner": "survey team", "X-Amz-Meta-Run": "7",
}

// putWith writes an object as another program would.
func putWith(t *testing.T, s Store, path, content string, fields map[string]string) {
	t.Helper()
	at, err := s.(*bucket).object(path)
	must(t, err)
	input := &s3.PutObjectInput{Bucket: &s.(*bucket).name, Key: at.key, Body: strings.NewReader(content)}
	_, err = at.client.PutObject(t.Context(), input, s3.WithAPIOptions(beforeSigning("Test", func(r *http.Request) {
		for name, value := range fields {
			r.Header.Set(name, value)
		}
	})))
	must(t, err)
}

// served returns those of allHeaders that an object has.
func served(t *testing.T, s Store, path string) map[string]string {
	t.Helper()
	at, err := s.(*bucket).object(path)
	must(t, err)
	reply, err := at.client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &s.(*bucket).name, Key: at.key})
	must(t, err)
	found := map[string]string{}
	for name := range allHeaders {
		if value := awsmiddleware.GetRawResponse(reply.ResultMetadata).(*smithyhttp.Response).Header.Get(name); value != "" {
			found[name] = value
		}
	}
	return found
}

func testCarriedHeaders(t *testing.T, from, to Store) {
	to.(*bucket).copyPartSize = partSize
	contents := files{"large.bin": noise(partSize + 1), "small.bin": "123", "tile.glb": "glTF"}
	fewer := maps.Clone(allHeaders)
	delete(fewer, "X-Amz-Meta-Run")
	changed := maps.Clone(fewer)
	changed["Cache-Control"] = "no-store"
	for _, fields := range []map[string]string{allHeaders, fewer, changed} {
		for path, content := range contents {
			putWith(t, from, path, content, fields)
		}
		equal(t, len(resync(t, from, to)), len(contents))
		for path := range contents {
			equal(t, served(t, to, path), fields)
		}
		equal(t, resync(t, from, to), nil)
	}
	expect(t, to, contents)
}

// Earlier versions stamped a copy, and gave it only a type and an encoding.
func testHeadersOfOldCopies(t *testing.T, from, to Store) {
	plain := map[string]string{"Content-Type": "text/x-own", "Content-Encoding": "br"}
	for path, fields := range map[string]map[string]string{"lacking": allHeaders, "whole": plain, "set by hand": plain} {
		putWith(t, from, path, "123", fields)
		old := maps.Clone(plain)
		old[stampField] = StampsOf(from).of(path, stat(t, from, path).Version()).String()
		if path == "set by hand" {
			old["Cache-Control"] = "no-store"
		}
		putWith(t, to, path, "123", old)
	}
	equal(t, resync(t, from, to), []string{"lacking"})
	equal(t, served(t, to, "lacking"), allHeaders)
	equal(t, served(t, to, "set by hand")["Cache-Control"], "no-store")
}

func testFullMetadata(t *testing.T, from, to Store) {
	value := strings.Repeat("x", maxUserMetadata-len("X-Amz-Meta-Owner"))
	putWith(t, from, "a", "123", map[string]string{"X-Amz-Meta-Owner": value})
	equal(t, resync(t, from, to), []string{"a"})
	equal(t, served(t, to, "a")["X-Amz-Meta-Owner"], value)
	equal(t, resync(t, from, to), nil)
}

func TestAnExpiresThatIsNoDateIsCarriedAsItIs(t *testing.T) {
	from := mock(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Expires", "0")
		w.Header().Set("Content-Length", "0")
	})
	var got string
	to := mock(t, func(_ http.ResponseWriter, r *http.Request) { got = r.Header.Get("Expires") })
	must(t, Copy{From: from, To: to, Tag: "t", Fresh: true}.Run(t.Context(), named("a"))[0].Err)
	equal(t, got, "0")
}
