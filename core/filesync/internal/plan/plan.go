// Package plan takes a job to the point where copying can begin. It lists the source into a
// spool and cuts the spool into batch rows. Nothing is copied before the last row exists, so
// an interrupted attempt can simply begin again.
package plan

import (
	"context"
	"crypto/rand"
	"errors"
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
		return unlessSuperseded(err)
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
	if err := unlessSuperseded(err); err != nil {
		return err
	}
	return os.RemoveAll(string(a.Spool))
}

func unlessSuperseded(err error) error {
	if errors.Is(err, syncjob.ErrSuperseded) {
		return nil
	}
	return err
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
