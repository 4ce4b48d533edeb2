package filesync

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
)

func (r *rig) save(request Request) Saved {
	return must(r.Saved.Save(r.Context(), Saved{Name: "nightly", Request: request, Schedule: "30 2 1 1 *", TimeZone: "Europe/Berlin"}))
}

// miss puts a saved sync some years behind its schedule.
func (r *rig) miss(s Saved) {
	must(r.rows.DB.Exec(r.Context(), `UPDATE saved_syncs SET next_run_at = $2 WHERE id = $1`, s.ID, time.Now().AddDate(-3, 0, 0)))
}

func (r *rig) runs(s Saved, want int) []Job {
	r.Helper()
	runs := must(r.List(r.Context(), Query{Saved: s.ID}, db.Page{Limit: 100}))
	if len(runs) != want {
		r.Fatalf("there are %d runs, want %d", len(runs), want)
	}
	return runs
}

func TestMissedRunsAreMadeUpOnceAndNeverOverlap(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 1)
		s := r.save(Request{Path: "m"})
		r.miss(s)
		stale := must(r.Saved.Get(r.Context(), s.ID))
		var nodes sync.WaitGroup
		for range 4 {
			nodes.Go(func() { must(0, r.Saved.startDue(r.Context())) })
		}
		nodes.Wait()
		first := r.runs(s, 1)[0]
		if next := must(r.Saved.Get(r.Context(), s.ID)).NextRun; !next.Equal(s.NextRun) {
			r.Errorf("the next run is at %v, want %v", next, s.NextRun)
		}

		r.miss(s)
		must(0, r.Saved.startDue(r.Context()))
		if _, err := r.Saved.Run(r.Context(), s.ID, false); fault.CodeOf(err) != fault.Conflict {
			r.Errorf("a run on demand gave %v", err)
		}
		must(r.Cancel(r.Context(), first.ID))
		must(0, r.Saved.startOnce(r.Context(), stale))
		r.runs(s, 1)
		must(0, r.Saved.startDue(r.Context()))
		second := r.runs(s, 2)[0]
		if _, err := r.Retry(r.Context(), first.ID); fault.CodeOf(err) != fault.Conflict {
			r.Errorf("a retry beside the next run gave %v", err)
		}
		r.run()
		r.expect(second, "Completed 1+0+0/1")
		r.runs(s, 2)
	})
}

func TestARunWaitsForTheWorkersOfACancelledOne(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 1)
		writing, release := make(chan struct{}), make(chan struct{})
		var firstWrite sync.Once
		r.onPut = func(ctx context.Context, _ string) error {
			firstWrite.Do(func() {
				close(writing)
				<-ctx.Done()
				<-release
			})
			return nil
		}
		s := r.save(Request{Path: "m"})
		r.run()
		first := must(r.Saved.Run(r.Context(), s.ID, false))
		<-writing
		must(r.Cancel(r.Context(), first.ID))
		second := r.await(must(r.Saved.Run(r.Context(), s.ID, false)), func(j Job) bool { return j.Attempt != "" })
		r.expect(r.start(Request{Path: "m", DestinationPath: "other", DryRun: true}), "Completed 1+0+0/1")
		if second = must(r.Get(r.Context(), second.ID)); second.Status != Pending {
			r.Errorf("the second run is %s while the first still writes", second.Status)
		}
		close(release)
		r.expect(second, "Completed 1+0+0/1")
	})
}

func TestASavedSyncIsAProblemUntilARunSucceeds(t *testing.T) {
	each(t, func(r *rig) {
		r.fill("m", 1)
		s := r.save(Request{Path: "m"})
		out := r.stores.ByName["out"]
		delete(r.stores.ByName, "out")
		for range 2 {
			r.miss(s)
			must(0, r.Saved.startDue(r.Context()))
		}
		last := r.runs(s, 2)[0]
		r.stores.ByName["out"] = out
		must(r.Cancel(r.Context(), must(r.Saved.Run(r.Context(), s.ID, false)).ID))
		must(r.rows.DB.Exec(r.Context(), `UPDATE syncs SET ended_at = $1`, time.Now().AddDate(0, -6, 0)))
		must(0, r.prune(r.Context()))
		if failed := must(r.Unmended(r.Context())); len(failed) != 1 || failed[0].ID != last.ID || !strings.Contains(failed[0].Reason, `no store "out"`) {
			r.Errorf("the problems are %+v", failed)
		}

		r.run()
		r.write("m/tileset.json", `{"root":{"content":{"uri":"t.b3dm"}}}`)
		last = r.expect(must(r.Saved.Run(r.Context(), s.ID, false)), "Completed 2+0+0/2")
		must(r.rows.DB.Exec(r.Context(), `UPDATE syncs SET ended_at = $1`, time.Now().AddDate(0, -6, 0)))
		must(0, r.prune(r.Context()))
		if failed := must(r.Unmended(r.Context())); len(failed) != 1 || failed[0].ID != last.ID {
			r.Errorf("after an incomplete run the problems are %+v", failed)
		}

		r.write("m/t.b3dm", "new")
		r.expect(must(r.Saved.Run(r.Context(), s.ID, false)), "Completed 1+2+0/3")
		if failed := must(r.Unmended(r.Context())); len(failed) > 0 {
			r.Errorf("the problems are %+v", failed)
		}
	})
}

func TestASavedDestinationPathStaysWhenThePathChanges(t *testing.T) {
	each(t, func(r *rig) {
		for given, want := range map[string]string{"town": "town", "": ""} {
			s := r.save(Request{Path: "town", DestinationPath: given})
			s.Request.Path = "town-v2"
			if got := must(r.Saved.Save(r.Context(), s)).Request.DestinationPath; got != want {
				r.Errorf("%q has become %q", given, got)
			}
		}
	})
}
