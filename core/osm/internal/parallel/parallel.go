// Package parallel spreads numbered pieces of work over the CPUs and finishes
// them in order.
package parallel

import (
	"context"
	"runtime"
	"sync"

	"freshet/core/fault"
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
	workers := min(n, runtime.GOMAXPROCS(0))
	r := &run{pieces: n, results: make([]result, min(n, workers*window))}
	r.room.L = &r.mu
	var others sync.WaitGroup
	for range workers - 1 {
		others.Go(func() { r.work(ctx, newWork()) })
	}
	if workers > 0 {
		r.work(ctx, newWork())
	}
	others.Wait()
	return r.err
}

// run has no goroutine for the finishes: with every CPU busy, it would wait for
// its turn while the workers ran dry. A worker takes on those that are due.
type run struct {
	pieces int

	mu                sync.Mutex
	room              sync.Cond // in results
	results           []result  // a ring
	started, finished int
	finishing         bool
	err               error
}

type result struct {
	ready  bool
	finish Finish
	err    error
}

func (r *run) work(ctx context.Context, work Work) {
	r.mu.Lock()
	for r.err == nil && r.started < r.pieces {
		if r.started-r.finished == len(r.results) {
			r.room.Wait()
			continue
		}
		i, done := r.started, result{ready: true}
		r.started++
		r.mu.Unlock()
		if done.err = context.Cause(ctx); done.err == nil {
			done.err = guard(func() (err error) {
				done.finish, err = work(i)
				return err
			})
		}
		r.mu.Lock()
		if r.results[i%len(r.results)] = done; !r.finishing {
			r.finishDue()
		}
	}
	r.mu.Unlock()
}

// finishDue is entered and left with mu held.
func (r *run) finishDue() {
	r.finishing = true
	for r.err == nil && r.results[r.finished%len(r.results)].ready {
		due := r.results[r.finished%len(r.results)]
		r.mu.Unlock()
		if due.err == nil && due.finish != nil {
			due.err = guard(due.finish)
		}
		r.mu.Lock()
		r.results[r.finished%len(r.results)], r.err = result{}, due.err
		r.finished++
		r.room.Broadcast()
	}
	r.finishing = false
}

// guard makes a panic the piece's error, since nothing else can catch one in a worker.
func guard(step Finish) (err error) {
	defer fault.Recover(&err)
	return step()
}
