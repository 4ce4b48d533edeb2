package jobs

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"freshet/core/cluster"
	"freshet/core/cluster/clustertest"
	"freshet/core/db"
	"freshet/core/db/dbtest"
	"freshet/core/testenv"
)

func quickRunner(t *testing.T, node *cluster.Node) *Runner {
	r, _ := newRunner(t, node)
	r.log, r.poll, r.Node.Heartbeat = slog.New(slog.DiscardHandler), 20*time.Millisecond, 200*time.Millisecond
	return r
}

func TestAFrozenNodeLosesItsJobsAndItsLocksAndCannotWrite(t *testing.T) {
	t.Parallel()
	url, dir := dbtest.PostgresURL(t), t.TempDir()
	frozen, other := quickRunner(t, clustertest.Open(t, url, dir)), quickRunner(t, clustertest.Open(t, url, dir))
	frozen.Node.Heartbeat = time.Hour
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
	attempts, reported := make(chan int, 10), make(chan bool)
	Register(other, Spec{Name: "work", Local: true}, func(ctx context.Context, n int) error {
		err := other.db.Tx(ctx, func(tx *db.Tx) error { return tx.Lock(ctx, "shared") })
		attempts <- n
		<-reported
		return errors.Join(err, Later(0))
	})
	stop := start(t, frozen)
	enqueue(t, kind, 7)
	receive(t, holding)
	start(t, other)
	if receive(t, attempts) != 7 || !other.Node.Leads() {
		t.Error("the other node should lead, and have the job")
	}
	close(thaw)
	if commit, write := receive(t, results), receive(t, results); commit == nil || write == nil {
		t.Errorf("the stale node's commit gave %v, and its write %v", commit, write)
	}
	stop() // by now it has reported the job as done, which must not count
	close(reported)
	receive(t, attempts)
}

func TestNodesShareKeysAndOneThatIsGivenUpJoinsAgain(t *testing.T) {
	t.Parallel()
	url, dir := dbtest.PostgresURL(t), t.TempDir()
	a, b := quickRunner(t, clustertest.Open(t, url, dir)), quickRunner(t, clustertest.Open(t, url, dir))
	log := make(lines, 100)
	b.Node.PublicURL, b.log = "https://b.example", slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	contexts := make(chan context.Context, 2) // one for each time that it joins
	a.Every("share the context", time.Hour, func(ctx context.Context) error {
		contexts <- context.WithoutCancel(ctx)
		return nil
	})
	start(t, a)
	testenv.Eventually(t, func() string {
		return testenv.Unless(a.Node.Leads(), "still waiting for a leader")
	})
	start(t, b)
	wantLog(t, log, "a different public URL")
	testenv.Eventually(t, func() string {
		return testenv.Unless(len(a.Node.Members()) == 2 && len(b.Node.Members()) == 2, "still waiting for two nodes")
	})
	owned := 0
	for key := range int64(1000) {
		if a.Node.Owns(key) == b.Node.Owns(key) {
			t.Fatalf("key %d has no one owner", key)
		} else if a.Node.Owns(key) {
			owned++
		}
	}
	if owned < 400 || owned > 600 || b.Node.Leads() {
		t.Errorf("the leader owns %d keys of 1000; the other leads: %v", owned, b.Node.Leads())
	}
	stale := receive(t, contexts)
	if _, err := b.db.Exec(t.Context(), `DELETE FROM nodes WHERE seat_number = 1`); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, func() string {
		return testenv.Unless(b.Node.Leads() && !a.Node.Leads() && a.Node.Ready(t.Context()) == nil, "still waiting for the lead to pass")
	})
	if _, err := a.db.Exec(stale, `DELETE FROM tasks`); !errors.Is(err, cluster.ErrStale) {
		t.Errorf("a write from before gave %v", err)
	}
}
