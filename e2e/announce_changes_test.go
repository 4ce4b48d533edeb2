package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"freshet/core/demo/standin"
	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/testenv"
)

type changedMessage struct {
	Name    string
	Version int64
	Changes *struct {
		From, To int64
		URL      string
		Totals   map[string]total
	}
	MassDeletion *struct {
		Version, Deleted int64
		BeforeURL        string
	}
}

// hooks takes the messages of webhooks, by their paths.
type hooks struct {
	mu    sync.Mutex
	down  bool
	heard map[string][][]byte
}

func (h *hooks) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.down {
		w.WriteHeader(http.StatusServiceUnavailable)
	} else {
		h.heard[r.URL.Path] = append(h.heard[r.URL.Path], body)
	}
}

func (h *hooks) setDown(down bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.down = down
}

// await returns the messages of a path once there are so many.
func (h *hooks) await(tb testing.TB, path string, count int) (messages []changedMessage) {
	tb.Helper()
	testenv.Eventually(tb, func() string {
		h.mu.Lock()
		defer h.mu.Unlock()
		messages = decode[[]changedMessage](tb, fmt.Appendf(nil, "[%s]", bytes.Join(h.heard[path], []byte(","))))
		return testenv.Unless(len(messages) == count, "%s has heard %s", path, h.heard[path])
	})
	return messages
}

// tagged makes a node at a quarter of a degree east and north.
func tagged(id int64, key string) model.Object {
	return model.Object{Kind: osm.Node, Head: osm.Head{ID: id, Version: 1, Point: osm.Point{Lon: osm.Degree / 4, Lat: osm.Degree / 4}}, Tags: [][2]string{{key, "yes"}}}
}

func TestMessagesCarryTotalsAndAMassDeletionThroughAnOutage(t *testing.T) {
	t.Parallel()
	world, h := model.World{}, &hooks{heard: map[string][][]byte{}}
	var deletions []model.Object
	for id := int64(1); id <= 200; id++ {
		world.Apply(tagged(id, "building"))
		deletions = append(deletions, model.Object{Kind: osm.Node, Head: osm.Head{ID: id, Version: 2, Deleted: true}})
	}
	planet := standin.NewPlanet(world, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC))
	planet.AddRegion("land", wholePlot)
	planet.AddRegion("isle", osm.Box{Min: osm.Point{Lon: 20 * osm.Degree}, Max: osm.Point{Lon: 22 * osm.Degree, Lat: 2 * osm.Degree}})
	host, hook := hostHandler(t, planet), hostHandler(t, h)
	s := serve(t, newUpstream(t), "FRESHET_OSM_INDEX_URL="+host+standin.IndexPath, "FRESHET_OSM_REPLICATION_URL="+host+standin.FeedPath,
		fmt.Sprintf("FRESHET_DESTINATIONS={town = {webhook = '%[1]s/town', secret = 's', tasks = 'Town'}, roads = {webhook = '%[1]s/roads', secret = 's', tasks = [1, 2], themes = ['Roads']}}", hook))
	tasks := []task{s.add("town", "0,0,1,1", smart), s.add("doomed", "0,0,2,2", smart)}
	edit := func(edits ...model.Object) {
		sequence := planet.Commit(edits...).Sequence
		s.ask(tasks...)
		s.reach(sequence, tasks)
	}
	h.await(t, "/town", 1)
	h.await(t, "/roads", 2)

	h.setDown(true)
	edit(deletions[:60]...)
	testenv.Eventually(t, func() string {
		return testenv.Unless(strings.Contains(string(get(t, s.url+"/api/destinations")), `"paused":true`), "no pause")
	})
	edit(tagged(201, "building"), tagged(202, "highway"))
	testenv.Eventually(t, func() string {
		destinations := decode[[]struct{ Waiting int }](t, get(t, s.url+"/api/destinations"))
		return testenv.Unless(destinations[0].Waiting == 2, "the destinations are %+v", destinations)
	})
	call(t, http.MethodDelete, s.taskURL(tasks[1]), nil)
	s.stop() // or a probe with an older message may still be on its way
	h.setDown(false)
	s.start()

	m := h.await(t, "/town", 2)[1]
	if m.Version != 3 || m.Changes.From != 1 || m.Changes.Totals["buildings"] != (total{Added: 1, Removed: 60}) || m.MassDeletion.Version != 2 || m.MassDeletion.Deleted != 60 {
		t.Errorf("the message has %+v and %+v", m.Changes, m.MassDeletion)
	}
	if listed := decode[changeList](t, get(t, m.Changes.URL)); listed.NumberMatched != 62 || inspect(t, download(t, m.MassDeletion.BeforeURL)).Data.Count.Nodes != 200 {
		t.Errorf("its links lead to %d changes, or not to the data from before", listed.NumberMatched)
	}
	if m := h.await(t, "/roads", 3)[2]; m.Name != "town" || m.Changes.From != 2 || m.MassDeletion != nil {
		t.Errorf("the destination for roads has heard %+v", m)
	}
	if page := string(get(t, s.url+"/tasks/1")); !strings.Contains(page, "deleted 60 objects, which was 30%") {
		t.Errorf("the page is %s", page)
	}

	// What only leaves is not deleted, even if the new area's source knows nothing of it.
	call(t, http.MethodPatch, s.taskURL(tasks[0]), url.Values{"coverage": {"20.5,0.5,21,1"}})
	if m := h.await(t, "/town", 3)[2]; m.MassDeletion != nil || m.Changes.Totals["buildings"] != (total{Left: 141}) {
		t.Errorf("after a change of area the message has %+v and %+v", m.Changes, m.MassDeletion)
	}
	days := decode[[]struct{ Totals map[string]total }](t, get(t, s.taskURL(tasks[0])+"/totals?step=Day"))
	if len(days) != 1 || days[0].Totals["buildings"] != (total{Added: 1, Removed: 60, Left: 141}) {
		t.Errorf("the totals by day are %+v", days)
	}
	days = decode[[]struct{ Totals map[string]total }](t, get(t, s.taskURL(tasks[0])+"/totals?step=day&to=3&theme=buildings"))
	if len(days) != 1 || len(days[0].Totals) != 1 || days[0].Totals["buildings"] != (total{Added: 1, Removed: 60}) {
		t.Errorf("the totals of buildings up to a version are %+v", days)
	}
	if page := string(get(t, s.url+"/tasks/1/changes?from=1&theme=roads,buildings")); !strings.Contains(page, "theme buildings: at most 60") {
		t.Errorf("the page of two themes is %s", page)
	}
}
