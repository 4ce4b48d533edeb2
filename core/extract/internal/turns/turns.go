// Package turns shares out the CPUs among the work that visitors ask for, so that all of it
// together leaves one CPU to updates.
package turns

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"
)

// Length is how long a turn lasts while others are waiting.
const Length = 50 * time.Millisecond

// CPUs is those that visitors may use. It is safe for concurrent use.
type CPUs struct {
	Count int
	free  *semaphore.Weighted
}

// Spare returns all CPUs but one, or the only one.
func Spare() *CPUs {
	count := max(1, runtime.GOMAXPROCS(0)-1)
	return &CPUs{count, semaphore.NewWeighted(int64(count))}
}

// Turn is the share of one piece of work. One goroutine at a time may use it.
type Turn struct {
	free    *semaphore.Weighted
	workers int64
	began   time.Time // zero while it is another's turn
}

// For returns the share of work that uses so many of the CPUs. Release it afterwards.
func (c *CPUs) For(workers int) *Turn { return &Turn{free: c.free, workers: int64(workers)} }

// Run does brief work on one CPU, once it has its turn.
func (c *CPUs) Run(ctx context.Context, work func() error) error {
	turn := c.For(1)
	defer turn.Release()
	if err := turn.Take(ctx); err != nil {
		return err
	}
	return work()
}

// Take waits for a turn, after those who are waiting already, unless the present one has time left.
func (t *Turn) Take(ctx context.Context) error {
	if time.Since(t.began) < Length {
		return ctx.Err()
	}
	t.Release()
	err := t.free.Acquire(ctx, t.workers)
	if err == nil {
		t.began = time.Now()
	}
	return err
}

// Release ends the present turn, if there is one.
func (t *Turn) Release() {
	if !t.began.IsZero() {
		t.began = time.Time{}
		t.free.Release(t.workers)
	}
}
