// Package plan takes a job to the point where copying can begin. It lists the source into a
// spool and cuts the spool into batch rows. Nothing is copied before the last row exists, so
// an interrupted attempt can simply begin again.
package plan

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"freshet/core/db"
	"freshet/core/disk"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/retry"
	"freshet/core/store"
)

// Executor carries out jobs. The built-in copier is one, and a Job Manager is the other.
type Executor interface {
	// Fit completes a job from the sync routes, or says why the executor cannot do it.
	Fit(j *syncjob.Job, spec *syncjob.Spec) error
	// Submit inserts a job from Store Trigger's routes, and returns once it has the id that its caller will go by.
	Submit(ctx context.Context, j syncjob.Job, spec syncjob.Spec) (syncjob.Job, error)
	// Run sets the job going. A permanent error fails the job; after any other there is a new attempt.
	Run(ctx context.Context, a *Attempt) error
	// Reopen readies the executor for a retry.
	Reopen(ctx context.Context, j syncjob.Job) error
	// Progress returns a job's status and percentage.
	Progress(ctx context.Context, id string) (syncjob.Status, int, error)
}

// Planner makes an attempt at each job that is new or retried.
type Planner struct {
	Rows       *syncjob.Rows
	Stores     *syncjob.Stores
	ExecutorOf func(syncjob.Job) Executor
	SpoolDir   string
	MinFree    store.MinFree
	Backoff    retry.Backoff // between the tries of one call to a store
}

// Plan makes one attempt. The spool is kept for the next, unless there will be none.
func (p *Planner) Plan(ctx context.Context, ref syncjob.Ref) error {
	a, err := p.Begin(ctx, ref.Sync)
	if err != nil {
		return syncjob.UnlessSuperseded(err)
	}
	running, stop := p.Rows.Watch(ctx, ref.Sync, a.isCurrent)
	defer stop()
	err = p.ExecutorOf(a.Job).Run(running, a)
	if ctx.Err() != nil {
		return err
	}
	if cause := context.Cause(running); err != nil && cause != nil {
		err = cause
	}
	if syncjob.IsPermanent(err) {
		reason := err.Error()
		err = a.Change(ctx, func(tx *db.Tx, j syncjob.Job) error { return p.Rows.End(ctx, tx, j, syncjob.Failed, reason) })
	}
	if err := syncjob.UnlessSuperseded(err); err != nil {
		return err
	}
	return os.RemoveAll(string(a.Spool))
}

// Begin starts an attempt, and shuts out every earlier one.
func (p *Planner) Begin(ctx context.Context, number int64) (*Attempt, error) {
	a := &Attempt{id: rand.Text(), rows: p.Rows, stores: p.Stores, minFree: p.MinFree, backoff: p.Backoff}
	err := p.Rows.Change(ctx, number, func(tx *db.Tx, j syncjob.Job) error {
		if !j.Active() || !j.Started.IsZero() {
			return syncjob.ErrSuperseded
		}
		a.Job = j
		return syncjob.Update(ctx, tx, j, `planner = $2`, a.id)
	})
	if err != nil {
		return nil, err
	}
	// A retry lists again, so each generation has a spool of its own.
	a.Spool = listing.Spool(filepath.Join(p.SpoolDir, fmt.Sprintf("%s.%d", a.Job.ID, a.Job.Generation)))
	a.Spec, err = p.Rows.Spec(ctx, a.Job)
	return a, err
}

// SweepSpools removes the spools that a crash left to jobs that need them no more.
func (p *Planner) SweepSpools(ctx context.Context) error {
	return disk.Sweep(p.SpoolDir, func(name string) bool {
		j, err := p.Rows.Get(ctx, strings.TrimSuffix(name, filepath.Ext(name)))
		return err != nil || j.Active() && (j.StoredStage == syncjob.Listing || j.StoredStage == syncjob.Batching)
	})
}

// Attempt is one try at planning a job. Once the job has ended or a later attempt has
// begun, it can change nothing, and its methods return syncjob.ErrSuperseded.
type Attempt struct {
	Job   syncjob.Job
	Spec  syncjob.Spec
	Spool listing.Spool

	id      string // never changes, so a watcher may read it
	rows    *syncjob.Rows
	stores  *syncjob.Stores
	minFree store.MinFree
	backoff retry.Backoff
}

func (a *Attempt) isCurrent(j syncjob.Job) bool { return j.Active() && j.Attempt == a.id }

// Change is Rows.Change for as long as the attempt is the current one.
func (a *Attempt) Change(ctx context.Context, work func(*db.Tx, syncjob.Job) error) error {
	return a.rows.Change(ctx, a.Job.Number, func(tx *db.Tx, j syncjob.Job) error {
		if !a.isCurrent(j) {
			return syncjob.ErrSuperseded
		}
		return work(tx, j)
	})
}

// Set assigns to the job's columns, with arguments from $2 on.
func (a *Attempt) Set(ctx context.Context, assignments string, args ...any) error {
	return a.Change(ctx, func(tx *db.Tx, j syncjob.Job) error { return syncjob.Update(ctx, tx, j, assignments, args...) })
}

// Reload reads Job again.
func (a *Attempt) Reload(ctx context.Context) error {
	j, err := a.rows.Load(ctx, a.Job.Number)
	if err != nil || !a.isCurrent(j) {
		return cmp.Or(err, syncjob.ErrSuperseded)
	}
	a.Job = j
	return nil
}

// Retry tries a call to a store up to three times, while its error is transient.
func (a *Attempt) Retry(ctx context.Context, work func() error) error {
	return a.backoff.Do(ctx, 3, store.WorthRepeating, work)
}
