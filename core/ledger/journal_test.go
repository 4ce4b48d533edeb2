package ledger

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"freshet/core/cluster/clustertest"
	"freshet/core/db"
	"freshet/core/db/dbtest"
	"freshet/core/demo/standin"
	"freshet/core/store"
	"freshet/core/testenv"
)

// loseDatabase stops the ledger, and gives it an empty database for its next start.
func (r *rig) loseDatabase() {
	r.stop()
	url := ""
	if r.node.DB.IsPostgres() {
		url = dbtest.PostgresURL(r)
	}
	r.node = clustertest.Open(r, url, r.TempDir())
}

// useFolder gives the ledger a store that the test can look into.
func (r *rig) useFolder() string {
	dir := r.TempDir()
	r.config.Store = must(store.Open(store.Spec{URL: dir}))
	return dir
}

func (r *rig) awaitState(state State, count int) {
	r.Helper()
	testenv.Eventually(r, func() string {
		got := len(must(r.List(r.Context(), Filter{State: string(state)}, db.Page{Limit: 1000})))
		return testenv.Unless(got == count, "%d are %s, want %d", got, state, count)
	})
}

func (r *rig) awaitJournalFiles(count int) {
	r.Helper()
	testenv.Eventually(r, func() string {
		got := len(must(r.contents().names(r.Context(), journalFolder)))
		return testenv.Unless(got == count, "the journal has %d files, want %d", got, count)
	})
}

func TestWhatWasStoredAndNotPublishedOutlivesTheDatabase(t *testing.T) {
	each(t, func(r *rig) {
		r.a.Deploy(scene(0))
		r.start()
		r.expect(1, 0, 0, 1, 1)
		r.awaitJournalFiles(0)

		var held []*standin.Entity
		for n := range pageSize + 4 {
			held = append(held, standin.NewEntity(1+n, "profile", 0, 0))
		}
		topics := r.config.Topics
		r.config.Topics = nil
		r.start()
		r.a.Deploy(held...)
		r.awaitState(Held, len(held))

		// Neither the catalyst nor the age filter would give them rows again.
		r.a.Deny(held...)
		r.config.MaxAge = time.Nanosecond
		for range 2 {
			r.loseDatabase()
			r.start()
			r.expect(0, len(held), 0, 1, 1)
			r.awaitState(Held, len(held))
		}
		r.config.Topics, r.config.MaxAge = topics, 0
		r.start()
		r.a.Deploy(scene(1000))
		r.expect(len(held)+1, 0, 0, 2, len(held)+2)
		r.awaitJournalFiles(0)
	})
}

func TestRowsFromBeforeTheJournalAreAddedToIt(t *testing.T) {
	each(t, func(r *rig) {
		dir := r.useFolder()
		r.sns.DeleteTopic(r.topics[DeploymentTopic])
		r.a.Deploy(scene(1))
		r.start()
		r.awaitState(Publishing, 1)
		r.stop()
		must(0, os.RemoveAll(filepath.Join(dir, journalFolder)))
		must(r.node.DB.Exec(r.Context(), `DELETE FROM ledger_journal`))
		r.start()
		testenv.Eventually(r, func() string {
			return testenv.Unless(must((&journal{db: r.node.DB}).covers(r.Context(), 1)), "the journal lacks the row")
		})

		r.loseDatabase()
		r.sns.CreateTopic("one")
		r.start()
		r.expect(1, 0, 0, 1, 1) // the second topic is FIFO, and drops the repeat
	})
}

func TestAnEntityStoredAsContentIsPublishedAfterALostDatabase(t *testing.T) {
	each(t, func(r *rig) {
		inner := scene(0)
		r.a.Hold(inner)
		r.a.Deploy(scene(1).WithContent(inner.ID))
		r.start()
		r.expect(1, 0, 0, 1, 1)
		r.awaitJournalFiles(0)
		r.loseDatabase()
		r.a.Deploy(inner)
		r.start()
		r.expect(1, 0, 0, 2, 2)
	})
}

func TestABackupFromBeforeTheJournalDistrustsOnlyWhatWasStoredSince(t *testing.T) {
	each(t, func(r *rig) {
		dir, inherited, since := r.useFolder(), scene(1), scene(2)
		r.a.Deploy(scene(0))
		r.start()
		r.expect(1, 0, 0, 1, 1)
		r.stop()
		taken := time.Now()
		for e, stored := range map[*standin.Entity]time.Time{inherited: taken.Add(-time.Minute), since: taken.Add(time.Minute)} {
			path := filepath.Join(dir, r.contents().path(e.ID))
			must(0, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, e.File(), 0o600), os.Chtimes(path, stored, stored)))
		}
		must(0, r.node.DB.Tx(r.Context(), func(tx *db.Tx) error { return DistrustStore(r.Context(), tx, taken, taken.Add(time.Hour)) }))
		r.a.Deploy(inherited, since)
		r.start()
		r.expect(2, 0, 0, 2, 2)
		r.detail(since)
	})
}

func TestADamagedJournalFileGivesWhatItCanAndIsKept(t *testing.T) {
	each(t, func(r *rig) {
		dir := r.useFolder()
		topics := r.config.Topics
		r.config.Topics = nil
		r.a.Deploy(scene(1))
		r.start()
		r.awaitState(Held, 1)
		r.loseDatabase()
		path := must(filepath.Glob(filepath.Join(dir, journalFile("*"))))[0]
		must(0, os.WriteFile(path, append([]byte("{\"version\":2}\n"), must(os.ReadFile(path))...), 0o600))
		r.config.Topics = topics
		r.start()
		r.expect(1, 0, 0, 1, 1)
		must(os.Stat(path))
	})
}

func TestAReplayThatIsAskedForTwicePublishesOnce(t *testing.T) {
	each(t, func(r *rig) {
		e := scene(1)
		r.a.Deploy(e)
		r.start()
		r.expect(1, 0, 0, 1, 1)
		for _, step := range []struct{ seen, want int }{{0, 1}, {1, 2}, {1, 2}, {0, 2}, {2, 3}} {
			must(r.ReplaySeen(r.Context(), e.ID, int64(step.seen)))
			r.expect(1, 0, 0, step.want, step.want)
		}
	})
}

func TestNothingIsStoredBelowMinFreeDisk(t *testing.T) {
	each(t, func(r *rig) {
		dir := r.useFolder()
		r.config.MinFreeDisk = math.MaxInt64 / 2
		r.a.Deploy(scene(1))
		r.b.Snapshot(scene(2))
		r.start()
		testenv.Eventually(r, func() string {
			refused := must(db.One[int](r.Context(), r.node.DB, `SELECT COUNT(*) FROM catalysts WHERE snapshots_error LIKE '%min-free-disk%'`))
			return testenv.Unless(refused == 2, "%d catalysts lack space", refused)
		})
		if entries := must(os.ReadDir(dir)); len(entries) > 0 || !strings.Contains(must(r.Catalysts(r.Context()))[0].Error, "too little disk space") {
			r.Errorf("the store has %v, and the catalysts are %v", entries, must(r.Catalysts(r.Context())))
		}
		r.config.MinFreeDisk = 0
		r.start()
		r.expect(2, 0, 0, 2, 2)
	})
}

func FuzzDecodeJournal(f *testing.F) {
	f.Add([]byte(`{"version":1,"entityId":"` + scene(1).ID + `","servers":["a"],"row":"e30="}` + "\r\n\n{"))
	f.Fuzz(func(t *testing.T, file []byte) {
		entries, err := decodeJournal(bytes.NewReader(file))
		if err != nil && !errors.Is(err, errBadJournal) {
			t.Error(err)
		}
		for _, e := range entries {
			if d := e.deployment(); d.ID == "" || len(d.Raw) == 0 || len(e.Servers) == 0 {
				t.Errorf("%+v cannot get a row", e)
			}
		}
	})
}
