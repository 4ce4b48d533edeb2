package syncjob

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/filesync/internal/listing"
	"freshet/core/outbox"
	"freshet/core/units"
)

// Finished is the event of a job's end, whatever its status. A dry run has none.
const Finished = "sync.finished"

// Callers match these two messages, which are Store Trigger's.
var (
	ErrProductBusy = fault.New(fault.Invalid, "Job Validation Failed")
	ErrDeleted     = fault.New(fault.Invalid, "Delete Job Validation Failed")
)

var errRunning = fault.New(fault.Conflict, "another run of this saved sync has not ended")

// Conflicting picks the active jobs for the model $1 or the product $2. Unique indexes allow one of each.
const Conflicting = `WHERE ended_at IS NULL AND (model = $1 AND model <> '' OR product = $2 AND product <> '')`

// checkConflicts words the refusal that the unique indexes would give.
func checkConflicts(ctx context.Context, q db.Querier, j Job) error {
	if j.Saved != 0 && !j.DryRun {
		runs, err := Select(ctx, q, `WHERE saved = $1 AND ended_at IS NULL AND NOT dry_run`, j.Saved)
		if err != nil || len(runs) > 0 {
			return cmp.Or(err, errRunning)
		}
	}
	others, err := Select(ctx, q, Conflicting, j.Model, j.Product)
	if err != nil || len(others) == 0 {
		return err
	}
	for _, other := range others {
		if j.Product != "" && other.Product == j.Product {
			return ErrProductBusy
		} else if j.Deletion && other.Deletion {
			return ErrDeleted
		}
	}
	return modelBusy(j)
}

func modelBusy(j Job) error {
	if j.Model == "" {
		return errRunning
	}
	return fault.New(fault.Conflict, "another job for the model %q has not ended", j.Model)
}

// initial returns the state in which each generation begins. A deletion has nothing to list.
func (j Job) initial() (status Status, stage string, batches int) {
	if j.Deletion {
		return InProgress, Copying, 1
	}
	return Pending, Listing, 0
}

// Insert adds the job and its planning, unless its model, product or saved sync is busy.
func (r *Rows) Insert(ctx context.Context, j Job, spec Spec) (inserted Job, err error) {
	err = r.DB.Tx(ctx, func(tx *db.Tx) error {
		inserted, err = r.InsertIn(ctx, tx, j, spec)
		return err
	})
	return inserted, err
}

// InsertIn is Insert in the caller's transaction.
func (r *Rows) InsertIn(ctx context.Context, tx *db.Tx, j Job, spec Spec) (Job, error) {
	body, err := json.Marshal(spec)
	if err != nil {
		return Job{}, err
	}
	status, stage, batches := j.initial()
	inserted, err := db.One[Job](ctx, tx, `
		INSERT INTO syncs (id, deletion, source, path, destination, destination_path, batch_size, max_concurrency, dry_run,
			mirror, verify, into_folder, max_delete, bandwidth_limit, saved, model, product, external, status, stage, batches, created_at)
		VALUES (`+db.List(0, 22)+`) ON CONFLICT DO NOTHING RETURNING `+columns,
		j.ID, j.Deletion, j.Source, j.Path, j.Destination, j.DestinationPath, j.BatchSize, j.MaxConcurrency, j.DryRun,
		j.Mirror, j.Verify, j.IntoFolder, string(j.MaxDelete), j.BandwidthLimit, j.Saved, j.Model, j.Product, j.External, status, stage, batches, time.Now())
	if errors.Is(err, sql.ErrNoRows) {
		return Job{}, cmp.Or(checkConflicts(ctx, tx, j), modelBusy(j))
	} else if err != nil {
		return Job{}, err
	}
	if _, err := tx.Exec(ctx, `INSERT INTO sync_orders (sync, body) VALUES ($1, $2)`, inserted.Number, string(body)); err != nil {
		return Job{}, err
	}
	return inserted, r.Plans.Enqueue(ctx, tx, Ref{inserted.Number})
}

// Reopen begins the next generation of a job that is retryable, with every count at zero.
func (r *Rows) Reopen(ctx context.Context, number int64) error {
	return r.Change(ctx, number, func(tx *db.Tx, j Job) error {
		if !j.Retryable() {
			return nil
		}
		if err := checkConflicts(ctx, tx, j); err != nil {
			return err
		}
		status, stage, batches := j.initial()
		err := Update(ctx, tx, j, `status = $2, stage = $3, batches = $4, round = round + 1, reason = '', warning = '',
			started_at = NULL, ended_at = NULL, offered = (remote_id <> ''), batches_done = 0, batches_failed = 0,
			files_listed = 0, files_excluded = 0, files_total = 0, files_copied = 0, files_skipped = 0, files_failed = 0, files_missing = 0,
			files_there = 0, files_extra = 0, files_deleted = 0, empty_folders = 0, pace = '{}',
			bytes_total = 0, bytes_copied = 0, bytes_skipped = 0`, status, stage, batches)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE FROM sync_failures WHERE sync = $1`, j.Number); err != nil {
			return err
		}
		return r.Plans.Enqueue(ctx, tx, Ref{j.Number})
	})
}

// Conclude ends a job whose batches have all ended.
func (r *Rows) Conclude(ctx context.Context, tx *db.Tx, j Job) error {
	if err := j.CheckDeletions(); err != nil { // only a dry run comes this far
		return r.End(ctx, tx, j, Failed, err.Error())
	}
	first, err := db.All[listing.Failure](ctx, tx, `SELECT path, reason FROM sync_failures WHERE sync = $1 AND batch > 0 ORDER BY batch, path LIMIT 1`, j.Number)
	if err != nil {
		return err
	} else if len(first) == 0 {
		return r.End(ctx, tx, j, Completed, "")
	}
	reason := "every file was copied, but not all else could be done"
	if j.Files.Failed > 0 {
		reason = units.Counted(j.Files.Failed, "file") + " could not be copied"
	}
	reason += fmt.Sprintf(", such as %q: %s", first[0].Path, first[0].Reason)
	if kept := j.Files.Extra - j.Files.Deleted; kept > 0 {
		reason += fmt.Sprintf("; %s that the source lacks stayed at the destination", units.Counted(kept, "file"))
	}
	return r.End(ctx, tx, j, Failed, reason)
}

// End is the only way in which a job ends, and does nothing to one that has. It leaves the
// batches alone, so that it writes little however large the job: a cancel must work on a full disk.
func (r *Rows) End(ctx context.Context, tx *db.Tx, j Job, status Status, reason string) error {
	if !j.Active() {
		return nil
	}
	j.Status, j.Reason, j.Ended = status, db.Text(reason), time.Now()
	if err := Update(ctx, tx, j, `status = $2, reason = $3, ended_at = $4, planner = '', mended = FALSE`, j.Status, j.Reason, j.Ended); err != nil {
		return err
	}
	tx.AfterCommit(func() {
		r.Log.Info("sync ended", "sync", j.ID, "status", j.Status, "reason", j.Reason,
			"copied", j.Files.Copied, "skipped", j.Files.Skipped, "failed", j.Files.Failed, "deleted", j.Files.Deleted)
	})
	if j.Saved != 0 && !j.DryRun && status != Aborted {
		// The newest run speaks for a saved sync, and so does the retry of an older one if it completes.
		_, err := tx.Exec(ctx, `UPDATE syncs SET mended = TRUE WHERE saved = $1 AND (number < $2 OR $3) AND status = 'Failed' AND NOT mended`,
			j.Saved, j.Number, status == Completed)
		if err != nil {
			return err
		}
	}
	if status == Completed {
		if err := mendEarlier(ctx, tx, j); err != nil {
			return err
		}
	} else if j.Submitted {
		if err := r.Closings.Enqueue(ctx, tx, Ref{j.Number}); err != nil {
			return err
		}
	}
	return r.announce(ctx, tx, j)
}

func (r *Rows) announce(ctx context.Context, tx *db.Tx, j Job) error {
	if j.DryRun {
		return nil
	}
	id := fmt.Sprintf("sync-%s-%d", j.ID, j.Generation)
	fields := map[string]any{
		"event": Finished, "id": id, "syncID": j.ID, "type": j.Type(), "status": j.Status, "reason": j.Reason, "warning": j.Warning, "ended": j.Ended.UTC(),
		"source": j.Source, "path": j.Path, "destination": j.Destination, "destinationPath": j.DestinationPath,
		"filesTotal": j.Files.Total, "filesCopied": j.Files.Copied, "filesSkipped": j.Files.Skipped, "filesFailed": j.Files.Failed, "bytesCopied": j.Bytes.Copied,
		"succeeded": j.Succeeded(), "mirror": j.Mirror, "filesDeleted": j.Files.Deleted, "filesMissing": j.Files.Missing,
	}
	if j.Saved != 0 {
		fields["savedSyncID"] = j.Saved
	}
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return r.Outbox.Announce(ctx, tx, outbox.Message{
		Event: Finished, Subject: j.ID, ID: id, Body: body, Attributes: map[string]string{"event": Finished, "status": string(j.Status)},
	})
}
