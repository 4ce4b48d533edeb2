package extract_test

import (
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/demo/standin"
	"freshet/core/extract"
	"freshet/core/osm"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
	"freshet/core/osm/replication"
)

var farFuture = time.Date(2090, 1, 1, 0, 0, 0, 0, time.UTC)

func serveState(state replication.State) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(state.Text()) }
}

func TestAStateDatedInTheFutureFreezesNothing(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		r.edit(30)
		mend := r.planet.Break(standin.FeedPath+"/state.txt", serveState(replication.State{Sequence: r.planet.Head().Sequence, Time: farFuture}))
		r.update(id)
		if e := r.get(id); e.DataTime.After(time.Now()) {
			r.Errorf("its data is dated %v", e.DataTime)
		}
		mend()
		r.start()
		r.edit(30)
		r.update(id)
	})
}

func TestATaskThatWasDatedInTheFutureMovesAgain(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		must(r.db.Exec(r.Context(), `UPDATE task_progress SET data_time = $1`, farFuture))
		must(r.db.Exec(r.Context(), `UPDATE sources SET data_time = $1`, farFuture))
		r.edit(30)
		r.update(id)
	})
}

func TestALocalSourceDatedInTheFutureFreezesNothing(t *testing.T) {
	each(t, func(r *rig) {
		honest, odd := node(2, 1, 3, 3), node(3, 1, 3, 3)
		honest.Time, odd.Time = r.planet.Head().Time.Unix(), farFuture.Unix()
		r.editor.World.Apply(honest, odd)
		r.cfg.Source = osmtest.Write(r, r.editor.World, pbf.Header{Time: farFuture})
		r.start()
		id := r.add(town)
		r.edit(30)
		r.update(id)
	})
}

func TestASourceFarAheadOfTheFeedIsTrouble(t *testing.T) {
	each(t, func(r *rig) {
		r.cfg.Source = osmtest.Write(r, r.editor.World, pbf.Header{Time: r.planet.Head().Time.Add(48 * time.Hour)})
		r.start()
		id := r.create(extract.Request{Coverage: coverage(town)})
		if e := r.await(id, "trouble", hasError); !strings.Contains(e.Error, "the planet feed has only reached") {
			r.Errorf("got %q", e.Error)
		}
	})
}

func TestADiffPublishedAgainReachesTheFile(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		edits := r.editor.Edit(30)
		r.planet.Commit(edits...)
		r.update(id)
		r.planet.Republish(append(edits, r.editor.Edit(60)...)...)
		if e := r.checkAgain(id); !e.DataTime.Equal(r.planet.Head().Time) {
			r.Errorf("its data is of %v, want %v", e.DataTime, r.planet.Head().Time)
		}
		r.expect(id, r.editor.World)
	})
}

func TestAHalfWrittenLocalSourceIsNeverPublished(t *testing.T) {
	each(t, func(r *rig) {
		header := pbf.Header{Time: r.planet.Head().Time}
		r.cfg.Source = osmtest.Write(r, r.editor.World, header)
		r.start()
		id := r.add(town)
		file := must(pbf.Open(r.cfg.Source))
		r.check(errors.Join(file.Survey(r.Context()), file.Close()))
		ways, whole := file.Layout()[osm.Way][0].Offset, must(os.ReadFile(r.cfg.Source))

		for size, complaint := range map[int64]string{ways: "half-written", ways + 40: "cut off"} {
			r.check(os.WriteFile(r.cfg.Source, whole[:size], 0o600))
			must(r.Ask(r.Context(), id))
			if e := r.await(id, complaint, func(e extract.Extract) bool { return strings.Contains(e.Error, complaint) }); e.Current.Number != 1 {
				r.Fatalf("the first %d bytes made version %d", size, e.Current.Number)
			}
		}
		r.editor.World = maps.Clone(r.editor.World)
		r.editor.World.Apply(node(2, 1, 3, 3))
		r.check(os.WriteFile(r.cfg.Source, must(r.editor.World.Encode(header)), 0o600))
		must(r.Ask(r.Context(), id))
		r.await(id, "a cut of the whole file", func(e extract.Extract) bool { return e.Current.Number == 2 })
		r.expect(id, r.editor.World)
	})
}

func TestASourceThatLostWholeBlocksIsReplaced(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add(town)
		r.stop()
		for _, path := range must(filepath.Glob(filepath.Join(r.cfg.DataDir, "sources/*/*.pbf"))) {
			file := must(pbf.Open(path))
			r.check(errors.Join(file.Survey(r.Context()), file.Close()))
			r.check(os.Truncate(path, file.Layout()[osm.Relation][0].Offset))
		}
		r.start()
		r.edit(30)
		r.update(id)
	})
}

func TestAFeedThatTurnsUsAwayIsLeftAlone(t *testing.T) {
	eachInLand(t, func(r *rig) {
		const state = standin.FeedPath + "/state.txt"
		id := r.create(extract.Request{Coverage: coverage(town), Interval: new(1 * time.Second)})
		r.current(id)
		mend := r.planet.Break(state, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
		r.await(id, "trouble", hasError)
		polls := r.planet.Requests(state)
		r.until("three more rounds", func() bool { return must(db.One[int](r.Context(), r.db, `SELECT failures FROM task_progress`)) > 3 })
		if more := r.planet.Requests(state) - polls; more > 1 {
			r.Errorf("it was asked %d times more", more)
		}
		mend()
		r.edit(30)
		r.update(id)
	})
}

func TestATaskSaysThatItsDailyDiffsFailAndThatTheFeedHasStopped(t *testing.T) {
	each(t, func(r *rig) {
		r.cfg.SourceCheck = 50 * time.Millisecond
		r.planet.AddRegion("land", land)
		r.start()
		id := r.add(town)
		usual := r.get(id).Warning() // the world lacks some nodes
		awaitWarning := func(pattern string) {
			r.Helper()
			r.await(id, "the warning "+pattern, func(e extract.Extract) bool {
				return regexp.MustCompile(pattern).MatchString(strings.TrimLeft(strings.TrimPrefix(e.Warning(), usual), "; "))
			})
		}
		mend := r.planet.Break("/land-updates/state.txt", http.NotFound)
		awaitWarning(`^the daily diffs of its source land have failed since .*404`)
		mend()
		awaitWarning(`^$`) // old data is no reason by itself

		must(r.db.Exec(r.Context(), `UPDATE task_progress SET advanced_at = $1`, time.Now().Add(-6*time.Minute)))
		r.checkAgain(id)
		awaitWarning(`^the planet feed has stopped advancing: its newest diff is still 6000990, of 2026-03-01 00:00 UTC$`)
		r.planet.Commit()
		r.update(id)
		awaitWarning(`^$`)
	})
}
