package jobs

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/db/dbtest"
)

func quickRunner(t *testing.T, database *db.DB) *Runner {
	r, _ := newRunner(t, database)
	r.log, r.poll, r.heartbeat = slog.New(slog.DiscardHandler), 20*time.Millisecond, 200*time.Millisecond
	return r
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting for", what)
		}
	}
}

func TestAFrozenNodeLosesItsJobsAndItsLocksAndCannotWrite(t *testing.T) {
	t.Parallel()
	url, dir := dbtest.PostgresURL(t), t.TempDir()
	frozen, other := quickRunner(t, dbtest.Open(t, url, dir)), quickRunner(t, dbtest.Open(t, url, dir))
	frozen.heartbeat = time.Hour
	holding, thaw, results := make(chan bool), make(chan bool), make(chan error, 3)
	kind := Register(frozen, Spec{Name: "work", Local: true}, func(ctx context.Context, _ int) error {
		results <- frozen.db.Tx(ctx, func(tx *db.Tx) error {
			holding <- tx.Lock(ctx, "shared") == nil
			<-thaw
			return nil
		})
		_, err := frozen.db.Exec(ctx, `DELETE FROM tasks`)
		results <- err
		return nil
	})
	attempts := make(chan int, 10)
	Register(other, Spec{Name: "work", Local: true}, func(ctx context.Context, n int) error {
		err := other.db.Tx(ctx, func(tx *db.Tx) error { return tx.Lock(ctx, "shared") })
		attempts <- n
		<-thaw
		time.Sleep(time.Second) // for the other to report the job as done
		return errors.Join(err, Later(0))
	})
	stop := start(t, frozen)
	enqueue(t, kind, 7)
	receive(t, holding)
	start(t, other)
	if receive(t, attempts) != 7 || !other.Leads() {
		t.Error("the other node should lead, and have the job")
	}
	close(thaw)
	if commit, write := receive(t, results), receive(t, results); commit == nil || write == nil {
		t.Errorf("the stale node's commit gave %v, and its write %v", commit, write)
	}
	stop()
	receive(t, attempts)
}

func TestNodesShareKeysAndOneThatIsGivenUpJoinsAgain(t *testing.T) {
	t.Parallel()
	url, dir := dbtest.PostgresURL(t), t.TempDir()
	a, b := quickRunner(t, dbtest.Open(t, url, dir)), quickRunner(t, dbtest.Open(t, url, dir))
	log := make(lines, 100)
	b.PublicURL, b.log = "https://b.example", slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	start(t, a)
	until(t, "a leader", a.Leads)
	start(t, b)
	wantLog(t, log, "a different public URL")
	until(t, "two nodes", func() bool { return len(a.Nodes()) == 2 && len(b.Nodes()) == 2 })
	owned := 0
	for key := range int64(1000) {
		if a.Owns(key) == b.Owns(key) {
			t.Fatalf("key %d has no one owner", key)
		} else if a.Owns(key) {
			owned++
		}
	}
	if owned < 400 || owned > 600 || b.Leads() {
		t.Errorf("the leader owns %d keys of 1000; the other leads: %v", owned, b.Leads())
	}
	stale := db.OnBehalfOf(t.Context(), a.roster.Load().me)
	if _, err := b.db.Exec(t.Context(), `DELETE FROM nodes WHERE seat_number = 1`); err != nil {
		t.Fatal(err)
	}
	until(t, "the lead to pass", func() bool { return b.Leads() && !a.Leads() && a.Ready(t.Context()) == nil })
	if _, err := a.db.Exec(stale, `DELETE FROM tasks`); !errors.Is(err, db.ErrStale) {
		t.Errorf("a write from before gave %v", err)
	}
}

func TestAJobWhoseStartWasLostIsFound(t *testing.T) {
	eachDB(t, func(t *testing.T, database *db.DB) {
		r := quickRunner(t, database)
		kind, ran := echo[int](r, "echo")
		start(t, r)
		enqueue(t, kind, 1)
		receive(t, ran)
		until(t, "its row to go back to running", func() bool {
			rows, err := database.Exec(t.Context(), `UPDATE river_job SET state = 'running', finalized_at = NULL WHERE state = 'completed'`)
			return err == nil && rows == 1
		})
		receive(t, ran)
		if id, err := db.One(t.Context(), database, db.Value[int], `SELECT id FROM river_job`); err != nil || id != 2 {
			t.Errorf("a late report of the first run could change job %d, %v", id, err)
		}
	})
}
