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
	"freshet/core/outbox"
)

// Finished is the event of a job's end, whatever its status. A dry run has none.
const Finished = "sync.finished"

// Callers match these two messages, which are Store Trigger's.
var (
	ErrProductBusy = fault.New(fault.Invalid, "Job Validation Failed")
	ErrDeleted     = fault.New(fault.Invalid, "Delete Job Validation Failed")
)

// Conflicting picks the active jobs for the model $1 or the product $2. Unique indexes allow one of each.
const Conflicting = `WHERE ended_at IS NULL AND (model = $1 AND model <> '' OR product = $2 AND product <> '')`

// checkConflicts words the refusal that the unique indexes would give.
func checkConflicts(ctx context.Context, q db.Querier, j Job) error {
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
	return fault.New(fault.Conflict, "another job for the model %q has not ended", j.Model)
}

// initial returns the state in which each generation begins. A deletion has nothing to list.
func (j Job) initial() (status Status, stage string, batches int) {
	if j.Deletion {
		return InProgress, Copying, 1
	}
	return Pending, Listing, 0
}

// Insert adds the job and its planning, unless its model or product is busy.
func (r *Rows) Insert(ctx context.Context, j Job, spec Spec) (inserted Job, err error) {
	body, err := json.Marshal(spec)
	if err != nil {
		return Job{}, err
	}
	status, stage, batches := j.initial()
	err = r.DB.Tx(ctx, func(tx *db.Tx) error {
		inserted, err = db.One[Job](ctx, tx, `
			INSERT INTO syncs (id, deletion, source, path, destination, destination_path, batch_size, max_concurrency, dry_run,
				model, product, external, status, stage, batches, created_at)
			VALUES (`+db.List(0, 16)+`) ON CONFLICT DO NOTHING RETURNING `+columns,
			j.ID, j.Deletion, j.Source, j.Path, j.Destination, j.DestinationPath, j.BatchSize, j.MaxConcurrency, j.DryRun,
			j.Model, j.Product, j.External, status, stage, batches, time.Now())
		if errors.Is(err, sql.ErrNoRows) {
			return cmp.Or(checkConflicts(ctx, tx, j), modelBusy(j))
		} else if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `INSERT INTO sync_orders (sync, body) VALUES ($1, $2)`, inserted.Number, string(body)); err != nil {
			return err
		}
		return r.Plans.Enqueue(ctx, tx, Ref{inserted.Number})
	})
	return inserted, err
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

// End is the only way in which a job ends, and does nothing to one that has. It leaves the
// batches alone, so that it writes little however large the job: a cancel must work on a full disk.
func (r *Rows) End(ctx context.Context, tx *db.Tx, j Job, status Status, reason string) error {
	if !j.Active() {
		return nil
	}
	j.Status, j.Reason, j.Ended = status, db.Text(reason), time.Now()
	if err := Update(ctx, tx, j, `status = $2, reason = $3, ended_at = $4, planner = ''`, j.Status, j.Reason, j.Ended); err != nil {
		return err
	}
	tx.AfterCommit(func() {
		r.Log.Info("sync ended", "sync", j.ID, "status", j.Status, "reason", j.Reason,
			"copied", j.Files.Copied, "skipped", j.Files.Skipped, "failed", j.Files.Failed)
	})
	if j.Submitted && status != Completed {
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
	body, err := json.Marshal(map[string]any{
		"event": Finished, "id": id, "syncID": j.ID, "type": j.Type(), "status": j.Status, "reason": j.Reason, "warning": j.Warning, "ended": j.Ended.UTC(),
		"source": j.Source, "path": j.Path, "destination": j.Destination, "destinationPath": j.DestinationPath,
		"filesTotal": j.Files.Total, "filesCopied": j.Files.Copied, "filesSkipped": j.Files.Skipped, "filesFailed": j.Files.Failed, "bytesCopied": j.Bytes.Copied,
	})
	if err != nil {
		return err
	}
	return r.Outbox.Announce(ctx, tx, outbox.Message{
		Event: Finished, Subject: j.ID, ID: id, Body: body, Attributes: map[string]string{"event": Finished, "status": string(j.Status)},
	})
}
