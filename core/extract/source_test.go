package extract_test

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/demo/standin"
	"freshet/core/extract"
	"freshet/core/osm/cut"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
)

// awaitSource waits for a source that stands where the planet does, with no other files, and an empty overlay.
func (r *rig) awaitSource() {
	r.Helper()
	r.until("the source to move forward", func() bool {
		dailies := must(db.All[string](r.Context(), r.db, `SELECT dailies FROM sources WHERE data_time = $1`, r.planet.Head().Time))
		return len(dailies) == 1 && len(r.files("sources", "*.pbf")) == 1+strings.Count(dailies[0], "Number") && len(r.files("nodes/1/overlay", "*")) == 0
	})
}

// awaitPrepared waits until the one source has been rewritten in small blocks.
func (r *rig) awaitPrepared() {
	r.Helper()
	r.until("a prepared source", func() bool {
		generation := must(db.One[string](r.Context(), r.db, `SELECT generation || '.osm.pbf' FROM sources`))
		paths := must(filepath.Glob(filepath.Join(r.cfg.DataDir, "sources/*", generation)))
		if len(paths) == 0 {
			return false
		}
		file, err := pbf.Open(paths[0])
		return err == nil && file.Close() == nil && file.Header.BlockObjects > 0
	})
}

// The region is smaller than the world, so objects leave it and come back at
// the same version, and those that arrive are complete only after a daily diff.
func TestDailyDiffsMoveASourceForwardAndEmptyTheOverlay(t *testing.T) {
	each(t, func(r *rig) {
		r.cfg.SourceCheck = 50 * time.Millisecond
		r.planet.AddRegion("west", box(-1, -1, 6, 11))
		r.start()
		id := r.add(town)
		first := r.read(id)

		r.edit(60)
		r.checkAgain(id)
		region := r.planet.CutRegion("west")
		r.awaitSource()
		r.checkAgain(id)
		r.expect(id, region)

		r.stop()
		for range 5 {
			r.edit(60)
			region = r.planet.CutRegion("west")
		}
		r.start()
		r.awaitSource()
		r.checkAgain(id)
		r.expect(id, region)
		if difference := r.replay(id, first, 1).Difference(r.read(id)); difference != "" || r.planet.Requests("/*.pbf") != 1 {
			r.Errorf("after %d downloads, the first file plus the extract's feed: %s", r.planet.Requests("/*.pbf"), difference)
		}
	})
}

// Ten days take the source through a merge of its patches.
func TestDailyDiffsLeaveUnchangedExtractsAlone(t *testing.T) {
	r := largeRig(t, 2000)
	r.cfg.SourceCheck = 50 * time.Millisecond
	r.planet.AddRegion("land", land)
	r.start()
	ids := []int64{r.add(town), r.create(extract.Request{Coverage: coverage("4,4,6,6"), Strategy: new(cut.CompleteWays)})}
	r.update(ids...)
	r.awaitPrepared()
	for day := range 10 {
		r.edit(60)
		r.update(ids...)
		before := r.get(ids[0]).Current
		region := r.planet.CutRegion("land")
		r.awaitSource()
		unchanged := r.read(ids[0]).Difference(r.cutOf(ids[0], region)) == ""
		if after := r.checkAgain(ids[0]).Current; unchanged && after != before {
			r.Errorf("day %d made version %d of an unchanged area", day, after.Number)
		}
		r.checkAgain(ids[1])
		r.editor.World = maps.Clone(region)
		r.expect(ids[0], region)
		r.expect(ids[1], region)
	}
	r.expect(r.add("1,1,3,7"), r.editor.World)
	if files := r.files("sources", "*.pbf"); len(files) != 4 || r.planet.Requests("/*.pbf") != 1 {
		r.Errorf("the source is %v after %d downloads", files, r.planet.Requests("/*.pbf"))
	}
}

func TestNewAreasOnAPreparedSourceEqualTheModel(t *testing.T) {
	r := largeRig(t, 5000)
	r.planet.AddRegion("land", land)
	r.start()
	first := r.add(town)
	before := r.get(first).Current
	r.awaitPrepared()
	if after := r.checkAgain(first).Current; after != before {
		r.Errorf("preparing made version %d", after.Number)
	}
	for n, text := range []string{"1,1,1.2,1.2", "POLYGON((0 0, 9 1, 4 8))", "7,7,7.1,9", "3,3,3.3,3.3"} {
		r.edit(200)
		r.update(first, r.create(extract.Request{Coverage: coverage(text), Strategy: new([]cut.Strategy{cut.CompleteWays, cut.Smart}[n%2])}))
	}
}

func TestASourceIsDownloadedAfreshOnlyWhenItsDiffsAreGone(t *testing.T) {
	each(t, func(r *rig) {
		r.cfg.SourceCheck = 50 * time.Millisecond
		r.planet.AddRegion("land", land)
		r.start()
		id := r.add(town)
		const late = "/land-updates/000/004/958.osc.gz"
		r.planet.Break(late, http.NotFound)
		r.edit(60)
		r.planet.CutRegion("land")
		r.until("two looks for the newest diff", func() bool { return r.planet.Requests(late) > 1 })
		if n := r.planet.Requests("/*.pbf"); n != 1 {
			r.Fatalf("%d downloads, though the diff may only be late", n)
		}
		r.edit(60)
		region := r.planet.CutRegion("land")
		r.awaitSource()
		r.checkAgain(id)
		r.expect(id, region)
	})
}

func TestAnAreaAcrossABorderUnitesSourcesOfDifferentDays(t *testing.T) {
	each(t, func(r *rig) {
		r.planet.AddRegion("continent", box(-60, -60, 60, 60))
		r.planet.AddRegion("west", box(-1, -1, 5, 11))
		r.edit(60)
		r.planet.AddRegion("east", box(4, -1, 11, 11))
		r.edit(60)
		r.start()
		// The newer source comes first, so the older one extends the overlay backwards.
		r.add("7,2,9,4")
		id := r.add("0,0,10,10")
		if got := r.get(id).Sources.IDs(); !slices.Equal(got, []string{"east", "west"}) {
			r.Errorf("cut from %v", got)
		}
		r.expect(id, r.editor.World)
		r.edit(60)
		r.update(id)
		if n := r.planet.Requests(standin.FeedPath + "/*/*/*.gz"); n != 3 {
			r.Errorf("fetched %d diffs, want 3", n)
		}
	})
}

func TestUnusedSourcesAndTheirChangesAreRemoved(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		r.edit(30)
		r.update(id)
		r.check(r.Delete(r.Context(), id))
		r.until("an empty data folder", func() bool { return len(r.files("", "*.pbf")) == 0 })
		r.expect(r.add(town), r.editor.World)
	})
}

func TestALocalSourceIsFoldedIntoACopy(t *testing.T) {
	each(t, func(r *rig) {
		r.cfg.Source, r.cfg.FoldAfter = osmtest.Write(r, r.editor.World, pbf.Header{Time: r.planet.Head().Time}), 40
		r.cfg.SourceCheck = 50 * time.Millisecond
		original := must(os.ReadFile(r.cfg.Source))
		r.start()
		id := r.add("-1,-1,11,11")
		r.edit(100)
		r.update(id)
		version := r.get(id).Current
		r.awaitSource()
		if after := r.checkAgain(id).Current; after != version {
			r.Errorf("folding made version %d of an unchanged area", after.Number)
		}
		r.start()
		r.planet.Commit(node(2, 1, 3, 3))
		r.editor.World.Apply(node(2, 1, 3, 3))
		r.update(id)
		if !bytes.Equal(must(os.ReadFile(r.cfg.Source)), original) || r.planet.Requests(standin.IndexPath) != 0 {
			r.Error("the operator's file was changed, or the index fetched")
		}
	})
}

func TestSettingALocalSourceTakesOverFromARegion(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		world := maps.Clone(r.editor.World)
		world.Apply(node(2, 1, 3, 3))
		r.cfg.Source = osmtest.Write(r, world, pbf.Header{Time: r.planet.Head().Time})
		r.start()
		r.await(id, "a new cut", func(e extract.Extract) bool { return e.Current.Number == 2 })
		r.expect(id, world)
	})
}

func TestABadDownloadIsNeverUsed(t *testing.T) {
	eachInLand(t, func(r *rig) {
		mend := r.planet.Break(".md5", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(strings.Repeat("0", 32) + "  land-latest.osm.pbf\n"))
		})
		id := r.create(extract.Request{Coverage: coverage("LAND")})
		e := r.await(id, "failure", func(e extract.Extract) bool { return e.State == extract.Failed })
		if err := e.CheckFile(); !strings.Contains(e.Error, "MD5") || err == nil || !strings.Contains(err.Error(), e.Error) {
			r.Errorf("the extract says %q, and its file %v", e.Error, err)
		}
		mend()
		r.update(id)
	})
}

func TestDownloadsOfOneFileAreCappedAcrossRestarts(t *testing.T) {
	eachInLand(t, func(r *rig) {
		for range 20 {
			must(r.db.Exec(r.Context(), `INSERT INTO source_downloads (source_id, started_at) VALUES ('land', $1)`, time.Now().Add(-23*time.Hour)))
		}
		id := r.create(extract.Request{Coverage: coverage(town)})
		if e := r.await(id, "a refusal", hasError); !strings.Contains(e.Error, "started 20 times") {
			r.Errorf("got %q", e.Error)
		}
		must(r.db.Exec(r.Context(), `UPDATE source_downloads SET started_at = $1`, time.Now().Add(-25*time.Hour)))
		r.update(id)
	})
}

func TestAnEstimateNamesTheDownloadAndTooLittleDiskRefusesIt(t *testing.T) {
	eachInLand(t, func(r *rig) {
		size := int64(len(r.planet.File(standin.SourcePath("land"))))
		if e := must(r.Estimate(r.Context(), extract.Request{Coverage: coverage(town)})); e.Download != size || e.Sources[0].ID != "land" || e.Refusal != "" {
			r.Errorf("got %+v, want %d bytes of land", e, size)
		}
		r.cfg.MinFreeDisk = 1 << 60
		r.start()
		id := r.create(extract.Request{Coverage: coverage(town)})
		e, estimate := r.await(id, "a refusal", hasError), must(r.Estimate(r.Context(), extract.Request{Coverage: coverage(town)}))
		if e.State != extract.Failed || !strings.Contains(e.Error, "disk") || estimate.Refusal == "" || len(r.files("sources", "*")) > 0 {
			r.Errorf("got %+v, %+v and files %v", e, estimate, r.files("sources", "*"))
		}
		r.cfg.MinFreeDisk = 0
		r.start()
		r.update(id)
		if e := must(r.Estimate(r.Context(), extract.Request{Coverage: coverage(town)})); e.Download != 0 || !e.Sources[0].OnDisk {
			r.Errorf("with the source on disk: %+v", e)
		}
	})
}

func TestAForbiddenDownloadIsNotTriedAgainUnasked(t *testing.T) {
	eachInLand(t, func(r *rig) {
		var requests atomic.Int32
		mend := r.planet.Break(".osm.pbf", func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.WriteHeader(http.StatusForbidden)
		})
		id := r.create(extract.Request{Coverage: coverage(town)})
		r.await(id, "three rounds", func(e extract.Extract) bool { return e.State == extract.Failed })
		if n := requests.Load(); n > 3 { // a HEAD for its size; a HEAD and a GET, in case HEAD alone is refused, to download it
			r.Errorf("asked %d times", n)
		}
		mend()
		r.update(id)
	})
}

func TestUpdatesStartWhileTheRegionsOwnFeedIsDown(t *testing.T) {
	eachInLand(t, func(r *rig) {
		r.planet.Break("land-updates", badGateway)
		r.edit(30)
		r.expect(r.add(town), r.editor.World)
	})
}

func TestABadGatewayUsesUpNoDownloads(t *testing.T) {
	eachInLand(t, func(r *rig) {
		mend := r.planet.Break(".osm.pbf", func(w http.ResponseWriter, request *http.Request) {
			if request.Method == http.MethodGet {
				w.WriteHeader(http.StatusBadGateway)
			}
		})
		id := r.create(extract.Request{Coverage: coverage(town)})
		r.await(id, "trouble", hasError)
		mend()
		r.update(id)
		if n := must(db.One[int](r.Context(), r.db, `SELECT count(*) FROM source_downloads`)); n != 1 {
			r.Errorf("%d downloads were counted", n)
		}
	})
}

func TestAnOverdueSourceIsReplacedThoughItsFeedIsGone(t *testing.T) {
	each(t, func(r *rig) {
		r.cfg.SourceCheck = 50 * time.Millisecond
		r.planet.AddRegion("land", land)
		r.start()
		id := r.add(town)
		r.planet.Break("land-updates/state.txt", http.NotFound)
		for range 5 * 24 {
			r.planet.CommitAfter(time.Hour, r.editor.Edit(1)...)
		}
		r.update(id)
		region := r.planet.CutRegion("land")
		r.awaitSource()
		r.checkAgain(id)
		r.expect(id, region)
	})
}

func TestDamagedSourcesAndChangesAreFetchedAgain(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		r.edit(30)
		r.update(id)
		for pattern, text := range map[string]string{"sources/*/*.pbf": "1,1,6,6", "nodes/1/overlay/*.pbf": "3,3,8,8"} {
			r.check(os.Truncate(must(filepath.Glob(filepath.Join(r.cfg.DataDir, pattern)))[0], 400))
			r.change(id, extract.Request{Coverage: coverage(text)})
			r.update(id)
		}
	})
}

func TestAChangedAreaDoesNotWaitForADownloadThatItNoLongerNeeds(t *testing.T) {
	eachInLand(t, func(r *rig) {
		r.planet.AddRegion("far", box(50, 50, 60, 60))
		r.planet.AddRegion("farther", box(70, 70, 80, 80))
		r.planet.Break("/far", func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
		r.add(town)
		var id int64
		for _, region := range []string{"far", "farther"} {
			id = r.create(extract.Request{Coverage: coverage(region)})
			r.await(id, "a claim", func(e extract.Extract) bool { return e.State == extract.Building })
		}
		r.await(id, "a warning", func(e extract.Extract) bool {
			return e.Warning() == "it waits behind the download of far, since one runs at a time"
		})
		if ahead := r.get(id - 1); ahead.Warning() != "" {
			r.Errorf("the one that downloads says %q", ahead.Warning())
		}
		r.change(id, extract.Request{Coverage: coverage(town)})
		if r.update(id); strings.Contains(r.get(id).Warning(), "waits") {
			r.Errorf("it still says %q", r.get(id).Warning())
		}
	})
}

func TestAnAreaOutsideTheLocalSourceHasAWarning(t *testing.T) {
	each(t, func(r *rig) {
		r.cfg.Source = osmtest.Write(r, r.editor.World, pbf.Header{Time: r.planet.Head().Time})
		r.start()
		inside, outside := r.get(r.add(town)), r.get(r.add("50,50,51,51"))
		// Some of the world's ways use nodes that do not exist.
		if !strings.HasPrefix(inside.Warning(), fmt.Sprintf("the file lacks %d nodes", inside.MissingNodes)) || !strings.Contains(outside.Warning(), "no data") {
			r.Errorf("inside: %q, outside: %q", inside.Warning(), outside.Warning())
		}
	})
}

func TestABriefOutageDoesNotCostAnOldSourceItsDownload(t *testing.T) {
	each(t, func(r *rig) {
		r.cfg.SourceCheck = 100 * time.Millisecond
		r.planet.AddRegion("land", land)
		r.start()
		id := r.add(town)
		r.edit(60)
		r.update(id)
		r.planet.CutRegion("land")
		r.awaitSource()
		for range 5 * 24 {
			r.planet.CommitAfter(time.Hour, r.editor.Edit(1)...)
		}
		r.update(id)
		const state = "/land-updates/state.txt"
		downloads, asked := r.planet.Requests("/*.pbf"), r.planet.Requests(state)
		mend := r.planet.Break(state, badGateway)
		r.until("three failed looks", func() bool { return r.planet.Requests(state) >= asked+6 })
		mend()
		r.until("a good look", func() bool { return r.planet.Requests(state) >= asked+9 })
		if more := r.planet.Requests("/*.pbf") - downloads; more > 0 {
			r.Errorf("the source was asked for %d times more", more)
		}
	})
}
