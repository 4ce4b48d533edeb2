// Package outbox sends messages to SNS topics, SQS queues and webhooks, at
// least once. A message is added in the transaction that records what it
// announces, as one delivery for each destination.
//
// A delivery is waiting, sent, or parked because it can never be sent as it is.
// A fault of the destination changes no delivery's state: it pauses the
// destination until a probe gets through.
//
// Every transaction that changes an unsent delivery holds the lock "outbox".
// A caller whose transaction also locks rows of its own takes that lock first.
package outbox

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/jobs"
)

const (
	lockName    = "outbox"
	defaultKeep = 7 * 24 * time.Hour
	maxBackoff  = 30 * time.Second
	listLength  = 500 // of the values in one IN (...)
)

// Config holds the outbox's settings.
type Config struct {
	Destinations []Destination
	Keep         time.Duration // how long a sent delivery stays in the history; a week if 0
	Backoff      time.Duration // before the first retry or probe, doubling to 30 s; a second if 0
	UserAgent    string
}

// Message is something to announce.
type Message struct {
	Event      string
	Subject    string // what it is about; also the FIFO group
	ID         string // stable: the FIFO deduplication id and the webhook's id
	Body       []byte
	Attributes map[string]string // not sent to webhooks

	// Collapse makes it replace the destination's unsent messages of the same
	// event and subject.
	Collapse bool
}

// Delivery is a message for one destination.
type Delivery struct {
	Destination string
	Message
}

// State is where a delivery stands.
type State string

// The states.
const (
	Waiting State = "waiting"
	Sent    State = "sent"
	Parked  State = "parked"
)

// Settled is what a group of results means for the subjects of one event.
type Settled struct {
	Sent   []string          // subjects with no unsent delivery left anywhere
	Parked map[string]string // subjects with a newly parked one, and "destination: reason"
}

// Outbox holds the deliveries and sends them. It is safe for concurrent use.
type Outbox struct {
	cfg       Config
	db        *db.DB
	couriers  []*courier
	onSettled map[string]func(context.Context, *db.Tx, Settled) error
}

// New adds a tick for each destination to the runner. No host is contacted
// until there is a message for it.
func New(cfg Config, database *db.DB, runner *jobs.Runner, log *slog.Logger) (*Outbox, error) {
	cfg.Keep, cfg.Backoff = cmp.Or(cfg.Keep, defaultKeep), cmp.Or(cfg.Backoff, time.Second)
	o := &Outbox{cfg: cfg, db: database, onSettled: map[string]func(context.Context, *db.Tx, Settled) error{}}
	for _, d := range cfg.Destinations {
		if err := d.Check(); err != nil {
			return nil, err
		}
		if d = d.trimmed(); o.courier(d.Name) != nil {
			return nil, fault.New(fault.Invalid, "two destinations are named %q", d.Name)
		}
		o.couriers = append(o.couriers, &courier{
			outbox: o, to: d, link: d.link(cfg.UserAgent), log: log.With("destination", d.Name),
		})
	}
	for _, c := range o.couriers {
		c.tick = runner.OnLeader("deliver to "+c.to.Name, min(cfg.Backoff, time.Second), c.run)
	}
	runner.OnLeader("prune deliveries", min(cfg.Keep, time.Minute), o.prune)
	return o, nil
}

// OnSettled has f called in each transaction that records results for the
// event. If f fails the results are recorded later, and not sent again. Call it
// before the runner starts.
func (o *Outbox) OnSettled(event string, f func(ctx context.Context, tx *db.Tx, s Settled) error) {
	o.onSettled[event] = f
}

// Wants reports whether any destination subscribes to the event. A nil Outbox
// has none.
func (o *Outbox) Wants(event string) bool {
	return o != nil && slices.ContainsFunc(o.couriers, func(c *courier) bool { return slices.Contains(c.to.Events, event) })
}

// Probe tries a paused destination now.
func (o *Outbox) Probe(ctx context.Context, name string) error {
	c := o.courier(name)
	if c == nil {
		return unknown(name)
	}
	return o.db.Tx(ctx, func(tx *db.Tx) error { return c.hurry(ctx, tx) })
}

func (o *Outbox) courier(name string) *courier {
	for _, c := range o.couriers {
		if c.to.Name == name {
			return c
		}
	}
	return nil
}

func unknown(name string) error {
	return fault.New(fault.NotFound, "no destination is named %q", name)
}

// backoff is the wait after a failure that follows so many others.
func (o *Outbox) backoff(earlier int) time.Duration {
	wait := o.cfg.Backoff
	for ; earlier > 0 && wait < maxBackoff; earlier-- {
		wait *= 2
	}
	return min(wait, maxBackoff)
}

// prune works in small steps, because on SQLite each holds up every other write.
func (o *Outbox) prune(ctx context.Context) error {
	for {
		n, err := o.db.Exec(ctx, `DELETE FROM outbox_deliveries WHERE id IN
			(SELECT id FROM outbox_deliveries WHERE sent_at < $1 ORDER BY sent_at LIMIT $2)`, time.Now().Add(-o.cfg.Keep), listLength)
		if err != nil || n < listLength {
			return err
		}
	}
}

// in returns "(...)" for the values, and the arguments with them at the end.
func in[T any](values []T, args ...any) (string, []any) {
	list := "(" + db.List(len(args), len(values)) + ")"
	for _, value := range values {
		args = append(args, value)
	}
	return list, args
}
