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
	"freshet/core/deadline"
	"freshet/core/jobs"
	"freshet/core/retry"
)

const (
	requestTimeout = 20 * time.Second // under maxBackoff, so that a silent host is probed as often
	stopGrace      = 2 * time.Second
	wavesPerPass   = 3 // a pass has this many times the requests in flight
)

// sender sends one destination's deliveries. In each pass it reads some, sends them,
// and records the results in one transaction.
type sender struct {
	to        Destination
	transport transport
	db        *db.DB
	backoff   retry.Backoff
	listeners map[string]Listener // by event
	log       *slog.Logger
	tick      *jobs.Tick

	// Only the tick uses these. They are not stored, so a restart probes at once.
	healthy     bool // the last pass got through; until one does, a pass is one request
	faults      int  // in a row
	nextProbe   time.Time
	probesAsked int64 // as last read from the database
	unrecorded  *pass
}

func newSender(to Destination, cfg Config, database *db.DB, log *slog.Logger) *sender {
	return &sender{
		to: to, transport: to.transport(cfg.UserAgent), db: database,
		backoff: retry.Backoff{First: cfg.Backoff, Longest: maxBackoff}, log: log.With("destination", to.Name),
	}
}

// pass is the messages that were read and sent together.
type pass struct {
	began    time.Time
	messages []*pendingMessage
	fault    string // of the destination, if it had one
}

func (p *pass) find(v verdict) *pendingMessage {
	if i := slices.IndexFunc(p.messages, func(m *pendingMessage) bool { return m.verdict == v }); i >= 0 {
		return p.messages[i]
	}
	return nil
}

func (p *pass) replace(from, to verdict) {
	for _, m := range p.messages {
		if m.verdict == from {
			m.verdict = to
		}
	}
}

// requestProbe goes through the database, since the sender may be at work on another node.
func (s *sender) requestProbe(ctx context.Context, tx *db.Tx) error {
	tx.AfterCommit(s.tick.Wake)
	_, err := tx.Exec(ctx, `UPDATE outbox_destinations SET probes_asked = probes_asked + 1 WHERE name = $1`, s.to.Name)
	return err
}

// due reports whether a pass may begin.
func (s *sender) due(ctx context.Context) (bool, error) {
	if s.healthy {
		return true, nil
	}
	asked, err := db.One[int64](ctx, s.db, `SELECT COALESCE(MAX(probes_asked), 0) FROM outbox_destinations WHERE name = $1`, s.to.Name)
	requested := asked > s.probesAsked
	s.probesAsked = max(s.probesAsked, asked)
	return requested || !time.Now().Before(s.nextProbe), err
}

func (s *sender) run(ctx context.Context) error {
	// Requests under way get a moment to end and be recorded, so that an orderly stop
	// repeats no message.
	late, cancel := deadline.WithGrace(ctx, stopGrace)
	defer cancel()
	for {
		// Results that could not be recorded are kept, so that a fault of the
		// database does not repeat the messages on every tick.
		if s.unrecorded != nil {
			if err := s.record(late, s.unrecorded); err != nil {
				return fmt.Errorf("record the results: %w", err)
			}
			s.unrecorded = nil
		}
		if due, err := s.due(ctx); !due || err != nil || ctx.Err() != nil {
			return err
		}
		p := &pass{began: time.Now()}
		var err error
		if p.messages, err = s.load(ctx); err != nil {
			return fmt.Errorf("read the deliveries that are due: %w", err)
		} else if len(p.messages) == 0 {
			return nil
		}
		s.send(ctx, late, p)
		s.updatePause(p, late.Err() != nil)
		s.unrecorded = p
	}
}

// send blames a message for an unexplained refusal only if the destination takes
// another and then refuses this one again. It may have been mended in between.
func (s *sender) send(ctx, late context.Context, p *pass) {
	requests := s.transport.pack(p.messages)
	if !s.healthy {
		requests = requests[:min(len(requests), 1)]
	}
	s.sendAll(ctx, late, requests)
	if p.find(accepted) == nil {
		p.replace(unexplained, unavailable)
		return
	}
	var again [][]*pendingMessage
	for _, m := range p.messages {
		if m.verdict == unexplained {
			m.result, again = result{}, append(again, []*pendingMessage{m})
		}
	}
	s.sendAll(ctx, late, again)
	p.replace(unexplained, refused)
}

// sendAll starts no request once ctx has ended or the destination has failed.
func (s *sender) sendAll(ctx, late context.Context, requests [][]*pendingMessage) {
	var running errgroup.Group
	running.SetLimit(s.transport.inFlight)
	var failed atomic.Bool
	for _, messages := range requests {
		running.Go(func() error {
			if ctx.Err() != nil || failed.Load() {
				return nil
			}
			limited, cancel := context.WithTimeout(late, requestTimeout)
			defer cancel()
			s.transport.deliver(limited, messages)
			if slices.ContainsFunc(messages, func(m *pendingMessage) bool { return m.verdict == unavailable }) {
				failed.Store(true)
			}
			return nil
		})
	}
	_ = running.Wait() // the results are in the messages
}

// updatePause pauses or resumes the destination. A request that our own stop cut
// short proves nothing.
func (s *sender) updatePause(p *pass, cutShort bool) {
	if cutShort {
		p.replace(unavailable, untried)
	}
	if m := p.find(unavailable); m != nil {
		p.fault = m.reason
		s.pause(p)
	} else if p.find(accepted) != nil || p.find(deferred) != nil {
		s.resume()
	}
}

func (s *sender) pause(p *pass) {
	if s.faults == 0 {
		s.log.Warn("destination paused; its messages are kept", "reason", p.fault)
	}
	s.faults++
	s.healthy, s.nextProbe = false, p.began.Add(s.backoff.After(s.faults))
	time.AfterFunc(time.Until(s.nextProbe), s.tick.Wake)
}

func (s *sender) resume() {
	if s.faults > 0 {
		s.log.Info("destination resumed")
	}
	s.healthy, s.faults, s.nextProbe = true, 0, time.Time{}
}

const bytesPerPass = 4 << 20

// load reads the deliveries that have been due longest. It keeps no position,
// so it cannot pass over a row.
func (s *sender) load(ctx context.Context) ([]*pendingMessage, error) {
	limit := s.transport.perRequest
	if s.healthy {
		limit *= s.transport.inFlight * wavesPerPass
	}
	where := `destination = $1 AND state = 'waiting' AND due_at <= $2`
	if s.transport.ordered {
		where += ` AND NOT EXISTS (SELECT 1 FROM outbox_deliveries e
			WHERE e.subject = d.subject AND e.destination = d.destination AND e.id < d.id AND e.` + isWaiting + `)`
	}
	due, err := db.All[pendingMessage](ctx, s.db, `SELECT id AS row_id, event, subject, message_id AS id, size, attempts
		FROM outbox_deliveries d WHERE `+where+` ORDER BY due_at, d.id LIMIT $3`, s.to.Name, time.Now(), limit)
	if err != nil || len(due) == 0 {
		return nil, err
	}
	var messages []*pendingMessage
	for i, size := 0, 0; i < len(due) && size < bytesPerPass; i++ {
		messages, size = append(messages, &due[i]), size+due[i].Size
	}
	return s.withBodies(ctx, messages)
}

// withBodies leaves out a message that has been replaced since its row was read.
func (s *sender) withBodies(ctx context.Context, messages []*pendingMessage) ([]*pendingMessage, error) {
	bodies, err := db.All[struct {
		Delivery   int64
		Attributes string
		Body       []byte
	}](ctx, s.db, `SELECT delivery, attributes, body FROM outbox_bodies WHERE delivery IN (`+db.List(0, len(messages))+`)`, rowsOf(messages)...)
	empty := byRow(messages)
	for i := 0; err == nil && i < len(bodies); i++ {
		m := empty[bodies[i].Delivery]
		delete(empty, m.RowID)
		m.Body = bodies[i].Body
		m.Attributes, err = decodeAttributes(bodies[i].Attributes)
	}
	return slices.DeleteFunc(messages, func(m *pendingMessage) bool { return empty[m.RowID] != nil }), err
}

func byRow(messages []*pendingMessage) map[int64]*pendingMessage {
	index := make(map[int64]*pendingMessage, len(messages))
	for _, m := range messages {
		index[m.RowID] = m
	}
	return index
}

func rowsOf(messages []*pendingMessage) []any {
	rows := make([]any, len(messages))
	for i, m := range messages {
		rows[i] = m.RowID
	}
	return rows
}
