package store

import (
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"syscall"
	"testing"
)

func TestOpenReadsURLsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"/no/such/models":                                      "file:///no/such/models",
		"\ufeff FILE:///no/such/my%20models/\r\n":              "file:///no/such/my%20models",
		"file://localhost/no/such":                             "file:///no/such",
		"/no/such/100%?#":                                      "file:///no/such/100%25%3F%23",
		"s3://models":                                          "s3://models",
		"S3://models/a/b/?Region=eu-west-1":                    "s3://models/a/b",
		"s3://models/?endpoint=HTTP://LocalHost:80/":           "s3://models?endpoint=http://localhost",
		"s3://models?endpoint=http%3A%2F%2F127.0.0.1%3A9000":   "s3://models?endpoint=http://127.0.0.1:9000",
		"s3://models?endpoint=https://s3.region.amazonaws.com": "s3://models",
	} {
		equal(t, open(t, Spec{URL: text}).Location(""), want)
	}
}

func TestOpenRefusesWithoutShowingSecrets(t *testing.T) {
	for text, words := range map[string]string{
		"":                                       "needs a path",
		"s3://id:hunter@models":                  "credentials",
		"s3://id:hunter/2@models":                "malformed",
		"s3://id:12/hunter@models":               "bucket's name",
		"s3:hunter":                              "malformed",
		"s3://models/a/../hunter":                `".."`,
		"s3://models?secret=hunter":              `"secret"`,
		"s3://models?hunter":                     "unknown parameter",
		"s3://models?region=a&REGION=hunter":     "twice",
		"s3://models?region=a;key=hunter":        "malformed",
		"s3://models?region=a?key=hunter":        "single words",
		"s3://models?path-style=hunter":          "true or false",
		"s3://models?endpoint=hunter:9000":       "must look like",
		"s3://models?endpoint=http://a:hunter@b": "no credentials",
		"s3://models#hunter":                     "%23",
		"https://hunter/models":                  "file:// or s3://",
		"file://hunter/models":                   "three slashes",
		"file:///models?key=hunter":              "no parameters",
	} {
		_, err := Open(Spec{URL: text})
		if says(t, err, words); strings.Contains(fmt.Sprint(err), "hunter") {
			t.Errorf("%s: %v shows the secret", text, err)
		}
	}
	_, err := Open(Spec{URL: "s3://models", AccessKeyID: "id"})
	says(t, err, "both")
}

func TestURLBeatsFieldsAndFieldsBeatTheEnvironment(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
	settings := func(spec Spec) string {
		client, err := open(t, spec).(*bucket).client()
		must(t, err)
		o := client.Options()
		return fmt.Sprint(*o.BaseEndpoint, " ", o.Region, " ", o.UsePathStyle)
	}
	equal(t, settings(Spec{URL: "s3://b"}), "http://127.0.0.1:1 us-east-1 true")
	t.Setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:2")
	t.Setenv("AWS_REGION", "env")
	equal(t, settings(Spec{URL: "s3://b?path-style=FALSE"}), "http://127.0.0.1:2 env false")
	spec := Spec{URL: "s3://b", Endpoint: "http://127.0.0.1:3", Region: "field", VirtualHost: true}
	equal(t, settings(spec), "http://127.0.0.1:3 field false")
	spec.URL += "?endpoint=http://127.0.0.1:4&region=url&path-style=true"
	equal(t, settings(spec), "http://127.0.0.1:4 url true")
}

func TestBucketsOfOneNameOnTwoServersDoNotOverlap(t *testing.T) {
	at := func(text string) string { return open(t, Spec{URL: text}).Location("m") }
	here := at("s3://b?endpoint=http://127.0.0.1:1")
	equal(t, Overlap(here, at("s3://b/m?endpoint=http://127.0.0.1:1/&region=x")), true)
	equal(t, Overlap(here, at("s3://b?endpoint=http://127.0.0.1:2")), false)
	equal(t, Overlap(here, at("s3://b2?endpoint=http://127.0.0.1:1")), false)
}

func TestTransientSystemErrors(t *testing.T) {
	for errno, want := range map[syscall.Errno]bool{
		syscall.ESTALE: true, syscall.EIO: true, syscall.ENOSPC: true, syscall.ECONNRESET: true,
		syscall.ENOENT: false, syscall.EACCES: false, syscall.EROFS: false, syscall.ENAMETOOLONG: false,
	} {
		if Transient(failed("read", "a", plain(&fs.PathError{Err: errno}))) != want {
			t.Errorf("Transient(%v) is not %v", errno, want)
		}
	}
	equal(t, Transient(nil), false)
}

func FuzzOpen(f *testing.F) {
	for _, seed := range []string{"/no/such", "file:///no/a%20b", "s3://b/p/?endpoint=http://[::1]:9/x&path-style=0", "s3://a:b@c", "s3://b/%ff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const secret = "Zq8/SecretKey+"
		s, err := Open(Spec{URL: text, AccessKeyID: "id", SecretAccessKey: secret})
		if err != nil {
			if strings.Contains(err.Error(), secret) {
				t.Fatalf("%v shows the secret", err)
			}
			return
		}
		location := s.Location("")
		if u, err := url.Parse(location); err != nil || u.User != nil {
			t.Fatalf("%q has the location %q (%v)", text, location, err)
		}
		equal(t, open(t, Spec{URL: location}).Location(""), location)
		equal(t, Overlap(location, s.Location("no-such-child")), true)
	})
}
