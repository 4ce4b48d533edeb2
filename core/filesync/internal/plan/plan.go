// Package plan takes a job to the point where copying can begin. It lists the source into a
// spool and cuts the spool into batch rows. Nothing is copied before the last row exists, so
// an interrupted attempt can simply begin again.
package plan

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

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
	return a.backoff.Do(ctx, 3, store.Transient, work)
}

// ListAndBatch leaves the job with all its batches, and the tileset checked.
func (a *Attempt) ListAndBatch(ctx context.Context) error {
	from, to, err := a.stores.Ends(a.Job)
	if err != nil {
		return syncjob.Failf("%w", err)
	}
	if err := a.dropBatches(ctx); err != nil {
		return err
	}
	if !a.Job.External {
		if err := a.Retry(ctx, func() error { return a.probe(ctx, to) }); err != nil {
			return err
		}
	}
	source := listing.Source{Store: from, Folder: a.Job.Path, Paths: a.Spec.Paths, Filter: a.Spec.Filter}
	if _, err := os.Stat(string(a.Spool)); err != nil {
		if err := a.Retry(ctx, func() error { return a.list(ctx, source) }); err != nil {
			return err
		}
	}
	found, err := source.Crawl(ctx, a.Spool, listing.Model{Tileset: a.Spec.Tileset, Required: a.Job.Product != ""}, a.Retry)
	if err != nil {
		return err
	}
	return a.batch(ctx, source, found)
}

// dropBatches removes the rows of earlier generations and attempts. It first waits for
// their leases to be given up: a lease names temporary files, and its worker could
// otherwise put an old version of a file over a new one.
func (a *Attempt) dropBatches(ctx context.Context) error {
	for {
		leased, err := db.One[int](ctx, a.rows.DB, `SELECT COUNT(*) FROM sync_batches WHERE sync = $1 AND claim <> ''`, a.Job.Number)
		if err != nil {
			return err
		} else if leased == 0 {
			break
		}
		if !retry.Sleep(ctx, syncjob.WatchInterval) {
			return ctx.Err()
		}
	}
	return a.Change(ctx, func(tx *db.Tx, j syncjob.Job) error {
		for _, table := range []string{"sync_batches", "sync_batch_files", "sync_failures"} {
			if _, err := tx.Exec(ctx, `DELETE FROM `+table+` WHERE sync = $1`, j.Number); err != nil {
				return err
			}
		}
		return nil
	})
}

// probe asks once whether the destination is empty, which spares asking about
// each file. A refusal must not pass for "empty", or everything is copied again.
func (a *Attempt) probe(ctx context.Context, to store.Store) error {
	occupied, err := to.Probe(ctx, a.Job.DestinationPath)
	if err != nil {
		return syncjob.Failf("the destination cannot be listed: %w", err)
	}
	a.Job.Fresh = !occupied
	return nil
}

// list writes the spool.
func (a *Attempt) list(ctx context.Context, source listing.Source) error {
	a.Job.Files.Listed = 0
	shown := time.Now()
	err := a.Spool.Write(a.minFree, func(add func(listing.File) error) error {
		return source.List(ctx, func(f listing.File) error {
			a.Job.Files.Listed++
			if time.Since(shown) > syncjob.WatchInterval {
				// The count is only for show, and batching sets it again.
				_ = a.Set(ctx, `stage = $2, files_listed = $3`, syncjob.Listing, a.Job.Files.Listed)
				shown = time.Now()
			}
			return add(f)
		})
	})
	switch url := source.Store.URL(source.Folder); {
	case err == nil:
		return nil
	case store.DiskFull(err):
		return syncjob.OutOfSpace(err)
	case errors.Is(err, fs.ErrNotExist) && a.Job.Files.Listed == 0:
		return syncjob.Failf("the source %s does not exist: %w", url, err)
	default:
		return syncjob.Failf("the listing of %s failed after %s: %w", url, listing.CountFiles(a.Job.Files.Listed), err)
	}
}
