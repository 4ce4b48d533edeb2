package filesync

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"freshet/core/db"
	"freshet/core/retry"
	"freshet/core/store"
)

const watchInterval = 200 * time.Millisecond

// errSuperseded stops work on a job that has ended, or that a later attempt has taken.
var errSuperseded = errors.New("the job has moved on")

// verdict is an error that fails the job. Any other has the work tried again.
type verdict struct{ error }

func (v verdict) Unwrap() error { return v.error }

func failf(format string, args ...any) error { return verdict{fmt.Errorf(format, args...)} }

func outOfSpace(err error) error {
	return failf("there is no room to go on: %w; make room, then retry", err)
}

// plan is one attempt to take a job up to the point where copying can begin.
type plan struct {
	*Service
	attempt string // never changes, so a watcher may read it
	job     Job
	order   order
	spool   spool
}

func (s *Service) plan(ctx context.Context, r ref) error {
	p, err := s.beginPlan(ctx, r.Sync)
	if err != nil {
		return unlessSuperseded(err)
	}
	running, stop := s.watch(ctx, r.Sync, p.current)
	defer stop()
	err = p.run(running)
	if ctx.Err() != nil {
		return err
	}
	if cause := context.Cause(running); err != nil && cause != nil {
		err = cause
	}
	if failure, final := errors.AsType[verdict](err); final {
		err = p.step(ctx, func(tx *db.Tx, j Job) error { return s.end(ctx, tx, j, Failed, failure.Error()) })
	}
	if err := unlessSuperseded(err); err != nil {
		return err
	}
	return p.spool.remove()
}

func unlessSuperseded(err error) error {
	if errors.Is(err, errSuperseded) {
		return nil
	}
	return err
}

// beginPlan shuts out every earlier attempt.
func (s *Service) beginPlan(ctx context.Context, number int64) (*plan, error) {
	p := &plan{Service: s, attempt: rand.Text()}
	err := s.change(ctx, number, func(tx *db.Tx, j Job) error {
		if !j.Active() || !j.Started.IsZero() {
			return errSuperseded
		}
		p.job = j
		_, err := tx.Exec(ctx, `UPDATE syncs SET planner = $2 WHERE number = $1`, number, p.attempt)
		return err
	})
	if err != nil {
		return nil, err
	}
	// A retry lists again, so each round has a spool of its own.
	p.spool = spool(filepath.Join(s.spoolFolder(), fmt.Sprintf("%s.%d", p.job.ID, p.job.round)))
	p.order, err = s.orderOf(ctx, p.job)
	return p, err
}

func (p *plan) current(j Job) bool { return j.Active() && j.planner == p.attempt }

// step changes the job, if this attempt is still the current one.
func (p *plan) step(ctx context.Context, work func(*db.Tx, Job) error) error {
	return p.change(ctx, p.job.number, func(tx *db.Tx, j Job) error {
		if !p.current(j) {
			return errSuperseded
		}
		return work(tx, j)
	})
}

// set assigns to the job's columns, with arguments from $2 on.
func (p *plan) set(ctx context.Context, assignments string, args ...any) error {
	return p.step(ctx, func(tx *db.Tx, j Job) error { return update(ctx, tx, j, assignments, args...) })
}

func update(ctx context.Context, tx *db.Tx, j Job, assignments string, args ...any) error {
	_, err := tx.Exec(ctx, `UPDATE syncs SET `+assignments+` WHERE number = $1`, append([]any{j.number}, args...)...)
	return err
}

func (p *plan) run(ctx context.Context) error {
	if p.job.external {
		return p.handOver(ctx)
	}
	if err := p.checkEnds(p.job, store.Store.Location); err != nil {
		return verdict{err}
	}
	if p.job.Deletion {
		return p.delete(ctx)
	}
	if err := p.listAndBatch(ctx); err != nil {
		return err
	}
	return p.step(ctx, func(tx *db.Tx, j Job) error { return p.beginCopying(ctx, tx, j) })
}

// watch returns a context that ends with errSuperseded once the job's row is no
// longer as wanted. The row is the one thing that a cancel is sure to reach.
func (s *Service) watch(ctx context.Context, number int64, wanted func(Job) bool) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for retry.Sleep(ctx, watchInterval) {
			if j, err := load(ctx, s.db, number); err == nil && !wanted(j) {
				cancel(errSuperseded)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// persist tries work a few times while its error is worth it.
func (s *Service) persist(ctx context.Context, worthIt func(error) bool, work func() error) error {
	const tries = 3
	for try := 1; ; try++ {
		if err := work(); err == nil || try == tries || !worthIt(err) || !retry.Sleep(ctx, s.backoff(try)/4) {
			return err
		}
	}
}

// backoff is the wait after so many attempts have failed.
func (s *Service) backoff(attempts int) time.Duration { return s.cfg.Backoff << (attempts - 1) }
