package extract_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"freshet/core/demo/standin"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
)

func wayOf(id int64, nodes ...int64) model.Object {
	way := model.Object{Kind: osm.Way, Head: osm.Head{ID: id, Version: 1, Time: 1_700_000_000}}
	for _, node := range nodes {
		way.Members = append(way.Members, model.Member{Key: model.Key{Kind: osm.Node, ID: node}})
	}
	return way
}

// near returns a node a little east of the border, or west of it.
func near(id int64, version int32, east bool) model.Object {
	o := node(id, version, 5, 5)
	if o.Point.Lon -= osm.Degree / 100; east {
		o.Point.Lon += osm.Degree / 50
	}
	return o
}

// eachAtABorder has a world of one way, which lies just east of the region west.
func eachAtABorder(t *testing.T, test func(*rig)) {
	each(t, func(r *rig) {
		r.planet.Commit(r.editor.World.Changes(nil)...)
		clear(r.editor.World)
		r.commit(node(2, 1, 1, 1), near(3, 1, true), node(4, 1, 7, 5), wayOf(5, 3, 4))
		r.planet.AddRegion("west", box(0, 0, 5, 10))
		r.planet.AddRegion("east", box(5, 0, 10, 10))
		test(r)
	})
}

func (r *rig) awaitExact(id int64) extract.Extract {
	r.Helper()
	must(r.Ask(r.Context(), id))
	e := r.await(id, "an exact file", func(e extract.Extract) bool {
		return e.Exact() && e.State == extract.Ready && e.Sequence == r.planet.Head().Sequence
	})
	r.expect(id, r.editor.World)
	return e
}

func (r *rig) awaitWarning(id int64, text string) {
	r.Helper()
	must(r.Ask(r.Context(), id))
	r.await(id, "the warning "+text, func(e extract.Extract) bool { return !e.Exact() && strings.Contains(e.Warning(), text) })
}

func TestAnArrivalBringsInTheNeighbourThatHasItsWay(t *testing.T) {
	eachAtABorder(t, func(r *rig) {
		r.start()
		id := r.add("west")
		r.commit(near(6, 1, false))
		if e := r.awaitExact(id); len(e.Sources.IDs()) != 1 {
			r.Fatalf("a new node brought in %v", e.Sources.IDs())
		}

		mend := r.planet.Break(standin.SourcePath("east"), badGateway)
		r.commit(near(3, 2, false))
		r.awaitWarning(id, "node 3 that came into the area from outside its sources; a neighbouring region may have it, but source east")
		r.start()
		r.commit(node(2, 2, 1, 2))
		r.checkAgain(id)
		if e := r.current(id); e.Exact() {
			r.Fatal("a restart and another diff made it forget the arrival")
		}
		mend()
		if e := r.awaitExact(id); !slices.Equal(e.Sources.IDs(), []string{"east", "west"}) || e.Warning() != "" {
			r.Errorf("cut from %v, with the warning %q", e.Sources.IDs(), e.Warning())
		}
	})
}

func TestUpdatesGoOnWhileANeighbourDownloads(t *testing.T) {
	eachAtABorder(t, func(r *rig) {
		r.planet.Break(standin.SourcePath("east"), func(_ http.ResponseWriter, request *http.Request) {
			if request.Method == http.MethodGet {
				<-request.Context().Done()
			}
		})
		r.start()
		id := r.add("west")
		r.commit(near(6, 1, false), wayOf(7, 6, 3))
		r.awaitWarning(id, "lacks node 3 that its ways or relations use; downloading the region east")
		r.commit(node(2, 2, 1, 2))
		must(r.Ask(r.Context(), id))
		r.current(id)
	})
}

func TestANeighbourPastTheBudgetIsFetchedOnlyIfNamed(t *testing.T) {
	eachAtABorder(t, func(r *rig) {
		r.cfg.MaxDownload = 10
		r.start()
		id := r.add("west")
		r.commit(near(3, 2, false))
		r.awaitWarning(id, "sources=east,west, or raise osm-max-download")
		if n := r.planet.Requests(standin.SourcePath("east")); n > 0 {
			r.Fatalf("east was fetched %d times", n)
		}
		r.change(id, extract.Request{Sources: &[]string{"East", "west"}})
		r.awaitExact(id)
	})
}

func TestAnAreaPastTheBudgetIsRefusedWithTheSize(t *testing.T) {
	each(t, func(r *rig) {
		r.cfg.MaxDownload = 1000
		r.planet.AddRegion("land", land)
		r.planet.AddRegion("far", box(50, 50, 60, 60))
		r.start()
		request := extract.Request{Name: new("test"), Coverage: coverage(town)}
		_, err := r.Create(r.Context(), request)
		refusal := must(r.Estimate(r.Context(), request)).Refusal
		if fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), refusal) || !strings.Contains(refusal, "kB of sources (land)") {
			r.Errorf("got %v, and the estimate says %q", err, refusal)
		}
		request.Sources = &[]string{"far"}
		if _, err := r.Create(r.Context(), request); err == nil || !strings.HasPrefix(err.Error(), "sources: far does not cover") {
			r.Errorf("with a source that lies elsewhere: %v", err)
		}
		request.Sources = &[]string{"land"}
		r.update(r.create(request))
	})
}

func TestTheBudgetHoldsThoughTheSizeCameLate(t *testing.T) {
	each(t, func(r *rig) {
		r.cfg.MaxDownload = 1000
		r.planet.AddRegion("land", land)
		r.start()
		mend := r.planet.Break(".osm.pbf", badGateway)
		id := r.create(extract.Request{Coverage: coverage(town)})
		mend()
		r.await(id, "a refusal", func(e extract.Extract) bool { return strings.Contains(e.Error, "osm-max-download") })
		if files := r.files("sources", "*"); len(files) > 0 {
			r.Errorf("it fetched %v", files)
		}
	})
}

func TestAFoldKeepsWhatLeftTheBoxAndRemembersArrivals(t *testing.T) {
	eachAtABorder(t, func(r *rig) {
		r.commit(node(8, 1, 2, 2), wayOf(9, 8))
		own := r.editor.World.Cut(box(0, 0, 5, 10).Contains, true)
		r.cfg.Source, r.cfg.FoldAfter = osmtest.Write(r, own, pbf.Header{Bounds: box(0, 0, 5, 10), Time: r.planet.Head().Time}), 1
		r.start()
		id := r.add("0,0,5,10")
		for _, moved := range []model.Object{node(8, 2, 40, 40), node(8, 3, 2, 2), near(3, 2, false)} {
			r.commit(moved)
			r.checkAgain(id)
			r.awaitSource()
		}
		r.checkAgain(id)
		if _, kept := r.read(id)[wayOf(9).Key()]; !kept {
			r.Error("the way of a node that left and came back was lost")
		}
		r.awaitWarning(id, "such as node 3")
	})
}

func TestAFileOfTheFormerAreaIsNotReady(t *testing.T) {
	eachAtABorder(t, func(r *rig) {
		r.start()
		id := r.add("west")
		mend := r.planet.Break(standin.SourcePath("east"), badGateway)
		r.change(id, extract.Request{Coverage: coverage("east")})
		if e := r.await(id, "trouble", hasError); e.State != extract.Building || e.Exact() || !strings.Contains(e.Warning(), "former area") {
			r.Errorf("it is %s, with the warning %q", e.State, e.Warning())
		}
		r.change(id, extract.Request{Paused: new(true)})
		if e := r.get(id); e.Exact() || !strings.Contains(e.Warning(), "former area") {
			r.Errorf("when paused it has the warning %q", e.Warning())
		}
		mend()
		r.change(id, extract.Request{Paused: new(false)})
		r.awaitExact(id)
	})
}
