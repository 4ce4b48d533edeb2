package jobs

import (
	"slices"
	"testing"

	"freshet/core/cluster"
	"freshet/core/cluster/clustertest"
	"freshet/core/db"
	"freshet/core/testenv"
)

// These tests run each piece of river.go against the real River, on both databases.

func TestJobsStartOnCommitWithoutPolling(t *testing.T) {
	type order struct {
		ID   int64
		Note string
	}
	eachDB(t, func(t *testing.T, node *cluster.Node) {
		r, _ := newRunner(t, node)
		orders, gotOrder := echo[order](r, "order")
		words, gotWord := echo[string](r, "word")
		start(t, r)
		for i := range int64(10) {
			sent := order{1<<62 + i, "it's $1"}
			enqueue(t, orders, sent)
			enqueue(t, words, "hello")
			if order, word := receive(t, gotOrder), receive(t, gotWord); order != sent || word != "hello" {
				t.Fatalf("got %v and %q, want %v and hello", order, word, sent)
			}
		}
	})
}

func TestJobsOfAKilledProcessRunAtStart(t *testing.T) {
	eachDB(t, func(t *testing.T, node *cluster.Node) {
		r, log := newRunner(t, node)
		kind, ran := echo[int](r, "echo")
		enqueue(t, kind, 7)
		if _, err := node.DB.Exec(t.Context(), `UPDATE river_job SET state = 'running', attempt = 25, attempted_at = created_at`); err != nil {
			t.Fatal(err)
		}
		start(t, r)
		wantLog(t, log, `"resuming interrupted jobs" count=1`)
		if n := receive(t, ran); n != 7 {
			t.Errorf("ran %d, want 7", n)
		}
	})
}

func TestAJobWhoseStartWasLostIsFound(t *testing.T) {
	eachDB(t, func(t *testing.T, node *cluster.Node) {
		r := quickRunner(t, node)
		kind, ran := echo[int](r, "echo")
		start(t, r)
		enqueue(t, kind, 1)
		receive(t, ran)
		testenv.Eventually(t, func() string {
			rows, err := node.DB.Exec(t.Context(), `UPDATE river_job SET state = 'running', finalized_at = NULL WHERE state = 'completed'`)
			return testenv.Unless(rows == 1, "the job is not yet completed: %v", err)
		})
		receive(t, ran)
		if id, err := db.One[int](t.Context(), node.DB, `SELECT id FROM river_job`); err != nil || id != 2 {
			t.Errorf("a late report of the first run could change job %d, %v", id, err)
		}
	})
}

func TestUnfinishedJobsAreCountedAndCarriedOver(t *testing.T) {
	eachDB(t, func(t *testing.T, node *cluster.Node) {
		from, to := quickRunner(t, node), quickRunner(t, clustertest.Open(t, "", t.TempDir()))
		kind, _ := echo[int](from, "echo")
		enqueue(t, kind, 7)
		if depths, err := from.Depths(t.Context()); err != nil || !slices.Equal(depths, []Depth{{"echo", 1, 0}}) {
			t.Errorf("the depths are %v, %v", depths, err)
		}
		err := node.DB.Snapshot(t.Context(), func(snapshot *db.Tx) error {
			return to.db.Tx(t.Context(), func(tx *db.Tx) error { return to.Receive(t.Context(), snapshot, tx) })
		})
		if err != nil {
			t.Fatal(err)
		}
		_, ran := echo[int](to, "echo")
		start(t, to)
		if n := receive(t, ran); n != 7 {
			t.Errorf("ran %d, want 7", n)
		}
	})
}
