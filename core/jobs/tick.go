package jobs

import (
	"context"
	"log/slog"
	"time"

	"freshet/core/fault"
	"freshet/core/retry"
)

// Tick is a function that runs again and again in this process, one run at a
// time. Nothing about it is stored.
type Tick struct {
	interval time.Duration
	work     func(context.Context) error
	log      *slog.Logger
	wake     chan struct{}
	panics   int // in a row
}

// Every runs work when the runner starts, and then an interval after each run
// ends. Errors and panics are logged, and after a panic it also backs off.
func (r *Runner) Every(name string, interval time.Duration, work func(ctx context.Context) error) *Tick {
	tick := r.newTick(name, interval, work)
	r.ticks = append(r.ticks, tick)
	return tick
}

// OnLeader is Every for work that one node does for all.
func (r *Runner) OnLeader(name string, interval time.Duration, work func(ctx context.Context) error) *Tick {
	return r.Every(name, interval, r.whileLeading(work))
}

func (r *Runner) whileLeading(work func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if !r.Node.Leads() {
			return nil
		}
		return work(ctx)
	}
}

func (r *Runner) newTick(name string, interval time.Duration, work func(context.Context) error) *Tick {
	return &Tick{interval: interval, work: work, log: r.log.With("tick", name), wake: make(chan struct{}, 1)}
}

// Wake asks for a run that begins after this call, as soon as possible. It
// never blocks, and calls during one run share the next.
func (t *Tick) Wake() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// loop logs a failure that persists once a minute.
func (t *Tick) loop(ctx context.Context) {
	var last string
	var logged time.Time
	for ctx.Err() == nil {
		err := t.run(ctx)
		if err != nil && ctx.Err() == nil && (err.Error() != last || time.Since(logged) > time.Minute) {
			last, logged = err.Error(), time.Now()
			t.log.Error("tick failed", "error", err)
		}
		if t.panics > 0 {
			retry.Sleep(ctx, backoff.After(t.panics))
		}
		select {
		case <-ctx.Done():
		case <-t.wake:
		case <-time.After(t.interval):
		}
	}
}

func (t *Tick) run(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	t.panics++ // undone if work returns
	err = t.work(ctx)
	t.panics = 0
	return err
}
