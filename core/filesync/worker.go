package filesync

import (
	"cmp"
	"context"
	"sync"
	"time"

	"freshet/core/db"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/jobs"
	"freshet/core/retry"
	"freshet/core/store"
)

const (
	// A group costs two commits and two syncs of the destination, so it should be
	// large; a crash loses it, and other jobs wait for it, so it should be short.
	groupTime                   = 1500 * time.Millisecond
	firstGroupFiles, groupFiles = 500, 8000

	// After a turn a worker makes way, if another job is copying too.
	turn = 2 * time.Second

	// waitingPause is how long a worker rests while all that is left waits for other batches.
	waitingPause = time.Second
)

// workerID names a durable worker on one job. In sync_batches the column lane holds
// its ID, and the column claim holds its lease.
type workerID struct {
	Sync int64  `json:"sync"`
	ID   string `json:"lane"`
}

// copyWorker leases a job's batches in groups, and copies them.
type copyWorker struct {
	rows    *syncjob.Rows
	stores  *syncjob.Stores
	count   func() int64  // of the workers on all nodes
	backoff retry.Backoff // between the attempts at a batch
	totals  *totals

	callBackoff retry.Backoff // between the tries of one call to a store
}

// run ends only when it finds no batch Pending, and looks again after making one
// so; hence none is left behind.
func (w copyWorker) run(ctx context.Context, id workerID) error {
	if err := w.releaseInterrupted(ctx, id); err != nil {
		return err
	}
	var limit *store.Limit
	for began, size := time.Now(), firstGroupFiles; ; {
		g, err := w.lease(ctx, id, size)
		if err != nil {
			return err
		}
		if len(g.batches) == 0 {
			return w.awaitDue(ctx, g.job)
		}
		limit = cmp.Or(limit, store.NewLimit(g.job.BandwidthLimit))
		g.limit = limit
		copyBegan := time.Now()
		w.copy(ctx, g)
		size = nextSize(g.size(), time.Since(copyBegan))
		// What is on disk counts, even if the server is stopping.
		if err := cmp.Or(w.record(context.WithoutCancel(ctx), g), ctx.Err(), syncjob.UnlessSuperseded(g.finalErr)); err != nil {
			return err
		}
		if time.Since(began) > turn {
			if began = time.Now(); w.othersCopying(ctx, id) {
				return jobs.Later(0)
			}
		}
	}
}

// copy stops early if the job ends or is retried.
func (w copyWorker) copy(ctx context.Context, g *group) {
	ctx, stop := w.rows.Watch(ctx, g.job.Number, func(j Job) bool { return j.Active() && j.Generation == g.job.Generation })
	var reporter sync.WaitGroup
	defer reporter.Wait()
	defer stop()
	changes := changer{w.rows, w.stores, w.callBackoff, g.job, g.lease}
	if g.isFinal() {
		g.finalErr = changes.finish(ctx)
		g.interrupted = g.finalErr != nil
		return
	}
	g.reported.Since = time.Now()
	reporter.Go(func() {
		for retry.Sleep(ctx, syncjob.ReportInterval) {
			_ = w.report(ctx, g) // it is only for show
		}
	})
	g.copy(ctx, w.rows.DB, w.stores, changes)
}

// report notes how far a group has come. That goes with its lease, so a crash takes it back.
func (w copyWorker) report(ctx context.Context, g *group) error {
	return w.rows.Change(ctx, g.job.Number, func(tx *db.Tx, j Job) error {
		step := g.step()
		held, err := tx.Exec(ctx, `UPDATE sync_batches SET files_under_way = $5, bytes_under_way = $6 WHERE `+underLease+` AND number = $4`,
			j.Number, InProgress, g.lease, g.batches[0].Number, g.reported.Files, g.reported.Bytes)
		if err != nil || held == 0 {
			return err
		}
		return syncjob.Update(ctx, tx, j, `pace = $2`, j.Pace.Add(step, time.Now()))
	})
}

// nextSize returns how many files to lease after so many took so long.
func nextSize(files int, took time.Duration) int {
	fitting := float64(files) * float64(groupTime) / float64(max(took, time.Millisecond))
	return max(1, min(int(fitting), 8*files, groupFiles))
}

func (w copyWorker) othersCopying(ctx context.Context, id workerID) bool {
	others, err := db.One[int](ctx, w.rows.DB, `SELECT COUNT(*) FROM syncs WHERE status = $2 AND number <> $1 AND NOT external`, id.Sync, InProgress)
	return err == nil && others > 0
}

// awaitDue keeps the worker while any batch is waiting out its back-off, or waiting
// for other batches. The worker that ends those takes it up without delay.
func (w copyWorker) awaitDue(ctx context.Context, j Job) error {
	if !j.Copying() {
		return nil
	}
	ended, err := endedUpTo(ctx, w.rows.DB, j)
	if err != nil {
		return err
	}
	next, err := db.All[struct {
		WaitsFor int64
		DueAt    time.Time
	}](ctx, w.rows.DB, `SELECT waits_for, due_at FROM sync_batches WHERE sync = $1 AND status = $2 ORDER BY waits_for > $3, due_at LIMIT 1`, j.Number, Pending, ended)
	if err != nil || len(next) == 0 {
		return err
	} else if next[0].WaitsFor > ended {
		return jobs.Later(waitingPause)
	}
	return jobs.Later(time.Until(next[0].DueAt))
}

// releaseInterrupted gives back what an interrupted run of the worker held. The lease
// names the temporary files, so it is kept until they are gone.
func (w copyWorker) releaseInterrupted(ctx context.Context, id workerID) error {
	leases, err := db.All[string](ctx, w.rows.DB, `
		SELECT claim FROM sync_batches WHERE sync = $1 AND status = $2 AND lane = $3 LIMIT 1`, id.Sync, InProgress, id.ID)
	if err != nil || len(leases) == 0 {
		return err
	}
	j, err := w.rows.Load(ctx, id.Sync)
	if err != nil {
		return err
	}
	g, err := loadGroup(ctx, w.rows.DB, j, leases[0])
	if err != nil {
		return err
	}
	if err := w.discard(ctx, g); err != nil {
		return err
	}
	g.interrupted = true
	return w.record(ctx, g)
}

// discard removes the temporary files of a group whose worker was killed. Only a
// transient error is worth holding up the job for.
func (w copyWorker) discard(ctx context.Context, g *group) error {
	_, to, err := w.stores.Ends(g.job)
	if err == nil && !g.job.DryRun {
		var targets []string
		for _, b := range g.batches {
			for _, f := range b.files {
				targets = append(targets, g.job.Target(f.Path))
			}
		}
		err = to.Discard(ctx, g.lease, targets)
	}
	if err == nil || store.Transient(err) || ctx.Err() != nil {
		return err
	}
	w.rows.Log.Warn("temporary files may remain at a destination", "sync", g.job.ID, "error", err)
	return nil
}
