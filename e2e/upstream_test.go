package e2e

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"freshet/core/osm/replication"
)

const (
	indexPath  = "/index-v1.json"
	planetPath = "/replication/minute"
)

// upstream plays Geofabrik and the planet server, and counts what is fetched.
type upstream struct {
	*httptest.Server
	*http.ServeMux
	planet  *feed
	dailies *feed // of a world's region

	mu      sync.Mutex
	fetched map[string]int // GET requests by path
}

func newUpstream(tb testing.TB) *upstream {
	up := &upstream{ServeMux: http.NewServeMux(), fetched: map[string]int{}}
	up.planet = up.addFeed(planetPath)
	up.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			up.mu.Lock()
			up.fetched[r.URL.Path]++
			up.mu.Unlock()
		}
		up.ServeHTTP(w, r)
	}))
	tb.Cleanup(up.Close)
	return up
}

// fetches returns how often each path with the given ending was fetched.
func (up *upstream) fetches(ending string) map[string]int {
	up.mu.Lock()
	defer up.mu.Unlock()
	counts := maps.Clone(up.fetched)
	maps.DeleteFunc(counts, func(path string, _ int) bool { return !strings.HasSuffix(path, ending) })
	return counts
}

func (up *upstream) addText(route, text string) {
	up.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
}

func (up *upstream) addFile(route, file string) {
	up.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) })
}

// addSource serves a file with its checksum beside it.
func (up *upstream) addSource(tb testing.TB, route, file string) {
	tb.Helper()
	up.addFile(route, file)
	up.addText(route+".md5", md5Of(readFile(tb, file))+"  "+path.Base(route)+"\n")
}

func (up *upstream) addFeed(route string) *feed {
	f := new(feed)
	up.Handle(route+"/", http.StripPrefix(route+"/", f))
	return f
}

// feed is a replication feed that shows nothing beyond its head.
type feed struct {
	head  atomic.Int64
	steps sync.Map     // by sequence
	held  sync.RWMutex // requests wait while it is locked
}

type step struct {
	state []byte
	diff  string // a file, or "" if the feed no longer has it
}

func (f *feed) add(state replication.State, diff string) {
	f.steps.Store(state.Sequence, step{state.Text(), diff})
}

func (f *feed) moveHead(sequence int64) { f.head.Store(sequence) }

func (f *feed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.held.RLock()
	head := f.head.Load()
	f.held.RUnlock()
	name, _, _ := strings.Cut(r.URL.Path, ".")
	sequence, numbered := replication.ParsePath(name)
	if !numbered && name == "state" {
		sequence = head
	}
	switch found, ok := f.steps.Load(sequence); {
	case !ok || sequence > head:
		http.NotFound(w, r)
	case path.Ext(r.URL.Path) == ".txt":
		_, _ = w.Write(found.(step).state)
	case found.(step).diff == "":
		http.NotFound(w, r)
	default:
		http.ServeFile(w, r, found.(step).diff)
	}
}
