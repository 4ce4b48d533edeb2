package jobs

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"freshet/core/cluster"
	"freshet/core/cluster/clustertest"
	"freshet/core/db"
)

// lines is a log whose records can be waited for.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func eachDB(t *testing.T, test func(t *testing.T, node *cluster.Node)) {
	t.Parallel()
	clustertest.Each(t, test)
}

// newRunner returns a runner that never polls, so a job starts only if it is
// announced or was there at the start.
func newRunner(t *testing.T, node *cluster.Node) (*Runner, lines) {
	t.Helper()
	log := make(lines, 100)
	r, err := New(t.Context(), node, slog.New(slog.NewTextHandler(log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	r.poll = time.Hour
	return r, log
}

func start(t *testing.T, r *Runner) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- r.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := receive(t, done); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(30 * time.Second):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

func wantLog(t *testing.T, log lines, text string) {
	t.Helper()
	if line := receive(t, log); !strings.Contains(line, text) {
		t.Errorf("logged %s, want %s", line, text)
	}
}

func enqueue[T any](t *testing.T, kind *Kind[T], args T) {
	t.Helper()
	if err := kind.runner.db.Tx(t.Context(), func(tx *db.Tx) error { return kind.Enqueue(t.Context(), tx, args) }); err != nil {
		t.Fatal(err)
	}
}

// echo registers a kind that hands its arguments to the test.
func echo[T any](r *Runner, name string) (*Kind[T], <-chan T) {
	ran := make(chan T, 100)
	return Register(r, Spec{Name: name}, func(_ context.Context, args T) error {
		ran <- args
		return nil
	}), ran
}

func TestRolledBackJobNeverRuns(t *testing.T) {
	eachDB(t, func(t *testing.T, node *cluster.Node) {
		r, _ := newRunner(t, node)
		kind, ran := echo[any](r, "echo")
		err := node.DB.Tx(t.Context(), func(tx *db.Tx) error {
			return errors.Join(kind.Enqueue(t.Context(), tx, "rolled back"), kind.Enqueue(t.Context(), tx, func() {}))
		})
		if err == nil || !strings.Contains(err.Error(), "enqueue echo") {
			t.Errorf("got %v, want a refusal of the function", err)
		}
		enqueue[any](t, kind, "committed")
		start(t, r)
		if got := receive(t, ran); got != "committed" {
			t.Errorf("ran %q", got)
		}
	})
}

func TestFailuresAreLoggedAndRetried(t *testing.T) {
	eachDB(t, func(t *testing.T, node *cluster.Node) {
		r, log := newRunner(t, node)
		r.poll = 20 * time.Millisecond
		attempts, done := 0, make(chan int, 1)
		enqueue(t, Register(r, Spec{Name: "flaky"}, func(context.Context, int) error {
			switch attempts++; attempts {
			case 1:
				return errors.New("disk on fire")
			case 2:
				panic("bug")
			}
			done <- attempts
			return nil
		}), 0)
		start(t, r)
		wantLog(t, log, `retryIn=500ms error="disk on fire"`)
		wantLog(t, log, `retryIn=1s error="internal error: bug`)
		if n := receive(t, done); n != 3 {
			t.Errorf("done at attempt %d, want 3", n)
		}
	})
}

func TestAJobThatMakesWayGoesOnWithoutPollingAndHasNotFailed(t *testing.T) {
	eachDB(t, func(t *testing.T, node *cluster.Node) {
		r, log := newRunner(t, node)
		turns := 0
		enqueue(t, Register(r, Spec{Name: "polite"}, func(context.Context, int) error {
			if turns++; turns < 4 {
				return Later(0)
			}
			return errors.New("at last")
		}), 0)
		start(t, r)
		wantLog(t, log, "retryIn=500ms")
	})
}

func TestStopInterruptsJobsAndTheyRunAgain(t *testing.T) {
	eachDB(t, func(t *testing.T, node *cluster.Node) {
		r, log := newRunner(t, node)
		began := make(chan int, 3)
		kind := Register(r, Spec{Name: "slow", Workers: 2}, func(ctx context.Context, n int) error {
			began <- n
			<-ctx.Done()
			return errors.New("an error that hides its cause")
		})
		for _, n := range []int{1, 2, 4} {
			enqueue(t, kind, n)
		}
		stop := start(t, r)
		if sum := receive(t, began) + receive(t, began); sum != 1+2 {
			t.Errorf("two workers began jobs that add up to %d, want the first two", sum)
		}
		stop()
		if len(log) > 0 {
			t.Errorf("a clean stop logged %s", <-log)
		}

		r, _ = newRunner(t, node)
		_, ran := echo[int](r, "slow")
		start(t, r)
		if sum := receive(t, ran) + receive(t, ran) + receive(t, ran); sum != 1+2+4 {
			t.Errorf("after a restart the jobs add up to %d, want all three", sum)
		}
	})
}
