package extract_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/demo/standin"
	"freshet/core/extract"
	"freshet/core/fault"
)

func TestBadRequestsNameTheFieldAndTheCause(t *testing.T) {
	eachInLand(t, func(r *rig) {
		for want, request := range map[string]extract.Request{
			"name: is required":     {Coverage: coverage(town)},
			"name: may hold only":   {Name: new("../x"), Coverage: coverage(town)},
			"name: is longer":       {Name: new(strings.Repeat("a", 101)), Coverage: coverage(town)},
			"coverage: is required": {Name: new("a")},
			"land":                  {Name: new("a"), Coverage: coverage("lend")},
			"osm-source":            {Name: new("a"), Coverage: coverage("50,50,51,51")},
		} {
			if _, err := r.Create(r.Context(), request); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
				r.Errorf("got %v, want %q", err, want)
			}
		}
		if all := must(r.List(r.Context(), extract.Filter{})); len(all) > 0 {
			r.Errorf("stored %+v", all)
		}
	})
}

func TestAPolygonIsAcceptedWhileTheIndexIsDown(t *testing.T) {
	eachInLand(t, func(r *rig) {
		mend := r.planet.Break(standin.IndexPath, badGateway)
		if _, err := r.Create(r.Context(), extract.Request{Name: new("a"), Coverage: coverage("land")}); fault.CodeOf(err) != fault.Unavailable {
			r.Errorf("a region gives %v", err)
		}
		id := r.create(extract.Request{Coverage: coverage(town)})
		r.await(id, "trouble", hasError)
		mend()
		r.update(id)
	})
}

func TestDeletingCancelsADownloadAndLeavesNothing(t *testing.T) {
	eachInLand(t, func(r *rig) {
		started, cancelled := make(chan bool, 1), make(chan bool, 1)
		mend := r.planet.Break(".osm.pbf", func(_ http.ResponseWriter, request *http.Request) {
			if request.Method == http.MethodHead { // the size is asked for before the task exists
				return
			}
			started <- true
			<-request.Context().Done()
			cancelled <- true
		})
		id := r.create(extract.Request{Coverage: coverage(town)})
		<-started
		mend()
		if e := r.get(id); e.State != extract.Building {
			r.Errorf("it is %s", e.State)
		}
		r.check(r.Delete(r.Context(), id))
		<-cancelled
		if err := r.Delete(r.Context(), id); fault.CodeOf(err) != fault.NotFound {
			r.Errorf("deleting twice: %v", err)
		}
		if next := r.add(town); next == id || len(r.files("extracts/1", "*")) > 0 {
			r.Errorf("the next id is %d, and files are %v", next, r.files("extracts", "*"))
		}
	})
}

func TestDeletingAtAnyMomentOfABuildLeavesNoFile(t *testing.T) {
	eachInLand(t, func(r *rig) {
		r.add(town)
		kept := len(r.files("extracts", "*"))
		for wait := range time.Duration(25) {
			id := r.create(extract.Request{Coverage: coverage(town)})
			time.Sleep(wait * time.Millisecond)
			r.check(r.Delete(r.Context(), id))
		}
		r.until("only the first extract's files", func() bool { return len(r.files("extracts", "*")) == kept })
	})
}

func TestPausedAndExpiredExtractsStandStill(t *testing.T) {
	eachInLand(t, func(r *rig) {
		paused, expired, witness := r.add(town), r.add(town), r.add(town)
		before := r.planet.Head().Sequence
		r.change(paused, extract.Request{Paused: new(true)})
		r.change(expired, extract.Request{Expires: new(time.Date(2020, 5, 1, 0, 0, 0, 0, time.UTC))})
		r.start() // which prunes
		r.edit(30)
		must(r.Ask(r.Context(), paused))
		must(r.Ask(r.Context(), expired))
		r.update(witness)
		for id, state := range map[int64]extract.State{paused: extract.Paused, expired: extract.Expired} {
			if e := r.get(id); e.State != state || e.Sequence != before || !e.HasFile() || e.Warning() == "" {
				r.Errorf("got %+v, want it %s", e, state)
			}
		}
		r.change(paused, extract.Request{Paused: new(false)})
		r.change(expired, extract.Request{Expires: &time.Time{}})
		r.update(paused, expired)
	})
}

func TestAPastExpiryContactsNoHost(t *testing.T) {
	eachInLand(t, func(r *rig) {
		e := r.get(r.create(extract.Request{Coverage: coverage("50,50,51,51"), Expires: new(time.Date(2020, 5, 1, 0, 0, 0, 0, time.UTC))}))
		if e.State != extract.Expired || r.planet.Requests("/*") > 0 {
			r.Errorf("it is %s after %d requests", e.State, r.planet.Requests("/*"))
		}
	})
}

func TestOldFilesArePruned(t *testing.T) {
	eachInLand(t, func(r *rig) {
		kept, expired := r.add(town), r.add(town)
		for range 5 {
			r.edit(30)
			r.update(kept)
		}
		r.change(expired, extract.Request{Expires: new(time.Date(2020, 5, 1, 0, 0, 0, 0, time.UTC))})
		r.stop()
		longAgo := time.Now().Add(-8 * 24 * time.Hour)
		must(r.db.Exec(r.Context(), `UPDATE tasks SET remove_at = $1 WHERE remove_at IS NOT NULL`, longAgo))
		must(r.db.Exec(r.Context(), `UPDATE taskstats SET timestamp = $1`, longAgo))
		must(r.db.Exec(r.Context(), `UPDATE task_versions SET published_at = $1 WHERE number < 4`, longAgo))
		orphan := filepath.Join(r.cfg.DataDir, "extracts", "1", "7-ORPHAN.pack")
		r.check(os.WriteFile(orphan, nil, 0o600))
		r.check(os.Chtimes(orphan, longAgo, longAgo))
		r.start()

		// Version 3 stays because it was current until lately.
		r.until("pruning", func() bool {
			return len(r.files("extracts", "*.record")) == 4 && r.files("extracts", "*ORPHAN*") == nil
		})
		if _, err := r.Files.Open(r.Context(), kept, 2); fault.CodeOf(err) != fault.NotFound || len(r.download(kept, 3)) == 0 {
			r.Errorf("opening a pruned version: %v", err)
		}
		r.expectDiskSize(kept)
		if runs := must(r.Runs(r.Context(), 0, db.Page{Limit: 10})); len(runs) > 0 || r.get(expired).HasFile() {
			r.Errorf("runs %v, expired extract %+v", runs, r.get(expired))
		}
		r.change(expired, extract.Request{Expires: &time.Time{}})
		r.update(kept, expired)
	})
}
