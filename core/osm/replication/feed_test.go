package replication

import (
	"errors"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"freshet/core/fault"
	"freshet/core/fetch"
	"freshet/core/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line says otherwise
	m.Run()
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// model is a feed as a rule.
type model struct {
	first, head int64
	beyond      int64 // states published past the head
	time        func(sequence int64) time.Time
	holes       []int64
	planet      int64
	status      int // of every reply but the head, if not 0
}

func every(interval time.Duration, first, head int64) *model {
	return &model{first: first, head: head, time: func(n int64) time.Time { return epoch.Add(time.Duration(n) * interval) }}
}

func (m *model) state(sequence int64) State { return State{sequence, m.time(sequence), m.planet} }

func (m *model) has(sequence int64) bool {
	return sequence >= m.first && sequence <= m.head+m.beyond && !slices.Contains(m.holes, sequence)
}

// site serves feeds by name, on loopback.
type site struct {
	url      string
	client   *fetch.Client
	mutex    sync.Mutex
	feeds    map[string]*model
	requests int
}

func newSite(t *testing.T) *site {
	s := &site{client: fetch.New("freshet-test")}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL + "/"
	return s
}

// serve replaces the feeds and returns the minutely one.
func (s *site) serve(feeds map[string]*model) *Feed {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.feeds, s.requests = feeds, 0
	return NewFeed(s.client, s.url+"minute/")
}

func (s *site) count() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.requests
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.requests++
	name, file, _ := strings.Cut(r.URL.Path[1:], "/")
	sequence, numbered := ParsePath(strings.TrimSuffix(file, ".state.txt"))
	switch m := s.feeds[name]; {
	case m != nil && file == "state.txt":
		_, _ = w.Write(m.state(m.head).Text())
	case m != nil && m.status != 0:
		w.WriteHeader(m.status)
	case m != nil && numbered && m.has(sequence):
		_, _ = w.Write(m.state(sequence).Text())
	default:
		http.NotFound(w, r)
	}
}

func TestRealFeed(t *testing.T) {
	server := httptest.NewServer(http.FileServer(http.Dir(testenv.Shared(t, "data/osm/geofabrik/monaco-2021"))))
	defer server.Close()
	feed := NewFeed(fetch.New("freshet-test"), server.URL+"/updates?token=secret")
	if got, err := feed.Before(t.Context(), time.Date(2021, 8, 3, 0, 0, 0, 0, time.UTC)); err != nil || got.Sequence != 3048 || got.Planet != 4654341 {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := feed.Diff(t.Context(), 3077); !errors.Is(err, fetch.ErrNotFound) {
		t.Errorf("a diff past the head: %v", err)
	}
	diff, err := feed.Diff(t.Context(), 3048)
	if err != nil {
		t.Fatal(err)
	}
	defer diff.Close()
	if data, err := io.ReadAll(diff); err != nil || len(data) != 1237 {
		t.Errorf("the diff has %d bytes, %v", len(data), err)
	}
}

func TestWrongStateFilesAreTransient(t *testing.T) {
	for _, text := range []string{"", geofabrikState} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }))
		_, err := NewFeed(fetch.New("freshet-test"), server.URL+"?token=secret").State(t.Context(), 1)
		if fault.CodeOf(err) != fault.Unavailable || errors.Is(err, fetch.ErrNotFound) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", text, err)
		}
		server.Close()
	}
}

func TestBeforeAgainstALinearSearch(t *testing.T) {
	s := newSite(t)
	rapid.Check(t, func(rt *rapid.T) {
		times := []time.Time{epoch}
		for _, gap := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 60, 61, 30_000}), 0, 300).Draw(rt, "gaps") {
			times = append(times, times[len(times)-1].Add(time.Duration(gap)*time.Second))
		}
		first := rapid.SampledFrom([]int64{0, 1, 6_000_989}).Draw(rt, "first")
		m := &model{first: first, head: first + int64(len(times)) - 1, time: func(n int64) time.Time { return times[n-first] }}
		m.holes = slices.DeleteFunc(rapid.SliceOfN(rapid.Int64Range(first, m.head), 0, 2).Draw(rt, "holes"), func(n int64) bool { return n == m.head })
		target := rapid.SampledFrom(times).Draw(rt, "near").Add(time.Duration(rapid.IntRange(-2, 2).Draw(rt, "halves")) * time.Second / 2)

		want := int64(-1)
		for n := first; n <= m.head && m.time(n).Before(target); n++ {
			if m.has(n) {
				want = n
			}
		}
		got, err := s.serve(map[string]*model{"minute": m}).Before(t.Context(), target)
		if want < 0 && !errors.Is(err, ErrTooOld) || want >= 0 && (err != nil || got != m.state(want)) {
			rt.Fatalf("got %v, %v; want state %d", got, err, want)
		}
	})
}

// planet has minutes of uneven length, and a stall of nine hours.
func planet(first, head int64) *model {
	return &model{first: first, head: head, time: func(n int64) time.Time {
		t := epoch.Add(time.Duration(n*61+n*n%50) * time.Second)
		if n > head-2000 {
			return t.Add(9 * time.Hour)
		}
		return t
	}}
}

func TestBeforeTakesFewRequests(t *testing.T) {
	s, m := newSite(t), planet(5_000_000, 7_000_000)
	for back, most := range map[int64]int{10: 8, 1500: 25, 2001: 25, 4000: 25, 130_000: 25, 1_999_999: 150} {
		got, err := s.serve(map[string]*model{"minute": m}).Before(t.Context(), m.time(m.head-back).Add(time.Second))
		if err != nil || got.Sequence != m.head-back || s.count() > most {
			t.Errorf("%d back: got %v, %v in %d requests", back, got, err, s.count())
		}
	}
}

func TestHandover(t *testing.T) {
	const cut = 6_000_990
	minutes := func(first, head int64) *model { return every(time.Minute, first, head) }
	at := minutes(0, 0).time(cut)
	sparse := func(head int64) *model {
		return &model{first: cut - 1, head: head, beyond: 30, time: func(n int64) time.Time { return at.AddDate(0, int(n-cut), 0) }}
	}
	region := func(planet int64, status int) *model {
		m := every(day, 4957, 4960)
		m.planet, m.status = planet, status
		return m
	}
	failing := minutes(0, cut+500)
	failing.status = http.StatusTooManyRequests

	s := newSite(t)
	for name, c := range map[string]struct {
		planet, region *model
		want           int64
		wantErr        string
	}{
		"comment agrees":              {planet: minutes(0, cut+500), region: region(cut, 0), want: cut},
		"comment disagrees":           {planet: minutes(0, cut+500), region: region(cut+1, 0), want: cut - 61},
		"comment names a lost state":  {planet: minutes(9, cut+500), region: region(5, 0), want: cut - 61},
		"no comment":                  {planet: minutes(0, cut+500), region: region(0, 0), want: cut - 61},
		"region's state is gone":      {planet: minutes(0, cut+500), region: region(cut, 404), want: cut - 61},
		"no region":                   {planet: minutes(0, cut+500), want: cut - 61},
		"margin is not kept":          {planet: minutes(cut-10, cut+500), want: cut - 10},
		"feed starts at the source":   {planet: minutes(cut, cut), want: cut},
		"source is too old":           {planet: minutes(cut+1, cut+500), region: region(cut, 0), wantErr: "does not reach back"},
		"source is beyond the head":   {planet: minutes(0, cut-500), region: region(cut, 0), want: cut - 500},
		"region fails":                {planet: minutes(0, cut+500), region: region(cut, 429), wantErr: "429"},
		"region's state is empty":     {planet: minutes(0, cut+500), region: region(cut, 200), wantErr: "no valid"},
		"planet fails":                {planet: failing, region: region(cut, 0), wantErr: "429"},
		"planet fails in the search":  {planet: failing, wantErr: "429"},
		"sparse, comment":             {planet: sparse(cut), region: region(cut, 0), want: cut},
		"sparse":                      {planet: sparse(cut), want: cut - 1},
		"sparse, moved on":            {planet: sparse(cut + 24), want: cut - 1},
		"sparse, state past the head": {planet: sparse(cut - 1), region: region(cut, 0), want: cut - 1},
	} {
		updates := ""
		if c.region != nil {
			updates = s.url + "region"
		}
		got, err := s.serve(map[string]*model{"minute": c.planet, "region": c.region}).Handover(t.Context(), updates, 4957, at)
		if got.Sequence != c.want || (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("%s: got %v, %v; want %d, %q", name, got, err, c.want, c.wantErr)
		}
	}
}
