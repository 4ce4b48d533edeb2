package syncjob

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/google/uuid"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/filesync/internal/listing"
	"freshet/core/jobs"
	"freshet/core/outbox"
	"freshet/core/retry"
)

// WatchInterval is how often work in progress reads its job's row.
const WatchInterval = 200 * time.Millisecond

const columns = `number, id, deletion, source, path, destination, destination_path, batch_size, max_concurrency, dry_run,
	model, product, external, offered AS submitted, remote_id, status, stage AS stored_stage, reason, warning,
	planner AS attempt, round AS generation, fresh, created_at AS created, started_at AS started, ended_at AS ended,
	batches AS "batches.total", batches_done AS "batches.done", batches_failed AS "batches.failed",
	files_listed AS "files.listed", files_excluded AS "files.excluded", files_total AS "files.total", files_copied AS "files.copied",
	files_skipped AS "files.skipped", files_failed AS "files.failed", files_missing AS "files.missing",
	bytes_total AS "bytes.total", bytes_copied AS "bytes.copied", bytes_skipped AS "bytes.skipped"`

// Rows reads and changes jobs.
type Rows struct {
	DB       *db.DB
	Log      *slog.Logger
	Outbox   *outbox.Outbox
	Plans    *jobs.Kind[Ref] // takes a job to the point where copying begins
	Closings *jobs.Kind[Ref] // tells the Job Manager of a job that ended here
}

// Ref is the argument of background work on a job.
type Ref struct {
	Sync int64 `json:"sync"`
}

// Select returns the jobs that the rest of a query picks.
func Select(ctx context.Context, q db.Querier, rest string, args ...any) ([]Job, error) {
	return db.All[Job](ctx, q, `SELECT `+columns+` FROM syncs `+rest, args...)
}

// Load returns the job with a number, or sql.ErrNoRows once it has been pruned.
func (r *Rows) Load(ctx context.Context, number int64) (Job, error) {
	return db.One[Job](ctx, r.DB, `SELECT `+columns+` FROM syncs WHERE number = $1`, number)
}

// Get returns the job with an id, ours or the Job Manager's.
func (r *Rows) Get(ctx context.Context, id string) (Job, error) {
	if parsed, err := uuid.Parse(strings.TrimSpace(id)); err == nil {
		j, err := db.One[Job](ctx, r.DB, `SELECT `+columns+` FROM syncs WHERE id = $1 OR remote_id = $1`, parsed.String())
		if !errors.Is(err, sql.ErrNoRows) {
			return j, err
		}
	}
	return Job{}, fault.New(fault.NotFound, "there is no sync with id %.40q", id)
}

// Spec returns what was asked of a job.
func (r *Rows) Spec(ctx context.Context, j Job) (Spec, error) { return readSpec(ctx, r.DB, j) }

func readSpec(ctx context.Context, q db.Querier, j Job) (spec Spec, err error) {
	body, err := db.One[[]byte](ctx, q, `SELECT body FROM sync_orders WHERE sync = $1`, j.Number)
	if err != nil {
		return spec, err
	}
	return spec, json.Unmarshal(body, &spec)
}

// Change runs work in a transaction that holds the job's row. Every change to a
// job or its batches goes through it, so on Postgres too they happen in turn.
func (r *Rows) Change(ctx context.Context, number int64, work func(*db.Tx, Job) error) error {
	return r.DB.Tx(ctx, func(tx *db.Tx) error {
		j, err := db.One[Job](ctx, tx, `UPDATE syncs SET round = round WHERE number = $1 RETURNING `+columns, number)
		if err != nil {
			return err
		}
		return work(tx, j)
	})
}

// Update assigns to the job's columns, with arguments from $2 on.
func Update(ctx context.Context, tx *db.Tx, j Job, assignments string, args ...any) error {
	_, err := tx.Exec(ctx, `UPDATE syncs SET `+assignments+` WHERE number = $1`, append([]any{j.Number}, args...)...)
	return err
}

// AddFailures records the failed files of a batch. Batch 0 stands for files that are in none.
func AddFailures(ctx context.Context, tx *db.Tx, j Job, batch int64, failures []listing.Failure) error {
	var rows [][]any
	for _, f := range failures {
		rows = append(rows, []any{j.Number, batch, []byte(f.Path), db.Text(f.Reason)})
	}
	// A folder that changes while it is read can list a file twice.
	return tx.Insert(ctx, `sync_failures (sync, batch, path, reason)`, rows, `ON CONFLICT DO NOTHING`)
}

// Watch returns a context that ends with ErrSuperseded once the job's row is no
// longer as wanted. The row is the one thing that a cancel is sure to reach.
func (r *Rows) Watch(ctx context.Context, number int64, wanted func(Job) bool) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for retry.Sleep(ctx, WatchInterval) {
			if j, err := r.Load(ctx, number); err == nil && !wanted(j) {
				cancel(ErrSuperseded)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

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
	if err := Update(ctx, tx, j, `status = $2, reason = $3, ended_at = $4, planner = '', mended = FALSE`, j.Status, j.Reason, j.Ended); err != nil {
		return err
	}
	tx.AfterCommit(func() {
		r.Log.Info("sync ended", "sync", j.ID, "status", j.Status, "reason", j.Reason,
			"copied", j.Files.Copied, "skipped", j.Files.Skipped, "failed", j.Files.Failed)
	})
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
