// Package parallel spreads numbered pieces of work over the CPUs and finishes
// them in order.
package parallel

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Finish is the part of a piece that must run alone and in order. It may be nil.
type Finish func() error

// Steps is several finishes that make one.
type Steps []Finish

// Run runs the steps until one fails.
func (s Steps) Run() error {
	for _, step := range s {
		if step == nil {
			continue
		}
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Work does piece i. Each worker is given rising numbers.
type Work func(i int) (Finish, error)

// window is how many pieces a worker may run ahead, which bounds memory.
const window = 8

// Run does pieces 0 to n-1, each worker with a Work of its own from newWork.
// It returns the error of the first piece that fails, once all workers stop.
func Run(ctx context.Context, n int, newWork func() Work) error {
	type result struct {
		finish Finish
		err    error
	}
	workers := min(n, runtime.GOMAXPROCS(0))
	slots := make([]chan result, min(n, workers*window))
	tickets := make(chan struct{}, len(slots))
	for i := range slots {
		slots[i] = make(chan result, 1)
		tickets <- struct{}{}
	}

	var next atomic.Int64
	var group errgroup.Group
	defer group.Wait() //nolint:errcheck // workers report through the slots
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer close(tickets)
	for range workers {
		group.Go(func() error {
			work := newWork()
			for range tickets {
				i := int(next.Add(1)) - 1
				if i >= n || ctx.Err() != nil {
					break
				}
				finish, err := work(i)
				slots[i%len(slots)] <- result{finish, err}
			}
			return nil
		})
	}

	for i := range n {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case r := <-slots[i%len(slots)]:
			if r.err == nil && r.finish != nil {
				r.err = r.finish()
			}
			if r.err != nil {
				return r.err
			}
			tickets <- struct{}{}
		}
	}
	return nil
}
