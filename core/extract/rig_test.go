package extract_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"freshet/core/cluster"
	"freshet/core/cluster/clustertest"
	"freshet/core/db"
	"freshet/core/demo/standin"
	"freshet/core/extract"
	"freshet/core/jobs"
	"freshet/core/osm"
	"freshet/core/osm/filter"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/testenv"
)

const (
	town  = "2,2,5,5"
	never = time.Hour // an interval at which only Ask causes updates
)

var land = box(-1, -1, model.Side+1, model.Side+1)

func box(west, south, east, north int32) osm.Box {
	return osm.Box{Min: osm.Point{Lon: west * osm.Degree, Lat: south * osm.Degree}, Max: osm.Point{Lon: east * osm.Degree, Lat: north * osm.Degree}}
}

// rig is a service with a planet of its own.
type rig struct {
	*testing.T
	*extract.Service
	cfg    extract.Config
	node   *cluster.Node
	db     *db.DB
	editor *model.Editor
	planet *standin.Planet
	stop   func()
}

// each runs a test on both databases. The service is not started yet.
func each(t *testing.T, test func(*rig)) {
	t.Parallel()
	clustertest.Each(t, func(t *testing.T, node *cluster.Node) {
		t.Parallel()
		test(newRig(t, node, 150))
	})
}

// largeRig has a world of so many nodes. It is for tests of files, which one database serves as well as two.
func largeRig(t *testing.T, nodes int) *rig {
	t.Parallel()
	return newRig(t, clustertest.Open(t, "", t.TempDir()), nodes)
}

func newRig(t *testing.T, node *cluster.Node, nodes int) *rig {
	r := &rig{T: t, node: node, db: node.DB, editor: model.NewEditor(7, nodes), stop: func() {}}
	// Regions are cuts, which hold only relations that reach a node.
	r.editor.World = r.editor.World.Cut(land.Contains, true)
	r.planet = standin.NewPlanet(r.editor.World, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC))
	upstream := httptest.NewServer(r.planet)
	r.cfg = extract.Config{
		DataDir: node.Dir.Path("..", ".."), PublicURL: "http://127.0.0.1:1", UserAgent: "test",
		IndexURL: upstream.URL + standin.IndexPath, ReplicationURL: upstream.URL + standin.FeedPath,
		Workers: 2, KeepVersions: 3, KeepDiffs: time.Hour, FoldAfter: 1 << 30, SourceCheck: time.Hour, MaxDownload: 1 << 30,
	}
	t.Cleanup(func() {
		r.stop()
		upstream.Close()
	})
	return r
}

// eachInLand starts the service too, with one region that holds the whole world.
func eachInLand(t *testing.T, test func(*rig)) {
	each(t, func(r *rig) {
		r.planet.AddRegion("land", land)
		r.start()
		test(r)
	})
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

// start starts the service, or starts it again.
func (r *rig) start() {
	r.stop()
	log := slog.New(slog.NewTextHandler(r.Output(), nil))
	runner := must(jobs.New(r.Context(), r.node, log))
	r.Service = must(extract.New(r.Context(), r.cfg, r.db, runner, log))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- runner.Run(ctx) }()
	r.stop = func() {
		cancel()
		r.stop = func() {}
		r.check(<-done)
	}
}

func (r *rig) until(what string, done func() bool) {
	r.Helper()
	testenv.Eventually(r, func() string {
		return testenv.Unless(done(), "still waiting for %s; extracts: %+v", what, must(r.List(r.Context(), extract.Filter{})))
	})
}

func coverage(text string) *extract.Coverage { return new(must(extract.ParseCoverage(text))) }

func (r *rig) await(id int64, what string, done func(extract.Extract) bool) (e extract.Extract) {
	r.Helper()
	r.until(what, func() bool {
		e = r.get(id)
		return done(e)
	})
	return e
}

func (r *rig) get(id int64) extract.Extract { return must(r.Get(r.Context(), id)) }

func (r *rig) create(request extract.Request) int64 {
	request.Name, request.Interval = cmp.Or(request.Name, new("test")), cmp.Or(request.Interval, new(never))
	return must(r.Create(r.Context(), request)).ID
}

// add creates an extract and waits until it has caught up.
func (r *rig) add(text string) int64 {
	r.Helper()
	id := r.create(extract.Request{Coverage: coverage(text)})
	r.current(id)
	return id
}

func (r *rig) change(id int64, request extract.Request) {
	must(r.Change(r.Context(), id, request))
}

// current waits until an extract stands at the feed's head.
func (r *rig) current(id int64) extract.Extract {
	r.Helper()
	head := r.planet.Head()
	return r.await(id, fmt.Sprint("sequence ", head.Sequence), func(e extract.Extract) bool {
		return e.State == extract.Ready && e.Sequence == head.Sequence && e.Error == "" && !e.Checked.IsZero()
	})
}

// update asks for updates, and expects each file to equal the model.
func (r *rig) update(ids ...int64) {
	r.Helper()
	for _, id := range ids {
		must(r.Ask(r.Context(), id))
	}
	for _, id := range ids {
		r.current(id)
		r.expect(id, r.editor.World)
	}
}

// checkAgain has an extract's round run, whatever comes of it.
func (r *rig) checkAgain(id int64) extract.Extract {
	r.Helper()
	asked := time.Now()
	must(r.Ask(r.Context(), id))
	return r.await(id, "a check", func(e extract.Extract) bool { return e.Checked.After(asked) && e.State == extract.Ready })
}

func (r *rig) edit(n int) { r.planet.Commit(r.editor.Edit(n)...) }

func (r *rig) read(id int64) model.World {
	r.Helper()
	return r.objects(r.download(id, 0))
}

func (r *rig) download(id, number int64) []byte {
	return r.drain(must(r.Files.Open(r.Context(), id, number)))
}

func (r *rig) drain(file *extract.File) []byte {
	defer file.Close()
	return must(io.ReadAll(file))
}

func (r *rig) objects(data []byte) model.World {
	r.Helper()
	path := filepath.Join(r.TempDir(), "file.osm.pbf")
	r.check(os.WriteFile(path, data, 0o600))
	world, _ := osmtest.Read(r, path)
	return world
}

// ownPack returns the path of the pack that an extract's current version added.
func (r *rig) ownPack(id int64) string {
	return filepath.Join(r.cfg.DataDir, "extracts", fmt.Sprint(id), r.get(id).Current.Name+".pack")
}

func (r *rig) cutOf(id int64, world model.World) model.World {
	e := r.get(id)
	return world.CutCompleting(must(r.Area(r.Context(), id)).Contains, e.Strategy.CompletedTypes()...).Filter(must(filter.Parse(e.Filter)))
}

func (r *rig) expect(id int64, world model.World) {
	r.Helper()
	e, want := r.get(id), r.cutOf(id, world)
	if difference := r.read(id).Difference(want); difference != "" {
		r.Fatalf("extract %d at %d: %s", id, e.Sequence, difference)
	}
	if e.Current.Total() != int64(len(want)) || e.MissingNodes != int64(want.MissingNodes()) {
		r.Fatalf("extract %d counts %d objects and %d missing nodes, want %d and %d", id, e.Current.Total(), e.MissingNodes, len(want), want.MissingNodes())
	}
}

// replay applies an extract's own feed to a snapshot of one of its versions. An object
// that left and returned has a later time in the feed, and is given the file's.
func (r *rig) replay(id int64, snapshot model.World, from int64) model.World {
	world, file, left := maps.Clone(snapshot), r.read(id), map[model.Key]int32{}
	for number := from + 1; number <= r.get(id).Current.Number; number++ {
		for _, o := range r.diff(id, number) {
			if o.Deleted {
				left[o.Key()] = o.Version
			} else if left[o.Key()] == o.Version {
				o.Time = file[o.Key()].Time
			}
			world.Apply(o)
		}
	}
	return world
}

func (r *rig) diff(id, number int64) []model.Object {
	diff := must(r.Files.OpenDiff(r.Context(), id, number))
	defer diff.Close()
	return r.entries(diff)
}

// files lists the files below a folder of the data folder whose names match.
func (r *rig) files(folder, pattern string) (names []string) {
	_ = filepath.WalkDir(filepath.Join(r.cfg.DataDir, folder), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && must(filepath.Match(pattern, entry.Name())) {
			names = append(names, entry.Name())
		}
		return nil // files come and go meanwhile
	})
	return names
}

func badGateway(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }

func hasError(e extract.Extract) bool { return e.Error != "" }
