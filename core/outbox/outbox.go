// Package outbox sends messages to SNS topics, SQS queues and webhooks, at
// least once. A message is added in the transaction that records what it
// announces, as one delivery for each destination.
//
// A delivery is waiting, sent, parked because it can never be sent as it is, or
// dismissed by an operator.
// A fault of the destination changes no delivery's state: it pauses the
// destination until a probe gets through.
//
// Every transaction that changes an unsent delivery holds the lock "outbox".
// A caller whose transaction also locks rows of its own takes that lock first,
// as Transact does.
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
	// Absorb, if set, returns the body for a destination whose unsent message this one replaces.
	Absorb func(replaced []byte) []byte

	// A destination may ask for certain tasks or themes only. A message with none of either passes that test.
	TaskID   int64
	TaskName string
	Themes   []string
	// Private keeps it to the task's own webhooks, and to the destinations that ask for the task by its id.
	Private bool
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
	Waiting   State = "waiting"
	Sent      State = "sent"
	Parked    State = "parked"
	Dismissed State = "dismissed"
)

// Results is what one pass of a sender, or an operator's action, means for the subjects
// of one event.
type Results struct {
	Sent   []string          // subjects with no unsent delivery left anywhere
	Parked map[string]string // subjects with a parked one, and "destination: reason"

	// These come only of an operator's action.
	Dismissed []string // subjects with a dismissed delivery and no parked one
	Retried   []string // subjects whose unsent deliveries all wait again
	At        time.Time
}

// Listener hears of results in the transaction that records them.
type Listener func(context.Context, *db.Tx, Results) error

// Outbox holds the deliveries and sends them. It is safe for concurrent use.
type Outbox struct {
	Webhooks *Webhooks

	cfg       Config
	db        *db.DB
	senders   []*sender
	listeners map[string]Listener
}

// New adds a tick for each destination to the runner. No host is contacted
// until there is a message for it.
func New(cfg Config, database *db.DB, runner *jobs.Runner, log *slog.Logger) (*Outbox, error) {
	cfg.Keep, cfg.Backoff = cmp.Or(cfg.Keep, defaultKeep), cmp.Or(cfg.Backoff, time.Second)
	o := &Outbox{cfg: cfg, db: database, listeners: map[string]Listener{}}
	for _, d := range cfg.Destinations {
		if err := d.Check(); err != nil {
			return nil, err
		}
		d = d.trimmed()
		if o.sender(d.Name) != nil {
			return nil, fault.New(fault.Invalid, "two destinations are named %q", d.Name)
		}
		s := newSender(d, cfg, database, log)
		s.listeners = o.listeners
		o.senders = append(o.senders, s)
	}
	for _, s := range o.senders {
		s.tick = runner.OnLeader("deliver to "+s.to.Name, min(cfg.Backoff, time.Second), s.run)
	}
	o.Webhooks = &Webhooks{cfg: cfg, db: database, log: log, senders: map[Webhook]*webhookSender{}}
	o.Webhooks.tick = runner.OnLeader("deliver to the webhooks of tasks", min(cfg.Backoff, time.Second), o.Webhooks.deliver)
	runner.OnLeader("prune deliveries", min(cfg.Keep, time.Minute), o.prune)
	return o, nil
}

// OnResults has f called in each transaction that records results for the
// event. If f fails the results are recorded later, and not sent again. Call it
// before the runner starts.
func (o *Outbox) OnResults(event string, f Listener) { o.listeners[event] = f }

// Transact runs work in a transaction that holds the outbox's lock from its start.
func Transact(ctx context.Context, database *db.DB, work func(*db.Tx) error) error {
	return database.Tx(ctx, func(tx *db.Tx) error {
		if err := tx.Lock(ctx, lockName); err != nil {
			return err
		}
		return work(tx)
	})
}

// Wants reports whether any destination subscribes to the event. A nil Outbox
// has none.
func (o *Outbox) Wants(event string) bool {
	return o != nil && slices.ContainsFunc(o.senders, func(s *sender) bool { return slices.Contains(s.to.Events, event) })
}

// Probe tries a paused destination now.
func (o *Outbox) Probe(ctx context.Context, name string) error {
	s := o.sender(name)
	if s == nil {
		return unknown(name)
	}
	return o.db.Tx(ctx, func(tx *db.Tx) error { return s.requestProbe(ctx, tx) })
}

func (o *Outbox) sender(name string) *sender {
	for _, s := range o.senders {
		if s.to.Name == name {
			return s
		}
	}
	return nil
}

func unknown(name string) error {
	return fault.New(fault.NotFound, "no destination is named %q", name)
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
