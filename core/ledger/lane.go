package ledger

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"freshet/core/catalyst"
	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/outbox"
	"freshet/core/retry"
)

const (
	downloadsAtOnce = 32
	// Deployments past their download share syncs of the disk and commits.
	underWay = 384
	// After so many failures in a row a server gets a few requests a second.
	maxMisses = 2 * downloadsAtOnce
)

// lane downloads from one server. Each deployment goes at its own pace, so a
// large one holds up no other.
type lane struct {
	*Service
	server string
	misses atomic.Int64
}

// pending is a deployment that a lane has taken.
type pending struct {
	number       int64
	id, kind     string
	round        int
	claimed      time.Time
	wasStored    bool
	servers      []string
	snapshot     string
	announcement []byte

	attempts, refusals int // at this server
}

// outcome is what became of a pending deployment.
type outcome struct {
	pending
	deliveries []outbox.Delivery
	err        error
}

// shift is one run of a lane, which lasts while anything is due or under way.
type shift struct {
	*lane
	downloads, slots chan struct{}
	outcomes         chan outcome
	workers          sync.WaitGroup
}

func (l *lane) drain(ctx context.Context) error {
	s := &shift{lane: l, downloads: make(chan struct{}, downloadsAtOnce), slots: make(chan struct{}, underWay), outcomes: make(chan outcome, underWay)}
	var recorder sync.WaitGroup
	recorder.Go(func() { s.recordAll(context.WithoutCancel(ctx)) })
	defer recorder.Wait()
	defer close(s.outcomes)
	defer s.workers.Wait()
	return s.startAll(ctx)
}

func (s *shift) startAll(ctx context.Context) error {
	for ctx.Err() == nil {
		idle := len(s.slots) == 0
		due, err := db.All[int64](ctx, s.db, `
			SELECT number FROM deployment_fetches WHERE server = $1 AND due_at <= $2 ORDER BY due_at, number LIMIT $3`,
			s.server, time.Now(), 4*underWay)
		if err != nil {
			return err
		}
		started := false
		for _, number := range due {
			ok, err := s.start(ctx, number)
			if started = started || ok; err != nil {
				return err
			}
		}
		if !started && (idle || !retry.Sleep(ctx, 20*time.Millisecond)) {
			break
		}
	}
	return nil
}

// start takes a deployment only when it can begin at once, which leaves the rest
// to other servers.
func (s *shift) start(ctx context.Context, number int64) (bool, error) {
	if _, taken := s.busy.Load(number); taken {
		return false, nil
	}
	if err := s.space.checkIdle(); err != nil {
		return false, err
	}
	if s.misses.Load() >= maxMisses {
		retry.Sleep(ctx, s.cfg.Backoff/5)
	}
	s.slots <- struct{}{}
	s.downloads <- struct{}{}
	p, err := s.take(ctx, number)
	if err != nil {
		<-s.downloads
		<-s.slots
		if errors.Is(err, sql.ErrNoRows) {
			err = nil
		}
		return false, err
	}
	s.workers.Go(func() { s.work(ctx, p) })
	return true, nil
}

// take gives sql.ErrNoRows if another lane has the deployment, or has finished it.
func (s *shift) take(ctx context.Context, number int64) (pending, error) {
	if _, taken := s.busy.LoadOrStore(number, true); taken {
		return pending{}, sql.ErrNoRows
	}
	p, err := db.OneFunc(context.WithoutCancel(ctx), s.db, func(row db.Scanner) (p pending, err error) {
		var servers string
		err = row.Scan(&p.id, &p.kind, &p.round, &p.claimed, &p.wasStored, &servers, &p.snapshot, &p.announcement, &p.attempts, &p.refusals)
		p.number, p.servers = number, strings.Split(servers, "\n")
		return p, err
	}, `SELECT d.entity_id, d.entity_type, d.round, d.created_at, d.stored_at IS NOT NULL, a.servers, a.snapshot, a.body, f.attempts, f.refusals
		FROM deployment_fetches f JOIN deployments d ON d.number = f.number JOIN deployment_announcements a ON a.number = f.number
		WHERE f.number = $1 AND f.server = $2 AND f.due_at <= $3`, number, s.server, time.Now())
	if err = errors.Join(err, ctx.Err()); err != nil {
		s.busy.Delete(number)
	}
	return p, err
}

func (s *shift) work(ctx context.Context, p pending) {
	o := outcome{pending: p}
	downloaded := sync.OnceFunc(func() { <-s.downloads })
	o.deliveries, o.err = s.prepare(ctx, p, downloaded)
	downloaded()
	switch {
	case o.err != nil && ctx.Err() != nil:
		s.finish(o) // it has not had its chance
		return
	case o.err == nil || catalyst.Lacks(o.err):
		s.misses.Store(0)
	default:
		s.misses.Add(1)
	}
	s.outcomes <- o
}

// prepare stores a deployment's files and builds its messages.
func (l *lane) prepare(ctx context.Context, p pending, downloaded func()) (deliveries []outbox.Delivery, err error) {
	defer fault.Recover(&err)
	entity, err := l.fetch(ctx, p, downloaded)
	if err != nil {
		return nil, err
	}
	if deliveries, err = p.deliveries(entity, l.cfg.Topics); err != nil {
		return nil, hopeless{err}
	}
	return deliveries, nil
}

func (s *shift) finish(o outcome) {
	s.busy.Delete(o.number)
	<-s.slots
}

// recordAll commits as many outcomes at a time as are waiting. Those of a failed
// commit are still due, and are done again.
func (s *shift) recordAll(ctx context.Context) {
	for first := range s.outcomes {
		waiting := []outcome{first}
		time.Sleep(2 * time.Millisecond) // those that shared its sync are just behind
		for len(s.outcomes) > 0 {
			waiting = append(waiting, <-s.outcomes)
		}
		if err := s.commit(ctx, waiting); err != nil {
			s.log.Error("downloads could not be recorded", "server", s.server, "error", err)
			s.misses.Store(maxMisses)
		}
		for _, o := range waiting {
			s.finish(o)
		}
	}
}

func (l *lane) commit(ctx context.Context, outcomes []outcome) (err error) {
	defer fault.Recover(&err)
	return l.change(ctx, func(tx *db.Tx) error { return l.settle(ctx, tx, outcomes) })
}
