package overlay

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"freshet/core/demo/standin"
	"freshet/core/fetch"
	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
	"freshet/core/osm/replication"
)

type rig struct {
	*testing.T
	*Overlay
	editor *model.Editor
	planet *standin.Planet
	start  replication.State
	base   model.World // at start
	url    string
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, editor: model.NewEditor(3, 200)}
	r.planet = standin.NewPlanet(r.editor.World, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC))
	server := httptest.NewServer(r.planet)
	t.Cleanup(server.Close)
	r.start, r.base, r.url = r.planet.Head(), maps.Clone(r.editor.World), server.URL+standin.FeedPath
	r.reopen(t.TempDir())
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) reopen(dir string) { r.Overlay = must(Open(r.Context(), dir, fetch.New("test"), r.url)) }

func (r *rig) catchUp(from replication.State) {
	for more := true; more; {
		more = must(r.Cover(r.Context(), from)) || must(r.Advance(r.Context(), time.Now()))
	}
}

// expect holds the base plus the overlay against the present world.
func (r *rig) expect() {
	r.Helper()
	path := osmtest.Write(r, r.base, pbf.Header{})
	layers := r.Snapshot().After(r.start).Layers
	stack := layer.Files(append([]*layer.Layer{must(layer.Open(r.Context(), path, path+".index"))}, layers...))
	file := must(os.Create(path + ".flat"))
	defer file.Close()
	must(pbf.Write(file, pbf.Header{}, func(out *pbf.Writer) error { return stack.Flatten(r.Context(), out, false) }))
	got, _ := osmtest.Read(r, file.Name())
	if difference := got.Difference(r.editor.World); difference != "" || r.Snapshot().Head.Sequence != r.planet.Head().Sequence {
		r.Fatalf("at %d of %d: %s", r.Snapshot().Head.Sequence, r.planet.Head().Sequence, difference)
	}
}

func TestMergingKeepsSegmentsFewAndStopsAtSources(t *testing.T) {
	r := newRig(t)
	end := r.start.Time.Add(24 * time.Hour)
	later := replication.State{Sequence: r.start.Sequence + 33, Time: end}
	for range 100 {
		r.planet.Commit(r.editor.Edit(3)...)
		r.catchUp(r.start)
		r.check(r.Merge(t.Context(), []replication.State{r.start, later}))
	}
	r.expect()
	all := r.Snapshot().After(r.start).Layers
	newest := r.Snapshot().After(replication.State{Sequence: r.planet.Head().Sequence - 1, Time: end}).Layers
	if start := r.Snapshot().After(later).Start; len(all) > 16 || start != later.Sequence || layer.Objects(newest) > 3 {
		t.Errorf("%d segments, the later source's start at %d, the newest with %d objects", len(all), start, layer.Objects(newest))
	}
	r.check(r.Trim(later))
	if r.Snapshot().Covers(later.Sequence-1) || !r.Snapshot().Covers(later.Sequence) {
		t.Errorf("after trimming it starts at %d, want %d", r.Snapshot().start, later.Sequence)
	}
}

func TestAnOlderSourceExtendsItBackwards(t *testing.T) {
	for name, hourly := range map[string]bool{"by hours": true, "by minutes when the hours are damaged": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			for range 400 {
				r.planet.Commit(r.editor.Edit(1)...)
			}
			if !hourly {
				r.planet.Break("/hour/000/100/002.osc.gz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("no gzip")) })
			}
			r.catchUp(r.planet.Head())
			r.catchUp(r.start)
			r.expect()
			if minutes := r.planet.Requests(standin.FeedPath + "/*/*/*.gz"); hourly == (minutes == 400) {
				t.Errorf("fetched %d minutely diffs", minutes)
			}
		})
	}
}

func TestADiffLargerThanMemoryIsSortedInRuns(t *testing.T) {
	r := newRig(t)
	must(r.Cover(t.Context(), r.start))
	s := &sorter{dir: r.dir}
	defer s.discard()
	var all []model.Object
	for range 3 {
		edits := r.editor.Edit(200)
		all = append(all, edits...)
		r.check(s.spill())
		r.check(s.add(model.Batch(edits...)))
	}
	head := r.planet.Commit(all...)
	r.check(r.write(t.Context(), segment{from: r.start.Sequence, to: head}, func(out *pbf.Writer) error { return s.finish(t.Context(), out) }))
	r.expect()
}

func TestOpeningKeepsTheNewestUnbrokenRun(t *testing.T) {
	r := newRig(t)
	for range 4 {
		r.planet.Commit(r.editor.Edit(10)...)
		r.catchUp(r.start)
	}
	r.check(os.Truncate(filepath.Join(r.dir, r.Snapshot().segments[1].name()), 200))
	r.reopen(r.dir)
	if s := r.Snapshot(); s.start != r.start.Sequence+2 || len(must(filepath.Glob(r.dir+"/*.pbf"))) != 2 {
		t.Errorf("starts at %d with files %v", s.start, must(os.ReadDir(r.dir)))
	}
	r.catchUp(r.start)
	r.expect()

	r.url += "/other"
	if r.reopen(r.dir); r.Snapshot().started() {
		t.Error("took up the segments of another feed")
	}
}

func TestAMissingStateDoesNotStopTheCatchUp(t *testing.T) {
	r := newRig(t)
	for range chunkDiffs + 5 {
		r.planet.Commit(r.editor.Edit(1)...)
	}
	r.planet.Break("/hour", http.NotFound)
	r.planet.Break(replication.Path(r.start.Sequence+chunkDiffs)+".state.txt", http.NotFound)
	must(r.Cover(t.Context(), r.start))
	if _, err := r.Advance(t.Context(), time.Now()); err == nil {
		t.Error("the missing state went unmentioned")
	}
	r.catchUp(r.start)
	r.expect()
}

func TestALongGapIsClosedInBoundedSegments(t *testing.T) {
	r := newRig(t)
	for n := range 2*shortcutDiffs + 500 {
		r.planet.Commit(r.editor.Edit(max(0, n%50-48))...)
	}
	for _, first := range []replication.State{r.start, r.planet.Head()} {
		r.check(r.Trim())
		r.catchUp(first)
		r.catchUp(r.start)
		r.expect()
		if n := len(r.Snapshot().segments); n < 3 || n > 6 {
			t.Errorf("%d segments", n)
		}
	}
}

func TestAFeedThatGoesBackIsTrouble(t *testing.T) {
	r := newRig(t)
	for range 20 {
		r.planet.Commit()
	}
	r.catchUp(r.start)
	r.planet.Break("/state.txt", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(r.start.Text()) })
	if _, err := r.Advance(t.Context(), time.Now()); err == nil {
		t.Error("no error")
	}
}

func TestASegmentThatLostWholeBlocksIsFetchedAgain(t *testing.T) {
	r := newRig(t)
	r.planet.Commit(r.editor.Edit(50)...)
	r.catchUp(r.start)
	s := r.Snapshot().segments[0]
	r.check(os.Truncate(r.path(s), s.layer.File.Layout()[osm.Relation][0].Offset))
	r.reopen(r.dir)
	r.catchUp(r.start)
	r.expect()
}

func TestADiffThatIsPublishedAgainIsTakenAgain(t *testing.T) {
	for name, overtaken := range map[string]bool{"while it is the newest": false, "and the next comes before a poll": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			first := r.editor.Edit(20)
			r.planet.Commit(first...)
			r.catchUp(r.start)
			r.planet.Republish(append(first, r.editor.Edit(20)...)...)
			if overtaken {
				r.planet.Commit(r.editor.Edit(5)...)
			}
			r.catchUp(r.start)
			r.expect()
			r.reopen(r.dir)
			r.expect()
		})
	}
}

func TestLongWaysSpillByBytes(t *testing.T) {
	s := &sorter{dir: t.TempDir()}
	defer s.discard()
	way := model.Object{Kind: osm.Way, Head: osm.Head{Version: 1}, Members: make([]model.Member, 2000)}
	const ways = 3 * runBytes / (2000 * 8)
	for way.ID = 1; way.ID <= ways; way.ID++ {
		if err := s.add(model.Batch(way)); err != nil {
			t.Fatal(err)
		}
	}
	if len(s.runs) < 2 {
		t.Errorf("%d ways of 2,000 nodes made %d runs", ways, len(s.runs))
	}
}
