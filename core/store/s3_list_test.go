package store

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func ignore(Entry) error { return nil }

func TestEncodedKeysAndTokensSurvivePaging(t *testing.T) {
	b := paged(t, map[string]string{
		"":      page(encoded+next("a+1"), "m/a+1"),
		"a+1":   page(encoded + next("%20 2")),
		"%20 2": page(encoded+next("3"), "m%2Fa%202"),
		"3":     page(encoded, "m/a%2B3"),
	})
	equal(t, problems(t, b, "m"), map[string]string{"m/a 1": "", "m/a 2": "", "m/a+3": ""})
}

func TestKeysAreDecodedOnlyIfTheServerEncodedThem(t *testing.T) {
	equal(t, problems(t, paged(t, map[string]string{"": page("", "m/a+%20")}), "m"), map[string]string{"m/a+%20": ""})
}

func TestKeysOutOfByteOrderAreAllListed(t *testing.T) {
	b := paged(t, map[string]string{"": page(next("1"), "m/a/b"), "1": page("", "m/a.b", "m/a-b")})
	equal(t, len(list(t, b, "m")), 3)
}

func TestAListingThatIsNotWholeFails(t *testing.T) {
	for words, pages := range map[string]map[string]string{
		"500 InternalError": {"": page(next("1"), "m/a")},
		"missing":           {"": page(next(""), "m/a")},
		"repeats":           {"": page(next("1")), "1": page(next("2")), "2": page(next("3")), "3": page(next("1"))},
		"not asked for":     {"": page("", "m2/a")},
		"not a listing":     {"": "<html><body>Welcome</body></html>"},
		"server's reply":    {"": strings.TrimSuffix(page("", "m/a"), "</ListBucketResult>")},
	} {
		says(t, paged(t, pages).List(t.Context(), "m", ignore), words)
	}
}

func TestOnlyAMarkerWithNothingInItIsAnEmptyFolder(t *testing.T) {
	b := paged(t, map[string]string{"": page(next("2"), "m/", "m/empty/", "m/full/"), "2": page("", "m/full/a", "m/last/")})
	equal(t, slices.Sorted(maps.Keys(entriesOf(t, b.List, "m"))), []string{"m/empty", "m/full/a", "m/last"})
	equal(t, slices.Sorted(maps.Keys(inventory(t, b, "m"))), []string{"m/empty", "m/full", "m/full/a", "m/last"})
}

func TestAListingGivesUpOnASilentServerAndNotOnASlowOne(t *testing.T) {
	for _, alive := range []bool{false, true} {
		var listings atomic.Int64
		asked := make(chan struct{})
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case !alive:
				listings.Add(int64(len(r.URL.Query()["list-type"])))
				<-r.Context().Done()
			case r.Method == http.MethodHead:
				close(asked)
				w.WriteHeader(http.StatusForbidden)
			default:
				<-asked
				fmt.Fprint(w, page("", "m/a"))
			}
		}))
		t.Cleanup(server.Close)
		b := bucketAt(t, server.URL)
		b.connector.stallAfter = 6 * time.Second
		err := b.List(t.Context(), "m", func(Entry) error { return nil })
		if alive {
			must(t, err)
			continue
		}
		says(t, err, "has not answered for 2 seconds")
		equal(t, listings.Load(), 1)
		equal(t, WorthRepeating(err), false)
	}
}

func TestMarkersAreSkippedAndUnfitKeysReported(t *testing.T) {
	full := "<Contents><Key>m/full/</Key><Size>5</Size></Contents>"
	b := paged(t, map[string]string{"": page(full, "m/", "m/d/", "m/a", "m/../../x", "m//b")})
	equal(t, problems(t, b, "m"), map[string]string{
		"m/a": "", "m/full/": "the key ends in a slash like a folder, but has content",
		"m/../../x": `the path has a ".." segment`, "m//b": "the path has a doubled or trailing slash",
	})
	outer, root := tree(t, nil)
	outcomes := Copy{From: b, To: open(t, Spec{URL: root + "/inner"}), Tag: "t"}.Run(t.Context(), named("m/../../x"))
	says(t, outcomes[0].Err, `".."`)
	expect(t, outer, files{})
}

func TestARefusalOrAMissingBucketIsNotAnEmptyFolder(t *testing.T) {
	for words, handler := range map[string]http.HandlerFunc{
		"403 AccessDenied":        func(w http.ResponseWriter, _ *http.Request) { refuse(w, 403, "AccessDenied") },
		"bucket b does not exist": func(w http.ResponseWriter, _ *http.Request) { refuse(w, 404, "NoSuchBucket") },
		"404 for the bucket b":    http.NotFound,
	} {
		b := mock(t, handler)
		_, probeErr := b.Probe(t.Context(), "m")
		for _, err := range []error{probeErr, b.List(t.Context(), "m", ignore), b.RemoveAll(t.Context(), "m")} {
			if says(t, err, words); errors.Is(err, fs.ErrNotExist) || Transient(err) {
				t.Errorf("%v passes for missing or transient", err)
			}
		}
	}
}

func TestAFlatFolderOfKeysIsListedInFlatMemory(t *testing.T) {
	const pages, nameBytes = 20, 500
	b := mock(t, func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.URL.Query().Get("continuation-token"))
		keys, more := make([]string, pageSize), ""
		for i := range keys {
			keys[i] = fmt.Sprintf("m/%0*d", nameBytes, n*pageSize+i)
		}
		if n+1 < pages {
			more = next(strconv.Itoa(n + 1))
		}
		fmt.Fprint(w, page(more, keys...))
	})
	var heap []int64
	count := 0
	must(t, b.List(t.Context(), "m", func(Entry) error {
		count++
		if count == pageSize || count == pages*pageSize {
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heap = append(heap, int64(stats.HeapAlloc))
		}
		return nil
	}))
	equal(t, count, pages*pageSize)
	if grown := heap[1] - heap[0]; grown > pages*pageSize*nameBytes/4 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}
