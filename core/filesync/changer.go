package filesync

import (
	"cmp"
	"context"
	"math"
	"slices"

	"freshet/core/db"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/retry"
	"freshet/core/store"
)

// changesAtOnce is as many as one request to a bucket deletes.
const changesAtOnce = 1000

// changer deletes a mirror's extra files and makes empty folders, under a lease. Each change
// is marked once it is on disk, and is harmless to repeat, so a crash needs no other care.
type changer struct {
	rows    *syncjob.Rows
	stores  *syncjob.Stores
	backoff retry.Backoff
	job     Job
	lease   string
}

// finish is the work of the final batch. A change that fails becomes a failure of the job;
// an error means that the batch must be run again.
func (c changer) finish(ctx context.Context) error {
	err := c.change(ctx, func(tx *db.Tx, j Job) error {
		_, err := tx.Exec(ctx, `DELETE FROM sync_failures WHERE sync = $1 AND batch = $2`, j.Number, j.FinalBatch())
		return err
	})
	if err == nil && (c.job.Files.Failed == 0 || c.job.DryRun) {
		err = c.each(ctx, `action = 'delete'`, c.delete, c.addFailures)
	}
	if err == nil {
		err = c.each(ctx, `action = 'folder'`, c.makeFolders, c.addFailures)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// deleteInTheWay stops at the first change that fails.
func (c changer) deleteInTheWay(ctx context.Context) error {
	if c.job.DryRun {
		return nil
	}
	return c.each(ctx, `in_the_way`, c.delete, func(_ context.Context, _ *db.Tx, failed []failedChange) error { return failed[0].err })
}

type (
	operation    func(context.Context, store.Store, []syncjob.Change) []store.Outcome
	onFailure    func(context.Context, *db.Tx, []failedChange) error
	failedChange struct {
		path string
		err  error
	}
)

// each does the changes that a condition picks, from the last to the first, which has a folder
// after all that was in it.
func (c changer) each(ctx context.Context, condition string, do operation, fail onFailure) error {
	for before := int64(math.MaxInt64); ; {
		var changes []syncjob.Change
		err := c.change(ctx, func(tx *db.Tx, j Job) (err error) {
			changes, err = db.All[syncjob.Change](ctx, tx, syncjob.SelectChanges+` AND `+condition+` AND NOT done AND number < $2 ORDER BY number DESC LIMIT $3`,
				j.Number, before, changesAtOnce)
			return err
		})
		if err != nil || len(changes) == 0 {
			return err
		}
		outcomes := c.try(ctx, changes, do)
		if err := cmp.Or(c.record(ctx, changes, outcomes, fail), ctx.Err()); err != nil || len(changes) < changesAtOnce {
			return err
		}
		before = changes[len(changes)-1].Number
	}
}

// change runs work for as long as the job goes on and the lease holds.
func (c changer) change(ctx context.Context, work func(*db.Tx, Job) error) error {
	return c.rows.Change(ctx, c.job.Number, func(tx *db.Tx, j Job) error {
		if held, err := holds(ctx, tx, j, c.lease); err != nil || !held || !j.Active() || j.Generation != c.job.Generation {
			return cmp.Or(err, syncjob.ErrSuperseded)
		}
		return work(tx, j)
	})
}

// try repeats all of the changes while any fails for a passing reason.
func (c changer) try(ctx context.Context, changes []syncjob.Change, do operation) (outcomes []store.Outcome) {
	_, to, err := c.stores.Ends(c.job)
	if err != nil {
		return slices.Repeat([]store.Outcome{{Err: err}}, len(changes))
	}
	if c.job.DryRun {
		do = c.check
	}
	_ = c.backoff.Do(ctx, maxAttempts, store.Transient, func() error { // the errors are in the outcomes
		outcomes = do(ctx, to, changes)
		if i := slices.IndexFunc(outcomes, func(o store.Outcome) bool { return store.Transient(o.Err) }); i >= 0 {
			return outcomes[i].Err
		}
		return nil
	})
	return outcomes
}

func (c changer) delete(ctx context.Context, to store.Store, changes []syncjob.Change) []store.Outcome {
	entries := make([]store.Entry, len(changes))
	for i, change := range changes {
		entries[i] = change.Entry()
	}
	return to.Remove(ctx, c.job.DestinationPath, entries)
}

func (c changer) makeFolders(ctx context.Context, to store.Store, changes []syncjob.Change) []store.Outcome {
	return c.inFileSet(ctx, to, changes, func(files store.FileSet, change syncjob.Change) error { return files.MakeFolder(ctx, change.Path) })
}

// check is a dry run's operation. A bucket cannot be asked whether it would delete.
func (c changer) check(ctx context.Context, to store.Store, changes []syncjob.Change) []store.Outcome {
	return c.inFileSet(ctx, to, changes, func(files store.FileSet, change syncjob.Change) error {
		if to.Kind() == store.Bucket || change.Action != syncjob.Delete {
			return nil
		}
		return files.CheckPut(ctx, change.Path)
	})
}

func (c changer) inFileSet(ctx context.Context, to store.Store, changes []syncjob.Change, do func(store.FileSet, syncjob.Change) error) []store.Outcome {
	files, err := to.Begin(ctx, c.lease)
	outcomes := slices.Repeat([]store.Outcome{{Err: err}}, len(changes))
	if err != nil {
		return outcomes
	}
	defer files.Close()
	for i, change := range changes {
		outcomes[i].Err = do(files, change)
	}
	files.Commit(ctx) // no file was put, so none can fail
	return outcomes
}

// record counts what was done, even if the job was cancelled meanwhile. A change that was
// skipped has nothing left to do, and is forgotten.
func (c changer) record(ctx context.Context, changes []syncjob.Change, outcomes []store.Outcome, fail onFailure) error {
	var files, others, skipped []any
	var failed []failedChange
	for i, change := range changes {
		switch outcome := outcomes[i]; {
		case outcome.Err != nil && ctx.Err() != nil:
		case outcome.Err != nil:
			failed = append(failed, failedChange{change.Path, outcome.Err})
		case outcome.Skipped:
			skipped = append(skipped, change.Number)
		case change.IsFile():
			files = append(files, change.Number)
		default:
			others = append(others, change.Number)
		}
	}
	ctx = context.WithoutCancel(ctx)
	err := c.rows.Change(ctx, c.job.Number, func(tx *db.Tx, j Job) error {
		if j.Generation != c.job.Generation {
			return nil
		}
		const markDone = `UPDATE sync_changes SET done = TRUE`
		deleted, err := forNumbers(ctx, tx, j, markDone, changes[0].Action, files)
		_, othersErr := forNumbers(ctx, tx, j, markDone, changes[0].Action, others)
		_, skippedErr := forNumbers(ctx, tx, j, `DELETE FROM sync_changes`, changes[0].Action, skipped)
		return cmp.Or(err, othersErr, skippedErr, syncjob.Update(ctx, tx, j, `files_deleted = files_deleted + $2`, deleted))
	})
	if err != nil || len(failed) == 0 {
		return err
	}
	return c.change(ctx, func(tx *db.Tx, _ Job) error { return fail(ctx, tx, failed) })
}

// forNumbers runs a statement on some changes, but for those that another worker has done.
func forNumbers(ctx context.Context, tx *db.Tx, j Job, statement string, action syncjob.Action, numbers []any) (int64, error) {
	if len(numbers) == 0 {
		return 0, nil
	}
	return tx.Exec(ctx, statement+` WHERE sync = $1 AND action = $2 AND NOT done AND number IN (`+db.List(2, len(numbers))+`)`,
		append([]any{j.Number, action}, numbers...)...)
}

func (c changer) addFailures(ctx context.Context, tx *db.Tx, failed []failedChange) error {
	failures := make([]Failure, len(failed))
	for i, f := range failed {
		failures[i] = Failure{Path: f.path, Reason: f.err.Error()}
	}
	return syncjob.AddFailures(ctx, tx, c.job, c.job.FinalBatch(), failures)
}
