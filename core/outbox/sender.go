package outbox

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"freshet/core/db"
	"freshet/core/jobs"
)

const (
	batchTimeout = 20 * time.Second // under maxBackoff, so that a silent host is probed as often
	stopGrace    = 2 * time.Second
	roundWaves   = 3 // a round has this many times the requests in flight
)

// courier sends one destination's deliveries, a round at a time: it reads some,
// sends them, and records the results in one transaction.
type courier struct {
	outbox *Outbox
	to     Destination
	link   link
	log    *slog.Logger
	tick   *jobs.Tick

	// Only the tick uses these. They are not stored, so a restart probes at once.
	open       bool // the last round got through; until one does, a round is one batch
	faults     int  // in a row
	nextProbe  time.Time
	asked      int64 // the count of requested probes, as last seen
	unrecorded *round
}

// round is the parcels that were sent together.
type round struct {
	began   time.Time
	parcels []*parcel
	fault   string // of the destination, if it had one
}

func (r *round) find(v verdict) *parcel {
	if i := slices.IndexFunc(r.parcels, func(p *parcel) bool { return p.verdict == v }); i >= 0 {
		return r.parcels[i]
	}
	return nil
}

func (r *round) recast(from, to verdict) {
	for _, p := range r.parcels {
		if p.verdict == from {
			p.verdict = to
		}
	}
}

// hurry goes through the database, since the courier may be at work on another node.
func (c *courier) hurry(ctx context.Context, tx *db.Tx) error {
	tx.AfterCommit(c.tick.Wake)
	_, err := tx.Exec(ctx, `UPDATE outbox_destinations SET probes_asked = probes_asked + 1 WHERE name = $1`, c.to.Name)
	return err
}

// due reports whether a round may begin.
func (c *courier) due(ctx context.Context) (bool, error) {
	if c.open {
		return true, nil
	}
	asked, err := db.One[int64](ctx, c.outbox.db, `SELECT COALESCE(MAX(probes_asked), 0) FROM outbox_destinations WHERE name = $1`, c.to.Name)
	hurried := asked > c.asked
	c.asked = max(c.asked, asked)
	return hurried || !time.Now().Before(c.nextProbe), err
}

func (c *courier) run(ctx context.Context) error {
	late, cancel := withGrace(ctx)
	defer cancel()
	for {
		// Results that could not be recorded are kept, so that a fault of the
		// database does not repeat the messages on every tick.
		if c.unrecorded != nil {
			if err := c.record(late, c.unrecorded); err != nil {
				return fmt.Errorf("record the results: %w", err)
			}
			c.unrecorded = nil
		}
		if due, err := c.due(ctx); !due || err != nil || ctx.Err() != nil {
			return err
		}
		r := &round{began: time.Now()}
		var err error
		if r.parcels, err = c.load(ctx); err != nil || len(r.parcels) == 0 {
			return err
		}
		c.send(ctx, late, r)
		c.judge(r, late.Err() != nil)
		c.unrecorded = r
	}
}

// withGrace returns a context that outlives ctx by a moment, in which requests
// end and are recorded. Thus an orderly stop repeats no message.
func withGrace(ctx context.Context) (context.Context, func()) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })
	return late, func() {
		forget()
		cancel()
	}
}

// send blames a message for an unexplained refusal only if the destination takes
// another and then refuses this one again. It may have been mended in between.
func (c *courier) send(ctx, late context.Context, r *round) {
	batches := c.link.pack(r.parcels)
	if !c.open {
		batches = batches[:min(len(batches), 1)]
	}
	c.sendAll(ctx, late, batches)
	if r.find(accepted) == nil {
		r.recast(doubted, stopped)
		return
	}
	var again [][]*parcel
	for _, p := range r.parcels {
		if p.verdict == doubted {
			p.result, again = result{}, append(again, []*parcel{p})
		}
	}
	c.sendAll(ctx, late, again)
	r.recast(doubted, refused)
}

// sendAll starts no request once ctx has ended or the destination has failed.
func (c *courier) sendAll(ctx, late context.Context, batches [][]*parcel) {
	var requests errgroup.Group
	requests.SetLimit(c.link.inFlight)
	var failed atomic.Bool
	for _, batch := range batches {
		requests.Go(func() error {
			if ctx.Err() != nil || failed.Load() {
				return nil
			}
			limited, cancel := context.WithTimeout(late, batchTimeout)
			defer cancel()
			c.link.deliver(limited, batch)
			if slices.ContainsFunc(batch, func(p *parcel) bool { return p.verdict == stopped }) {
				failed.Store(true)
			}
			return nil
		})
	}
	_ = requests.Wait() // the results are in the parcels
}

// judge pauses or resumes. A request that our own stop cut short proves nothing.
func (c *courier) judge(r *round, cutShort bool) {
	if cutShort {
		r.recast(stopped, untried)
	}
	if p := r.find(stopped); p != nil {
		r.fault = p.reason
		c.pause(r)
	} else if r.find(accepted) != nil || r.find(deferred) != nil {
		c.resume()
	}
}

func (c *courier) pause(r *round) {
	if c.faults == 0 {
		c.log.Warn("destination paused; its messages are kept", "reason", r.fault)
	}
	c.open, c.nextProbe = false, r.began.Add(c.outbox.backoff(c.faults))
	c.faults++
	time.AfterFunc(time.Until(c.nextProbe), c.tick.Wake)
}

func (c *courier) resume() {
	if c.faults > 0 {
		c.log.Info("destination resumed")
	}
	c.open, c.faults, c.nextProbe = true, 0, time.Time{}
}
