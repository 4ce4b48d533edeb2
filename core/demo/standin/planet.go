// Package standin holds in-memory stand-ins for the servers that Freshet talks
// to, for the demo and for tests, which must stay on loopback.
package standin

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/osc"
	"freshet/core/osm/pbf"
	"freshet/core/osm/replication"
)

// Where a Planet serves its index and its minutely feed.
const (
	IndexPath = "/index-v1.json"
	FeedPath  = "/replication/minute"
)

// Planet plays the planet's minutely, hourly and daily feeds, and Geofabrik,
// over a world of its own. Its clock moves only when diffs are committed.
type Planet struct {
	mu       sync.Mutex
	world    model.World
	feeds    [3]feed // minute, hour, day
	regions  []*region
	files    map[string][]byte
	requests []string
	faults   map[string]http.HandlerFunc
}

type feed struct {
	path    string
	period  time.Duration
	head    replication.State
	pending []model.Object
}

// NewPlanet starts from a copy of a world, at midnight of the given day.
func NewPlanet(world model.World, day time.Time) *Planet {
	p := &Planet{world: model.World{}, files: map[string][]byte{}, faults: map[string]http.HandlerFunc{}}
	p.world.Apply(world.Sorted()...)
	start := day.UTC().Truncate(24 * time.Hour)
	p.feeds = [...]feed{
		{path: FeedPath, period: time.Minute, head: replication.State{Sequence: 6_000_990, Time: start}},
		{path: "/replication/hour", period: time.Hour, head: replication.State{Sequence: 100_000, Time: start}},
		{path: "/replication/day", period: 24 * time.Hour, head: replication.State{Sequence: 4_000, Time: start}},
	}
	for _, f := range p.feeds {
		p.publish(f.path, replication.State{Sequence: f.head.Sequence - 1, Time: start.Add(-max(f.period, 2*time.Hour))}, nil)
		p.publish(f.path, f.head, nil)
	}
	return p
}

// Head returns the newest state of the minutely feed.
func (p *Planet) Head() replication.State {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.feeds[0].head
}

// Commit publishes the edits as the next minute's diff.
func (p *Planet) Commit(edits ...model.Object) replication.State {
	return p.CommitAfter(time.Minute, edits...)
}

// CommitAfter publishes the edits as a diff that is whole minutes, and at most
// an hour, newer than the last.
func (p *Planet) CommitAfter(wait time.Duration, edits ...model.Object) replication.State {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.world.Apply(edits...)
	now := p.feeds[0].head.Time.Add(wait)
	for i := range p.feeds {
		f := &p.feeds[i]
		f.pending = append(f.pending, edits...)
		if now.Sub(f.head.Time) >= f.period {
			f.head = replication.State{Sequence: f.head.Sequence + 1, Time: now.Truncate(f.period)}
			p.publish(f.path, f.head, f.pending)
			f.pending = nil
		}
	}
	return p.feeds[0].head
}

// CommitNow publishes the edits at the present second, in the minutely feed
// alone. It is for a planet that began today, and gets no other kind of commit.
func (p *Planet) CommitNow(edits ...model.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.world.Apply(edits...)
	f := &p.feeds[0]
	f.head = replication.State{Sequence: f.head.Sequence + 1, Time: time.Now().UTC().Truncate(time.Second)}
	p.publish(f.path, f.head, edits)
}

// Republish replaces the newest minutely diff with one of these edits, a second later.
func (p *Planet) Republish(edits ...model.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.world.Apply(edits...)
	f := &p.feeds[0]
	f.head.Time = f.head.Time.Add(time.Second)
	p.publish(f.path, f.head, edits)
}

func (p *Planet) publish(feed string, state replication.State, edits []model.Object) {
	text := state.Text()
	name := feed + "/" + replication.Path(state.Sequence)
	p.files[name+".osc.gz"], p.files[name+".state.txt"], p.files[feed+"/state.txt"] = encodeDiff(edits), text, text
}

// encodeDiff ignores errors: it writes to memory.
func encodeDiff(edits []model.Object) []byte {
	var diff bytes.Buffer
	out := osc.NewWriter(&diff)
	for _, o := range edits {
		_ = out.Write(o.Action(), model.Batch(o)[o.Kind], 0)
	}
	_ = out.Close()
	return diff.Bytes()
}

// DiffPath returns where the minutely feed has a diff.
func DiffPath(sequence int64) string { return FeedPath + "/" + replication.Path(sequence) + ".osc.gz" }

// File returns what is served at a path.
func (p *Planet) File(path string) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.files[path]
}

// Break has a handler answer for all paths that contain the text, until the
// function that it returns is called.
func (p *Planet) Break(text string, handler http.HandlerFunc) (mend func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults[text] = handler
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.faults, text)
	}
}

// Requests counts the GET requests so far whose paths match a pattern of path.Match.
func (p *Planet) Requests(pattern string) (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, request := range p.requests {
		if matches, _ := path.Match(pattern, request); matches {
			count++
		}
	}
	return count
}

func (p *Planet) ServeHTTP(w http.ResponseWriter, r *http.Request) { p.handler(r)(w, r) }

func (p *Planet) handler(r *http.Request) http.HandlerFunc {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.Method == http.MethodGet {
		p.requests = append(p.requests, r.URL.Path)
	}
	for text, handler := range p.faults {
		if strings.Contains(r.URL.Path, text) {
			return handler
		}
	}
	data, found := p.files[r.URL.Path]
	if r.URL.Path == IndexPath {
		data, found = p.index("http://"+r.Host), true
	}
	if !found {
		return http.NotFound
	}
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, md5.Sum(data)))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

type region struct {
	id       string
	box      osm.Box
	sequence int64
	extract  model.World
}

// SourcePath returns where a region's file is served.
func SourcePath(id string) string { return "/" + id + "-latest.osm.pbf" }

// AddRegion lists a region, and publishes it as the world now stands.
func (p *Planet) AddRegion(id string, box osm.Box) {
	p.mu.Lock()
	p.regions = append(p.regions, &region{id: id, box: box, sequence: 4_956})
	p.mu.Unlock()
	p.CutRegion(id)
}

// CutRegion does Geofabrik's daily work: a new file, and the diff from the last.
// It returns the objects of that file.
func (p *Planet) CutRegion(id string) model.World {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.regions {
		if r.id != id {
			continue
		}
		head, before := p.feeds[0].head, r.extract
		r.sequence, r.extract = r.sequence+1, p.world.Cut(r.box.Contains, true)
		p.publish("/"+id+"-updates", replication.State{Sequence: r.sequence, Time: head.Time, Planet: head.Sequence}, before.Changes(r.extract))
		file, _ := r.extract.Encode(pbf.Header{Bounds: r.box, Time: head.Time, Sequence: r.sequence}) // to memory
		p.files[SourcePath(id)] = file
		p.files[SourcePath(id)+".md5"] = fmt.Appendf(nil, "%x  %s\n", md5.Sum(file), SourcePath(id)[1:])
		return r.extract
	}
	return nil
}

func (p *Planet) index(origin string) []byte {
	const feature = `{"type":"Feature","properties":{"id":%[1]q,"name":%[1]q,"urls":{"pbf":%[2]q,"updates":%[3]q}},` +
		`"geometry":{"type":"MultiPolygon","coordinates":[[[[%[4]s,%[5]s],[%[6]s,%[5]s],[%[6]s,%[7]s],[%[4]s,%[7]s],[%[4]s,%[5]s]]]]}}`
	degrees := func(coordinate int32) []byte { return osm.AppendDegrees(nil, coordinate) }
	features := make([]string, len(p.regions))
	for i, r := range p.regions {
		features[i] = fmt.Sprintf(feature, r.id, origin+SourcePath(r.id), origin+"/"+r.id+"-updates",
			degrees(r.box.Min.Lon), degrees(r.box.Min.Lat), degrees(r.box.Max.Lon), degrees(r.box.Max.Lat))
	}
	return []byte(`{"type":"FeatureCollection","features":[` + strings.Join(features, ",") + `]}`)
}
