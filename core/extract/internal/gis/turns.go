package gis

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

const turnLength = 100 * time.Millisecond

// turns lets the subqueues use the CPUs in alternation, so that together they leave one to updates.
type turns struct{ running *semaphore.Weighted }

func newTurns() turns { return turns{semaphore.NewWeighted(1)} }

// turn is one export's share. One goroutine at a time may use it.
type turn struct {
	turns
	began time.Time // zero while it is another's turn
}

// take waits for a turn, after those who are waiting already, unless the present one has time left.
func (t *turn) take(ctx context.Context) {
	if time.Since(t.began) < turnLength {
		return
	}
	t.release()
	if t.running.Acquire(ctx, 1) == nil {
		t.began = time.Now()
	}
}

func (t *turn) release() {
	if !t.began.IsZero() {
		t.began = time.Time{}
		t.running.Release(1)
	}
}
