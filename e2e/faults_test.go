package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"freshet/core/demo/standin"
	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/testenv"
)

// plot is a server with one task, in a generated world that the test edits.
type plot struct {
	*server
	editor *model.Editor
	planet *standin.Planet
	task   task
}

var wholePlot = osm.Box{Max: osm.Point{Lon: model.Side * osm.Degree, Lat: model.Side * osm.Degree}}

// plotUpstream is the same each time, and as the saved installs knew it. It returns the settings that lead to it.
func plotUpstream(tb testing.TB) (*plot, []string) {
	p := &plot{editor: model.NewEditorOfTypes(3, 200, "multipolygon")}
	p.editor.World = p.editor.World.Cut(wholePlot.Contains, true)
	p.planet = standin.NewPlanet(p.editor.World, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC))
	p.planet.AddRegion("land", wholePlot)
	host := hostHandler(tb, p.planet)
	return p, []string{"FRESHET_OSM_INDEX_URL=" + host + standin.IndexPath, "FRESHET_OSM_REPLICATION_URL=" + host + standin.FeedPath}
}

func newPlot(tb testing.TB, settings ...string) *plot {
	p, upstream := plotUpstream(tb)
	p.server = serve(tb, newUpstream(tb), append(upstream, settings...)...)
	p.addTask()
	return p
}

func (p *plot) addTask() {
	p.task = decode[task](p.tb, p.mustPost(200, "/api/tasks", object{"name": "plot", "coverage": "0,0,10,10", "strategy": completeWays, "updateInterval": 1}))
	p.mustCatchUp()
}

func (p *plot) edit() { p.planet.Commit(p.editor.Edit(40)...) }

// mustCatchUp lets the task be failed meanwhile.
func (p *plot) mustCatchUp() {
	p.tb.Helper()
	testenv.Eventually(p.tb, func() string {
		p.task = decode[[]task](p.tb, get(p.tb, p.taskURL(p.task)))[0]
		return testenv.Unless(p.task.Sequence == p.planet.Head().Sequence && p.task.Error == "", "the task is %+v", p.task)
	})
	got, _ := osmtest.Read(p.tb, download(p.tb, p.task.URL))
	if difference := got.Difference(p.editor.World.Cut(wholePlot.Contains, false)); difference != "" {
		p.tb.Error(difference)
	}
}

// mustShow waits for a text on the overview, with the file still as it was.
func (p *plot) mustShow(text string, file []byte) {
	p.tb.Helper()
	testenv.Eventually(p.tb, func() string {
		page := string(get(p.tb, p.url))
		return testenv.Unless(strings.Contains(page, text), "the overview lacks %q: %s", text, page)
	})
	if !bytes.Equal(get(p.tb, p.task.URL), file) {
		p.tb.Error("the last good file is not served")
	}
}

func TestUpstreamTroubleShowsAndPasses(t *testing.T) {
	t.Parallel()
	for shown, trouble := range map[string]http.HandlerFunc{
		"stopped sending": func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
		"broke off": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "5000")
			_, _ = io.WriteString(w, "\x1f\x8b\x08")
		},
		"redirects": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.Path, http.StatusFound) },
		"429": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusTooManyRequests)
		},
	} {
		t.Run(shown, func(t *testing.T) {
			t.Parallel()
			p := newPlot(t)
			file, mend := get(t, p.task.URL), p.planet.Break(standin.DiffPath(p.planet.Head().Sequence+1), trouble)
			p.edit()
			p.mustShow(shown, file)
			mend()
			p.mustCatchUp()
		})
	}
}

// endless repeats a text.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), max(1, len(p)/len(e)))), nil
}

func TestOversizedInputIsRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	p := newPlot(t)
	testenv.Run(t, "prlimit", "--pid", fmt.Sprint(p.process.Pid), fmt.Sprint("--data=", 400<<20))
	for _, c := range []struct{ start, repeated, refusal string }{
		{`{"name":"a","coverage":`, "[", "not valid JSON"},
		{`name=a&coverage={"type":"Polygon","coordinates":`, "[", "coverage: "},
		{"name=a&coverage=", "GEOMETRYCOLLECTION(", "coverage: "},
		{"name=a&coverage=POLYGON((", "1 2,", "coverage: "},
		{"", "a=1&", "more than 200 fields"},
	} {
		body := c.start + strings.Repeat(c.repeated, (8<<20-100)/len(c.repeated))
		r, err := sendBody(t.Context(), http.MethodPost, p.url+"/api/tasks", "text/plain", strings.NewReader(body))
		if check(t, err); r.status/100 != 4 || !bytes.Contains(r.body, []byte(c.refusal)) {
			t.Errorf("%s%s… gives %d %.200s", c.start, c.repeated, r.status, r.body)
		}
	}
	// The server may hang up before the reply is read.
	if r, err := sendBody(t.Context(), http.MethodPost, p.url+"/api/tasks", "text/plain", endless("x")); err == nil && r.status != 413 {
		t.Errorf("an endless body gives %d", r.status)
	}
	const way = `<osmChange><create><way id="1" version="1">`
	for start, bomb := range map[string]string{way: `<nd ref="1"/>`, way + `<tag k="`: "x"} {
		file, mend := get(t, p.task.URL), p.planet.Break(standin.DiffPath(p.planet.Head().Sequence+1), func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(append(gzipped(start), bytes.Repeat(gzipped(strings.Repeat(bomb, (1<<20)/len(bomb))), 2000)...)) // 2 GB
		})
		p.edit()
		p.mustShow("planet feed", file)
		mend()
		p.mustCatchUp()
	}
}

func gzipped(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.Bytes()
}
