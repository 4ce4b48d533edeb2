package extract_test

import (
	"bytes"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/demo/standin"
	"freshet/core/extract"
	"freshet/core/osm"
	"freshet/core/osm/cut"
	"freshet/core/osm/model"
)

func TestExtractsFollowTheFeedAndShareEachFetch(t *testing.T) {
	eachInLand(t, func(r *rig) {
		ids := []int64{r.add(town), r.add("POLYGON((0 0, 9 1, 4 8))"), r.create(extract.Request{Coverage: coverage(town), Strategy: new(cut.CompleteWays)})}
		r.update(ids...)
		first := r.read(ids[0])
		for n := range 8 {
			r.edit(30)
			if n == 4 {
				r.start()
			}
			r.update(ids...)
		}
		if difference := r.replay(ids[0], first, 0).Difference(r.read(ids[0])); difference != "" {
			r.Errorf("the first file plus the extract's feed: %s", difference)
		}
		if diffs, sources := r.planet.Requests(standin.FeedPath+"/*/*/*.osc.gz"), r.planet.Requests("/*.pbf"); diffs != 8 || sources != 1 {
			r.Errorf("fetched %d diffs and %d sources, want 8 and 1", diffs, sources)
		}
		runs := must(r.Runs(r.Context(), ids[0], db.Page{Limit: 100}))
		var total time.Duration
		for _, run := range runs {
			total += run.Took
		}
		if average := (total / time.Duration(len(runs))).Truncate(time.Millisecond); len(runs) < 9 || r.get(ids[0]).Runtime != average {
			r.Errorf("%d runs average %v, but the extract says %v", len(runs), average, r.get(ids[0]).Runtime)
		}
	})
}

func TestEachExtractKeepsItsOwnInterval(t *testing.T) {
	eachInLand(t, func(r *rig) {
		slow, quick := r.add(town), r.create(extract.Request{Coverage: coverage(town), Interval: new(1 * time.Second)})
		before := r.current(quick).Sequence
		r.edit(30)
		r.current(quick)
		r.expect(quick, r.editor.World)
		if got := r.get(slow).Sequence; got != before {
			r.Errorf("the hourly extract moved from %d to %d", before, got)
		}
		r.change(slow, extract.Request{Interval: new(1 * time.Second)})
		r.current(slow)
	})
}

func node(id int64, version int32, lon, lat int32) model.Object {
	return model.Object{Head: osm.Head{ID: id, Version: version, Time: 1_800_000_000, Point: osm.Point{Lon: lon * osm.Degree, Lat: lat * osm.Degree}}}
}

func TestAQuietAreaKeepsItsFileAndAdvances(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		before := r.get(id)
		head := r.planet.Commit(node(2, 1, 50, 50))
		r.update(id)
		after := r.get(id)
		if after.Current != before.Current || !after.DataTime.Equal(head.Time) || !after.Checked.After(before.Checked) {
			r.Errorf("from %+v\nto %+v", before, after)
		}
	})
}

func TestVersionsCountWhatChanged(t *testing.T) {
	eachInLand(t, func(r *rig) {
		r.planet.Commit(node(2, 1, 3, 3), node(3, 1, 3, 3), node(4, 1, 3, 3))
		id := r.add(town)
		r.planet.Commit(node(2, 2, 9, 9), node(3, 2, 4, 4), node(4, 2, 4, 3), node(5, 1, 3, 3), node(6, 1, 3, 3), node(7, 1, 3, 3))
		must(r.Ask(r.Context(), id))
		r.current(id)
		v := must(r.Files.Versions(r.Context(), id, db.Page{Limit: 1}))[0]
		if v.Created != 3 || v.Modified != 2 || v.Deleted != 1 {
			r.Errorf("got %+v", v)
		}
	})
}

func TestAMissingOrCutOffDiffIsWaitedFor(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		r.edit(30)
		good, before := r.planet.Head(), maps.Clone(r.editor.World)
		r.edit(30)
		r.edit(30)
		bad := standin.DiffPath(good.Sequence + 1)
		cutOff := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(r.planet.File(bad)[:100]) }
		for _, c := range []struct {
			fault http.HandlerFunc
			want  string
		}{{http.NotFound, "waiting for diff 6000992"}, {cutOff, "sound copy of diff 6000992"}} {
			r.planet.Break(bad, c.fault)
			must(r.Ask(r.Context(), id))
			e := r.await(id, c.want, func(e extract.Extract) bool { return strings.Contains(e.Error, c.want) && e.State == extract.Ready })
			if e.Sequence != good.Sequence {
				r.Fatalf("stands at %d, want %d", e.Sequence, good.Sequence)
			}
			r.expect(id, before)
		}
		r.planet.Break(bad, nil)()
		r.update(id)
		if n := r.planet.Requests(standin.DiffPath(good.Sequence + 2)); n != 1 {
			r.Errorf("the diff after the bad one was fetched %d times", n)
		}
	})
}

func TestAnOldSourceIsPublishedBeforeCatchingUp(t *testing.T) {
	eachInLand(t, func(r *rig) {
		start, old := r.planet.Head(), maps.Clone(r.editor.World)
		for range 150 {
			r.edit(2)
		}
		r.planet.Break("/hour", http.NotFound)
		mend := r.planet.Break(".osc.gz", badGateway)
		id := r.create(extract.Request{Coverage: coverage(town)})
		if e := r.await(id, "trouble", hasError); e.Sequence != start.Sequence || !e.DataTime.Equal(start.Time) {
			r.Errorf("got %+v, want the source's age", e)
		}
		r.expect(id, old)
		mend()
		r.update(id)
	})
}

func TestDaysOfflineAreCaughtUpThroughTheLongerFeeds(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		r.stop()
		for range 2*720 + 200 {
			r.planet.CommitAfter(2*time.Minute, r.editor.Edit(1)...)
		}
		r.start()
		r.update(id)
		days, minutes := r.planet.Requests("/replication/day/*/*/*.gz"), r.planet.Requests(standin.FeedPath+"/*/*/*.gz")
		if days != 2 || minutes > 100 {
			r.Errorf("fetched %d daily and %d minutely diffs", days, minutes)
		}
	})
}

func TestAChangedAreaOrStrategyStaysInTheFeed(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		first, url := r.read(id), r.get(id).URL
		for _, request := range []extract.Request{{Coverage: coverage("4,4,9,9")}, {Strategy: new(cut.CompleteWays)}, {Coverage: coverage(town)}} {
			r.change(id, request)
			r.current(id)
			r.expect(id, r.editor.World)
			r.edit(30)
			r.update(id)
		}
		if difference := r.replay(id, first, 1).Difference(r.read(id)); difference != "" || r.get(id).URL != url {
			r.Errorf("at %s, the first file plus the extract's feed: %s", r.get(id).URL, difference)
		}
	})
}

func TestALostOverlayNeverTurnsTheFileBack(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		r.edit(30)
		r.update(id)
		r.stop()
		r.check(os.RemoveAll(filepath.Join(r.cfg.DataDir, "nodes/1/overlay")))
		mend := r.planet.Break(standin.FeedPath, badGateway)
		r.start()
		r.change(id, extract.Request{Strategy: new(cut.CompleteWays)})
		if e := r.await(id, "trouble", hasError); e.Sequence != r.planet.Head().Sequence {
			r.Errorf("went back to %d", e.Sequence)
		}
		mend()
		r.update(id)
	})
}

func TestALostOrDamagedFileIsCutAgain(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		for _, harm := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 300) }} {
			lost := r.get(id).Current
			r.check(harm(r.ownPack(id)))
			r.edit(30)
			r.update(id)
			if _, err := r.Files.OpenDiff(r.Context(), id, lost.Number+1); err == nil {
				r.Error("a diff claims to lead on from a lost file")
			}
		}
	})
}

// The edit is of a node, so the last block, which has relations, is only shared.
func TestDamageIsNeverCarriedIntoTheNextVersion(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		file, pack := r.download(id, 0), must(os.ReadFile(r.ownPack(id)))
		pack[bytes.Index(pack, file[len(file)-10:])] ^= 1
		r.check(os.WriteFile(r.ownPack(id), pack, 0o600))
		r.commit(node(2, 1, 3, 3))
		r.update(id)
	})
}
