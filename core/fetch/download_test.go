package fetch

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/core/testenv"
)

var content = strings.Repeat("0123456789", 10)

func sidecar(content string) string { return fmt.Sprintf("%x  name\n", md5.Sum([]byte(content))) }

// mirror redirects /latest to /dated, and downloads from itself.
type mirror struct {
	*server
	t        *testing.T
	path     string
	files    map[string]string
	etag     string
	noRanges bool
	breakAt  int        // bytes after which each reply with /dated breaks off, if not 0
	begun    [][2]int64 // the calls of Begin
}

func newMirror(t *testing.T) *mirror {
	m := &mirror{t: t, path: filepath.Join(t.TempDir(), "file"), etag: `"one"`}
	m.files = map[string]string{"/dated": content, "/dated.md5": sidecar(content), "/latest.md5": sidecar("stale")}
	m.server = serve(t, m.handle)
	return m
}

func (m *mirror) handle(w http.ResponseWriter, r *http.Request) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	file, ok := m.files[r.URL.Path]
	if r.URL.Path == "/dated" && m.breakAt > 0 {
		w = &breaking{w, m.breakAt}
	}
	switch {
	case r.URL.Path == "/latest":
		http.Redirect(w, r, "/dated", http.StatusTemporaryRedirect)
	case !ok:
		http.NotFound(w, r)
	case m.noRanges:
		w.Header().Set("Content-Length", fmt.Sprint(len(file)))
		fmt.Fprint(w, file)
	default:
		w.Header().Set("ETag", m.etag)
		http.ServeContent(w, r, "", time.Unix(86400, 0), strings.NewReader(file))
	}
}

type breaking struct {
	http.ResponseWriter
	left int
}

func (b *breaking) Write(p []byte) (int, error) {
	n, err := b.ResponseWriter.Write(p[:min(len(p), b.left)])
	b.left -= n
	return n, err
}

func (m *mirror) change(edit func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	edit()
}

// download uses a new client, as a restarted program would.
func (m *mirror) download() error {
	m.begun = nil
	m.requests()
	return newClient().Download(m.t.Context(), Download{URL: m.URL + "/latest", Path: m.path, Begin: func(size, have int64) error {
		m.begun = append(m.begun, [2]int64{size, have})
		return nil
	}})
}

// interrupt leaves the first 33 bytes on disk.
func (m *mirror) interrupt() {
	m.t.Helper()
	m.change(func() { m.breakAt = 3 })
	wantUnavailable(m.t, m.download(), "broke off")
	m.wantFiles("file.part", "file.part.json")
	m.change(func() { m.breakAt = 0 })
}

func (m *mirror) wantFiles(want ...string) {
	m.t.Helper()
	entries, err := os.ReadDir(filepath.Dir(m.path))
	if err != nil || !slices.EqualFunc(entries, want, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
		m.t.Fatalf("the folder holds %v, want %q (%v)", entries, want, err)
	}
}

// wantDownload checks the file, and the requests after those that resolve it.
func (m *mirror) wantDownload(want string, begun [][2]int64, requests ...string) {
	m.t.Helper()
	if err := m.download(); err != nil {
		m.t.Fatal(err)
	}
	m.wantFiles("file")
	if got, err := os.ReadFile(m.path); err != nil || string(got) != want {
		m.t.Errorf("the file holds %q, %v", got, err)
	}
	requests = append([]string{"HEAD /latest", "HEAD /dated", "GET /dated.md5"}, requests...)
	if got := m.requests(); !slices.Equal(got, requests) || !slices.Equal(m.begun, begun) {
		m.t.Errorf("requests %q and Begin %v, want %q and %v", got, m.begun, requests, begun)
	}
}

var fromScratch = [][2]int64{{100, 0}}

func TestDownloadResumesWithinACall(t *testing.T) {
	m := newMirror(t)
	m.change(func() { m.breakAt = 40 })
	m.wantDownload(content, fromScratch, "GET /dated", `GET /dated bytes=40- "one"`, `GET /dated bytes=80- "one"`)
}

func TestDownloadAfterARestart(t *testing.T) {
	t.Run("resumes", func(t *testing.T) {
		m := newMirror(t)
		m.interrupt()
		m.wantDownload(content, [][2]int64{{100, 33}}, `GET /dated bytes=33- "one"`)
	})
	t.Run("resumes by date if the ETag is weak", func(t *testing.T) {
		m := newMirror(t)
		m.change(func() { m.etag = `W/"one"` })
		m.interrupt()
		m.wantDownload(content, [][2]int64{{100, 33}}, "GET /dated bytes=33- Fri, 02 Jan 1970 00:00:00 GMT")
	})
	t.Run("starts over if the server does", func(t *testing.T) {
		m := newMirror(t)
		m.interrupt()
		m.change(func() { m.etag = `"two"` })
		m.wantDownload(content, [][2]int64{{100, 33}, {100, 0}}, `GET /dated bytes=33- "one"`)
	})
	t.Run("starts over for a new file", func(t *testing.T) {
		m, newer := newMirror(t), strings.Repeat("x", 100)
		m.interrupt()
		m.change(func() { m.files["/dated"], m.files["/dated.md5"] = newer, sidecar(newer) })
		m.wantDownload(newer, fromScratch, "GET /dated")
	})
	t.Run("only checks a whole file", func(t *testing.T) {
		m := newMirror(t)
		m.interrupt()
		if err := os.WriteFile(m.path+bytesSuffix, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		m.wantDownload(content, [][2]int64{{100, 100}})
	})
	t.Run("discards bytes damaged on disk", func(t *testing.T) {
		m := newMirror(t)
		m.interrupt()
		if err := os.WriteFile(m.path+bytesSuffix, make([]byte, 33), 0o600); err != nil {
			t.Fatal(err)
		}
		wantUnavailable(t, m.download(), "MD5 checksum is")
		m.wantFiles()
		m.wantDownload(content, fromScratch, "GET /dated")
	})
}

func TestDownloadDoesNotLoopWithoutRanges(t *testing.T) {
	m := newMirror(t)
	m.change(func() { m.noRanges, m.breakAt = true, 40 })
	if wantUnavailable(t, m.download(), "broke off"); len(m.requests()) != 4 {
		t.Error("the file was asked for more than once")
	}
	m.change(func() { m.breakAt = 0 })
	m.wantDownload(content, [][2]int64{{100, 40}, {100, 0}}, "GET /dated bytes=40-")
}

func TestDownloadChecksums(t *testing.T) {
	m := newMirror(t)
	m.change(func() { m.files["/dated.md5"] = "<html>" })
	wantUnavailable(t, m.download(), "holds no MD5")

	m.change(func() { delete(m.files, "/dated.md5"); delete(m.files, "/latest.md5") })
	err := m.download()
	if wantUnavailable(t, err, "no .md5 checksum"); errors.Is(err, ErrNotFound) || m.begun != nil {
		t.Errorf("a missing checksum passes for a missing file, or the download began: %v", err)
	}
	m.wantFiles()

	m.change(func() { m.files["/latest.md5"] = "\uFEFF" + strings.ToUpper(sidecar(content)[:32]) + "\r\n" })
	m.wantDownload(content, fromScratch, "GET /latest.md5", "GET /dated")

	m.change(func() { delete(m.files, "/dated") })
	if err := m.download(); !errors.Is(err, ErrNotFound) {
		t.Errorf("a missing file: %v", err)
	}
}

func TestAnotherDaysChecksumCostsOneDownload(t *testing.T) {
	m, client, begun := newMirror(t), newClient(), 0
	download := func() error {
		return client.Download(t.Context(), Download{URL: m.URL + "/latest", Path: m.path, Begin: func(_, _ int64) error { begun++; return nil }})
	}
	m.change(func() { delete(m.files, "/dated.md5") })
	wantUnavailable(t, download(), "is published")
	wantUnavailable(t, download(), "waiting for a checksum")
	m.change(func() { m.files["/latest.md5"] = sidecar(content) })
	if err := download(); err != nil || begun != 2 {
		t.Errorf("%d downloads, %v", begun, err)
	}
}

func TestDownloadRefusesAnotherRange(t *testing.T) {
	m := newMirror(t)
	m.interrupt()
	m.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			r.Header.Set("Range", "bytes=3-")
		}
		m.handle(w, r)
	}).URL
	wantUnavailable(t, m.download(), "another part")
	m.wantFiles()
}

func TestDownloadOfUnknownSize(t *testing.T) {
	m := newMirror(t)
	m.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		fmt.Fprint(w, map[string]string{"/latest": content, "/latest.md5": sidecar(content)}[r.URL.Path])
	}).URL
	if err := m.download(); err != nil || !slices.Equal(m.begun, [][2]int64{{-1, 0}}) {
		t.Errorf("Begin %v, %v", m.begun, err)
	}
	m.wantFiles("file")
}

func TestBeginHoldsTheTurnAndCanRefuse(t *testing.T) {
	m, c, full := newMirror(t), newClient(), errors.New("disk full")
	d := Download{URL: m.URL + "/latest", Path: m.path}
	first := d
	first.Begin = func(int64, int64) error {
		m.requests()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := c.Download(ctx, d); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a second download did not wait: %v", err)
		}
		return full
	}
	if err := c.Download(t.Context(), first); !errors.Is(err, full) || m.requests() != nil {
		t.Errorf("got %v, or further requests", err)
	}
	m.wantFiles()
	if err := c.Download(t.Context(), d); err != nil {
		t.Errorf("the next download: %v", err)
	}
}

func TestDownloadOfARealExtract(t *testing.T) {
	s := serve(t, http.FileServer(http.Dir(testenv.Shared(t, "data/osm/geofabrik/md5"))).ServeHTTP)
	var last [2]int64
	err := newClient().Download(t.Context(), Download{
		URL: s.URL + "/monaco-160101.osm.pbf", Path: filepath.Join(t.TempDir(), "monaco"),
		Progress: func(have, size int64) { last = [2]int64{have, size} },
	})
	if err != nil || last != [2]int64{285456, 285456} {
		t.Errorf("progress ended at %v, %v", last, err)
	}
}
