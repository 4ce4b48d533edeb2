package catalyst_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"freshet/core/catalyst"
	"freshet/core/demo/standin"
)

// walk is what came of following a feed to its end.
type walk struct {
	ids     []string
	invalid []error
	end     catalyst.Cursor
	pages   int
	err     error
}

func follow(t *testing.T, client *catalyst.Client, server string, from catalyst.Cursor) (w walk) {
	for w.end = from; w.pages < 200; {
		page, err := client.Changes(t.Context(), server, w.end)
		if w.err = err; err != nil {
			return w
		}
		for _, deployment := range page.Deployments {
			w.ids = append(w.ids, deployment.ID)
		}
		if w.invalid, w.end, w.pages = append(w.invalid, page.Invalid...), page.Next, w.pages+1; !page.More {
			return w
		}
	}
	w.err = fmt.Errorf("the feed has no end; at %+v", w.end)
	return w
}

func idsOf(entities []*standin.Entity) (ids []string) {
	for _, entity := range entities {
		ids = append(ids, entity.ID)
	}
	return ids
}

func sorted(ids []string) []string { return slices.Sorted(slices.Values(ids)) }

func (w walk) mustBe(t *testing.T, entities ...*standin.Entity) {
	t.Helper()
	if w.err != nil || !slices.Equal(sorted(w.ids), sorted(idsOf(entities))) {
		t.Errorf("got %d rows, want other %d; %v", len(w.ids), len(entities), w.err)
	}
}

func TestEachRowComesOnceThoughManyShareATime(t *testing.T) {
	t.Parallel()
	for _, at := range []int64{0, 1000} {
		server, address := newServer(t)
		entities := standin.NewEntities(0, 1200, 0, 0)
		server.DeployAt(at, entities[:600]...)
		server.DeployAt(2000, entities[600:]...)
		w := follow(t, newClient(), address, catalyst.Cursor{Time: -5, LastID: "zzz"})
		if w.mustBe(t, entities...); w.pages != 3 || w.end.Time != 2000 {
			t.Errorf("%d pages, up to %+v", w.pages, w.end)
		}
		if again := follow(t, newClient(), address, w.end); len(again.ids) != 0 || again.end != w.end {
			t.Errorf("past the end: %+v", again)
		}
		follow(t, newClient(), address, catalyst.Cursor{Time: 2000}).mustBe(t, entities[600:]...)
	}
}

func TestNoVisibleRowIsMissedAmongHiddenAndBadOnes(t *testing.T) {
	t.Parallel()
	var server *standin.Catalyst
	address, client := host(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { server.ServeHTTP(w, r) })), newClient()
	entities := standin.NewEntities(0, 30, 0, 0)
	rapid.Check(t, func(r *rapid.T) {
		server = standin.NewCatalyst()
		server.SetPageSize(rapid.IntRange(1, 5).Draw(r, "page"))
		var want []string
		for _, entity := range entities[:rapid.IntRange(0, 30).Draw(r, "rows")] {
			at := rapid.SampledFrom([]int64{0, 1, 2, 3, time.Now().Add(time.Hour).UnixMilli()}).Draw(r, "time")
			switch rapid.IntRange(0, 3).Draw(r, "kind") {
			case 0:
				server.DeployAt(at, entity)
				want = append(want, entity.ID)
			case 1:
				server.DeployAt(at, entity)
				server.Deny(entity)
			case 2:
				server.DeployRow(at, entity.ID, fmt.Sprintf(`{"entityId":%q,"pointers":7,"localTimestamp":%d}`, entity.ID, at))
			case 3:
				server.DeployRow(at, entity.ID, "null")
			}
		}
		if w := follow(t, client, address, catalyst.Cursor{}); w.err != nil || w.end.Time > 3 || !slices.Equal(slices.Compact(sorted(w.ids)), sorted(want)) {
			r.Fatalf("got %+v, want %q", w, want)
		}
	})
}

func TestTooManyHiddenRowsAreAnError(t *testing.T) {
	t.Parallel()
	server, address := newServer(t)
	hidden, last := standin.NewEntities(0, 5500, 0, 0), standin.NewEntity(9999, "scene", 0, 0)
	server.Deny(hidden...)
	server.DeployAt(1, hidden[1:]...)
	server.DeployAt(2, last)
	follow(t, newClient(), address, catalyst.Cursor{}).mustBe(t, last)
	server.DeployAt(1, hidden[0])
	mustFail(t, follow(t, newClient(), address, catalyst.Cursor{}).err, "more than 5000 rows")
}

func TestInvalidRowsMoveTheCursorButFutureOnesDoNot(t *testing.T) {
	t.Parallel()
	server, address := newServer(t)
	e := standin.NewEntities(0, 3, 0, 0)
	server.DeployAt(10, e[0])
	server.DeployRow(20, "Not-An-Id", `{"entityId":"Not-An-Id","localTimestamp":20}`)
	server.DeployAt(time.Now().Add(5*time.Hour).UnixMilli(), e[1])
	server.DeployAt(time.Now().Add(25*time.Hour).UnixMilli(), e[2])
	w := follow(t, newClient(), address, catalyst.Cursor{})
	if w.mustBe(t, e[0], e[1]); w.end != (catalyst.Cursor{Time: 20, LastID: "Not-An-Id"}) || len(w.invalid) != 2 {
		t.Fatalf("got %+v", w)
	}
	mustFail(t, w.invalid[1], e[2].ID+": localTimestamp is more than a day in the future")
}

func TestServerThatIgnoresAParameterIsAnErrorAndNoLoop(t *testing.T) {
	t.Parallel()
	server := standin.NewCatalyst()
	server.SetPageSize(3)
	server.DeployAt(1, standin.NewEntities(0, 5, 0, 0)...)
	server.DeployAt(2, standin.NewEntities(5, 2, 0, 0)...)
	for ignored, text := range map[string]string{"lastId": "no progress", "from": "no progress", "sortingOrder": "ascending order"} {
		address := host(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			query := r.URL.Query()
			query.Del(ignored)
			r.URL.RawQuery = query.Encode()
			server.ServeHTTP(w, r)
		}))
		mustFail(t, follow(t, newClient(), address, catalyst.Cursor{}).err, text)
	}
}

func TestPageOverTheSizeLimitIsAskedForInParts(t *testing.T) {
	t.Parallel()
	server, address := newServer(t)
	entities, client := standin.NewEntities(0, 100, 0, 0), newClient()
	client.LimitJSON(20_000)
	server.DeployAt(1, entities[:50]...)
	server.DeployAt(2, standin.NewEntity(100, "scene", 0, 0).WithMetadata(`"`+strings.Repeat("x", 20_000)+`"`))
	server.DeployAt(3, entities[50:]...)
	w := follow(t, client, address, catalyst.Cursor{})
	if w.mustBe(t, entities...); len(w.invalid) != 1 {
		t.Fatalf("invalid: %v", w.invalid)
	}
	mustFail(t, w.invalid[0], "over the size limit")
}

func TestDeltaIsKeptAsServed(t *testing.T) {
	t.Parallel()
	row := `{"z":12345678901234567890, "entityType":"sce\tne","EntityType":1,"entityId":"` + helloQm +
		`","pointers":["A"],"entityTimestamp":1e3,"authChain":[{}],"localTimestamp":1,"localTimestamp":7.0,"bad":"` + "\xff" + `"}`
	page, err := newClient().Changes(t.Context(), host(t, answering(`{"deltas":[ `+row+` ]}`)), catalyst.Cursor{})
	want := catalyst.Page{
		Deployments: []catalyst.Deployment{{ID: helloQm, Type: "sce\tne", Pointers: []string{"A"}, Time: 1000, LocalTime: 7, Raw: []byte(row)}},
		Next:        catalyst.Cursor{Time: 7, LastID: helloQm},
	}
	if check(t, err); fmt.Sprint(page) != fmt.Sprint(want) {
		t.Errorf("got %+v", page)
	}
}

func TestReplyThatIsNoPageIsAnError(t *testing.T) {
	t.Parallel()
	for reply, text := range map[string]string{
		"<html>": "not valid JSON", "": "not valid JSON", `{"deltas":[`: "not valid JSON", "{}": "no deltas", "null": "no deltas",
		`{"deltas":null}`: "deltas has the wrong type", `{"deltas":[],"pagination":{"moreData":"yes"}}`: "pagination/moreData has the wrong type",
	} {
		mustFail(t, follow(t, newClient(), host(t, answering(reply)), catalyst.Cursor{}).err, text)
	}
}

func TestOutdatedExampleOfChangesHasOnlyInvalidRows(t *testing.T) {
	t.Parallel()
	page, err := newClient().Changes(t.Context(), specReply(t, "spec-pointer-changes.json"), catalyst.Cursor{})
	if check(t, err); len(page.Deployments) != 0 || len(page.Invalid) != 3 {
		t.Fatalf("got %+v", page)
	}
	mustFail(t, page.Invalid[0], "entityTimestamp is missing")
}

func FuzzChanges(f *testing.F) {
	f.Add([]byte(`{"deltas":[{"entityType":"scene","entityId":"` + helloQm + `","pointers":["0,0"],"entityTimestamp":1,"authChain":[{}],` +
		`"localTimestamp":9},null,{"entityId":"x","localTimestamp":10}],"pagination":{"limit":3,"moreData":true}}`))
	server, set := canned(f)
	client, from := newClient(), catalyst.Cursor{Time: 5, LastID: "a", Offset: 2}
	f.Fuzz(func(t *testing.T, reply []byte) {
		set(reply)
		page, err := client.Changes(t.Context(), server, from)
		if err == nil && (page.Next.Time < from.Time || page.Next.Time > time.Now().Add(time.Hour).UnixMilli() || page.More && page.Next == from) {
			t.Errorf("the cursor went to %+v", page.Next)
		}
		for _, deployment := range page.Deployments {
			mustBeSound(t, deployment)
		}
	})
}
