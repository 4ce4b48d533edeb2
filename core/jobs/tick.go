package jobs

import (
	"context"
	"log/slog"
	"time"
)

// Tick is a function that runs again and again in this process, one run at a
// time. Nothing about it is stored.
type Tick struct {
	interval time.Duration
	work     func(context.Context) error
	log      *slog.Logger
	wake     chan struct{}
}

// Every runs work when the runner starts, and then an interval after each run
// ends. Errors and panics are logged.
func (r *Runner) Every(name string, interval time.Duration, work func(ctx context.Context) error) *Tick {
	tick := r.newTick(name, interval, work)
	r.ticks = append(r.ticks, tick)
	return tick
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

func (t *Tick) loop(ctx context.Context) {
	for ctx.Err() == nil {
		if err := catchPanic(func() error { return t.work(ctx) }); err != nil && ctx.Err() == nil {
			t.log.Error("tick failed", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-t.wake:
		case <-time.After(t.interval):
		}
	}
}
