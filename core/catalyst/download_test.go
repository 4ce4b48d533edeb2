package catalyst_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/catalyst"
	"freshet/core/demo/standin"
)

func downloadHello(t *testing.T, client *catalyst.Client, server string) error {
	_, err := client.Download(t.Context(), server, helloBaf, 100, io.Discard)
	return err
}

func TestOnlyDefiniteAnswersShowThatAServerLacksAFile(t *testing.T) {
	t.Parallel()
	const size = 300_000
	for _, gzip := range []bool{false, true} {
		server, address := newServer(t)
		server.SetGzip(gzip)
		entity := standin.NewEntity(1, "scene", 1, size)
		server.Hold(entity)
		download := func(limit int64) (int, error) {
			var got bytes.Buffer
			n, err := newClient().Download(t.Context(), address+"/", entity.Content[0], limit, &got)
			if int64(got.Len()) > limit || err == nil && (n != size || catalyst.Hash(got.Bytes()) != entity.Content[0]) {
				t.Errorf("gzip %t: wrote %d bytes under a limit of %d, and told of %d", gzip, got.Len(), limit, n)
			}
			return got.Len(), err
		}
		if n, err := download(size); err != nil || n != size {
			t.Errorf("gzip %t: %d bytes, %v", gzip, n, err)
		}
		if _, err := download(size - 1); !catalyst.Lacks(err) {
			t.Errorf("gzip %t, over the limit: %v", gzip, err)
		}
		for fault, lacks := range map[standin.CatalystFault]bool{
			{Status: 404}: true, {Status: 410}: true, {Corrupt: true}: true,
			{Status: 400}: false, {Status: 403}: false, {Status: 429}: false, {Status: 500}: false, {Status: 206}: false,
			{CutOff: true}: false,
		} {
			mend := server.Break("/contents/", fault)
			if _, err := download(size); err == nil || catalyst.Lacks(err) != lacks || errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("gzip %t, %+v: %v", gzip, fault, err)
			}
			mend()
		}
	}
}

func TestBadEncodings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		encoding, body string
		lacks          bool
	}{{"gzip", "hello world", true}, {"gzip", "", false}, {"gzip", "\x1f\x8b\x08\x00", false}, {"br", "hello world", false}} {
		err := downloadHello(t, newClient(), host(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", c.encoding)
			answering(c.body)(w, r)
		})))
		if err == nil || catalyst.Lacks(err) != c.lacks {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestWritersFaultsAndPausesAreNotTheServers(t *testing.T) {
	t.Parallel()
	server, address := newServer(t)
	entity, client, full := standin.NewEntity(1, "scene", 1, 100_000), newClient(), errors.New("the disk is full")
	server.Hold(entity)
	_, err := client.Download(t.Context(), address, entity.ID, 1000, writerFunc(func([]byte) (int, error) { return 0, full }))
	if !errors.Is(err, full) || catalyst.Lacks(err) {
		t.Errorf("got %v", err)
	}
	client.Hurry(time.Second)
	pause := sync.OnceFunc(func() { time.Sleep(1500 * time.Millisecond) })
	_, err = client.Download(t.Context(), address, entity.Content[0], 100_000, writerFunc(func(p []byte) (int, error) { pause(); return len(p), nil }))
	check(t, err)
}

func TestStalledAndTricklingServersAreGivenUp(t *testing.T) {
	t.Parallel()
	sending := func(bytes int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			for i := 0; i < bytes && r.Context().Err() == nil; i++ {
				_, _ = w.Write([]byte{' '})
				_ = http.NewResponseController(w).Flush()
				time.Sleep(5 * time.Millisecond)
			}
			<-r.Context().Done()
		}
	}
	client := newClient()
	client.Hurry(2 * time.Second)
	var cases sync.WaitGroup
	defer cases.Wait()
	for bytes, text := range map[int]string{0: "stopped sending", 1: "stopped sending", 9000: "too slowly"} {
		address := host(t, sending(bytes))
		cases.Go(func() {
			_, err := client.Download(t.Context(), address, helloBaf, 10_000, io.Discard)
			if mustFail(t, err, text); catalyst.Lacks(err) {
				t.Errorf("%v is taken as definite", err)
			}
		})
		cases.Go(func() {
			_, _, err := client.Snapshots(t.Context(), address)
			mustFail(t, err, text)
		})
	}
}

func TestRedirects(t *testing.T) {
	t.Parallel()
	var reached atomic.Int64
	target := host(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reached.Add(1)
		answering("hello world")(w, r)
	}))
	to := func(address string) string { return host(t, http.RedirectHandler(address, http.StatusFound)) }
	client := newClient()
	mustFail(t, downloadHello(t, client, to(strings.Replace(target, "127.0.0.1", "localhost", 1))), "private address")
	mustFail(t, downloadHello(t, client, to("/again")), "in a loop")
	_, err := client.Changes(t.Context(), to(target), catalyst.Cursor{})
	if mustFail(t, err, "redirects"); reached.Load() != 0 {
		t.Error("a refused redirect was followed")
	}
	check(t, downloadHello(t, client, to(to(target))))
}

// Nothing is dialled here.
func TestWhichAddressesArePrivate(t *testing.T) {
	t.Parallel()
	for ip, private := range map[string]bool{
		"127.0.0.2": true, "10.1.2.3": true, "192.168.0.1": true, "169.254.1.1": true, "100.64.0.1": true, "0.0.0.0": true,
		"::1": true, "fd00::1": true, "fe80::1": true, "::ffff:10.0.0.1": true, "192.0.2.1": false, "2001:db8::1": false,
	} {
		if err := catalyst.RefusePrivate(net.JoinHostPort(ip, "443")); (err != nil) != private {
			t.Errorf("%s: %v", ip, err)
		}
	}
}

func TestErrorsNameTheURLWithoutCredentials(t *testing.T) {
	t.Parallel()
	for _, handler := range []http.HandlerFunc{http.NotFound, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }} {
		address := host(t, handler)
		err := downloadHello(t, newClient(), strings.Replace(address, "//", "//someone:secret@", 1))
		if mustFail(t, err, address+"/contents/"+helloBaf); strings.Contains(err.Error(), "secret") || strings.Contains(err.Error(), "someone") {
			t.Error(err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := newClient().Download(ctx, host(t, answering("")), helloBaf, 1, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestConnectionOutlastsFilesAndRefusals(t *testing.T) {
	t.Parallel()
	var connections atomic.Int64
	content, client := standin.NewCatalyst(), newClient()
	server := httptest.NewUnstartedServer(content)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	for i := range 6 {
		content.SetGzip(i%2 == 0)
		content.HoldFile(helloBaf, []byte("hello world"))
		check(t, downloadHello(t, client, server.URL+standin.CatalystPath))
		content.Forget(helloBaf)
		mustFail(t, downloadHello(t, client, server.URL+standin.CatalystPath), "404")
	}
	if n := connections.Load(); n != 1 {
		t.Errorf("12 requests took %d connections", n)
	}
}

func BenchmarkDownload(b *testing.B) {
	server, address := newServer(b)
	entity, client := standin.NewEntity(1, "scene", 1, 4096), newClient()
	server.Hold(entity)
	b.ReportAllocs() // the server's too
	for b.Loop() {
		_, err := client.Download(b.Context(), address, entity.Content[0], catalyst.MaxFile, io.Discard)
		check(b, err)
	}
}
