package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func copyOne(t *testing.T, from, to Store, fresh bool) Outcome {
	t.Helper()
	return Copy{From: from, To: to, Tag: "t", Fresh: fresh}.Run(t.Context(), named("a"))[0]
}

func TestA403OnLookUpIsNotAbsence(t *testing.T) {
	from, _ := tree(t, files{"a": "1"})
	to := mock(t, func(w http.ResponseWriter, r *http.Request) {
		equal(t, r.Method, http.MethodHead)
		w.WriteHeader(http.StatusForbidden)
	})
	err := copyOne(t, from, to, false).Err
	if says(t, err, "403"); errors.Is(err, fs.ErrNotExist) || Transient(err) {
		t.Errorf("%v passes for missing or transient", err)
	}
}

func TestAnETagThatIsNoMD5IsNeitherCorruptionNorChange(t *testing.T) {
	from, _ := tree(t, files{"a": "1"})
	var stored http.Header
	to := mock(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"0123456789abcdef0123456789abcdef"`)
		if r.Method == http.MethodPut {
			stored = r.Header
			return
		}
		for _, name := range []string{"Content-Length", md5Field} {
			w.Header().Set(name, stored.Get(name))
		}
	})
	equal(t, copyOne(t, from, to, true), Outcome{Size: 1})
	equal(t, copyOne(t, from, to, false), Outcome{Size: 1, Skipped: true})
}

func TestAServerWithoutNewChecksumsTakesUploadsAndDeletes(t *testing.T) {
	var got []string
	b := mock(t, func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case r.Method == http.MethodGet:
			fmt.Fprint(w, page("", "m/", "m/a"))
		case query.Has("uploads"):
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case r.Method == http.MethodPost && query.Has("uploadId"):
			fmt.Fprint(w, "<CompleteMultipartUploadResult/>")
		default:
			if body, ok := oldServerAccepts(w, r); ok {
				got = append(got, body)
			}
		}
	})
	b.partSize = 4
	write(t, b, files{"m/a": "123", "m/parts": "12345"})
	must(t, b.RemoveAll(t.Context(), "m"))
	if len(got) != 4 || !strings.Contains(got[3], "<Key>m/</Key>") || !strings.Contains(got[3], "<Key>m/a</Key>") {
		t.Errorf("the server took %q", got)
	}
}

func TestKeysThatADeleteKeptAreReported(t *testing.T) {
	b := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, page("", "m/a", "m/b"))
		} else {
			fmt.Fprint(w, "<DeleteResult><Error><Key>m/b</Key><Code>AccessDenied</Code></Error></DeleteResult>")
		}
	})
	says(t, b.RemoveAll(t.Context(), "m"), `S3 kept the object "m/b": AccessDenied`)
}

func TestThrottledUploadsAreSentAgainWhole(t *testing.T) {
	from, _ := tree(t, files{"a": "123"})
	faults := []int{http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusBadGateway}
	to := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := oldServerAccepts(w, r); body == "123" && len(faults) > 0 {
			refuse(w, faults[0], "Busy")
			faults = faults[1:]
		}
	})
	equal(t, copyOne(t, from, to, true), Outcome{Size: 3})
	equal(t, len(faults), 0)
}

func TestRepliesAreClassedAsTransientOrNot(t *testing.T) {
	from, _ := tree(t, files{"a": "1"})
	for _, c := range []struct {
		status    int
		code      string
		transient bool
	}{
		{503, "SlowDown", true},
		{500, "InternalError", true},
		{400, "BadDigest", true},
		{400, "InvalidDigest", true},
		{400, "RequestTimeout", true},
		{403, "AccessDenied", false},
		{400, "InvalidStorageClass", false},
		{501, "NotImplemented", false},
	} {
		to := mock(t, func(w http.ResponseWriter, _ *http.Request) { refuse(w, c.status, c.code) })
		err := copyOne(t, from, to, true).Err
		if says(t, err, fmt.Sprintf("write a: S3 answered %d %s", c.status, c.code)); Transient(err) != c.transient {
			t.Errorf("Transient(%v) is not %v", err, c.transient)
		}
	}
}

func TestADownloadThatBreaksOrStallsLeavesNoFile(t *testing.T) {
	for _, words := range []string{"broke off", "stalled"} {
		from := mock(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "10")
			if r.Method == http.MethodGet {
				fmt.Fprint(w, "12345")
				if w.(http.Flusher).Flush(); words == "stalled" {
					<-r.Context().Done()
				}
			}
		})
		from.connector.stallAfter = 500 * time.Millisecond
		to := newDirectory(t)
		err := copyOne(t, from, to, true).Err
		says(t, err, words)
		equal(t, Transient(err), true)
		expect(t, to, files{})
	}
}

func TestAServerThatIsDownFailsTheBatchWithoutTryingEachFile(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	from, _ := tree(t, files{"a": "1"})
	all := make([]File, 10*bucketWorkers)
	for i := range all {
		all[i] = File{Path: "a", Target: fmt.Sprint(i)}
	}
	outcomes := Copy{From: from, To: bucketAt(t, server.URL), Tag: "t"}.Run(t.Context(), all)
	for _, outcome := range outcomes {
		says(t, outcome.Err, "connection refused")
		equal(t, Transient(outcome.Err), true)
	}
	says(t, outcomes[len(all)-1].Err, "the batch stopped")
}

func TestADeniedServerSideCopyIsStreamed(t *testing.T) {
	var requests []string
	b := mock(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		source := r.Header.Get("X-Amz-Copy-Source")
		if r.Method == http.MethodPut {
			requests = append(requests, source+string(body))
		}
		if source != "" {
			refuse(w, http.StatusForbidden, "AccessDenied")
		} else if r.Method != http.MethodPut {
			fmt.Fprint(w, "123")
		}
	})
	outcomes := Copy{From: b, To: b, Tag: "t", Fresh: true}.Run(t.Context(), []File{{Path: "m/a +é", Target: "b"}})
	equal(t, outcomes, []Outcome{{Size: 3}})
	equal(t, requests, []string{"b/m/a%20%2B%C3%A9", "123"})
}

func TestNamesThatS3CannotHoldAreRefusedUnsent(t *testing.T) {
	from, _ := tree(t, files{"a": "1"})
	to := mock(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got %s %s", r.Method, r.URL) })
	to.prefix = "prefix"
	all := []File{{Path: "a", Target: "caf\xe9"}, {Path: "a", Target: strings.Repeat("k", maxKeyBytes-len("prefix"))}}
	outcomes := Copy{From: from, To: to, Tag: "t", DryRun: true, Fresh: true}.Run(t.Context(), all)
	says(t, outcomes[0].Err, "not valid UTF-8")
	says(t, outcomes[1].Err, "1025 bytes long")
}

func TestAFailedPartAbortsItsUploadAndFreesItsBuffers(t *testing.T) {
	aborted := 0
	b := mock(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodPost:
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case http.MethodDelete:
			aborted++
		default:
			_, _ = io.Copy(io.Discard, r.Body)
			refuse(w, http.StatusBadRequest, "BadDigest")
		}
	})
	b.partSize = 2 * blockSize
	says(t, begin(t, b).Put(t.Context(), "a", strings.NewReader(noise(20*blockSize)), Info{Size: 20 * blockSize}), "BadDigest")
	equal(t, aborted, 1)
	if !sharedBuffers.bytes.TryAcquire(bufferBudget) {
		t.Fatal("some of the buffer budget is still held")
	}
	sharedBuffers.bytes.Release(bufferBudget)
}
