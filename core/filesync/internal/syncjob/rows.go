package syncjob

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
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
	bytes_total AS "bytes.total", bytes_copied AS "bytes.copied", bytes_skipped AS "bytes.skipped",
	mirror, verify, into_folder, max_delete, bandwidth_limit, saved, empty_folders, pace,
	files_there AS "files.there", files_extra AS "files.extra", files_deleted AS "files.deleted"`

// shownColumns adds what is under way. The leases of an earlier generation do not count.
const shownColumns = columns + `,
	(SELECT CAST(COALESCE(SUM(files_under_way), 0) AS BIGINT) ` + leasesShown + `) AS "files.under_way",
	(SELECT CAST(COALESCE(SUM(bytes_under_way), 0) AS BIGINT) ` + leasesShown + `) AS "bytes.under_way"`

const leasesShown = `FROM sync_batches WHERE sync = syncs.number AND claim <> '' AND syncs.stage = 'copying' AND syncs.ended_at IS NULL`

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
	return db.All[Job](ctx, q, `SELECT `+shownColumns+` FROM syncs `+rest, args...)
}

// Load returns the job with a number, or sql.ErrNoRows once it has been pruned.
func (r *Rows) Load(ctx context.Context, number int64) (Job, error) {
	return db.One[Job](ctx, r.DB, `SELECT `+shownColumns+` FROM syncs WHERE number = $1`, number)
}

// Get returns the job with an id, ours or the Job Manager's.
func (r *Rows) Get(ctx context.Context, id string) (Job, error) {
	if parsed, err := uuid.Parse(strings.TrimSpace(id)); err == nil {
		j, err := db.One[Job](ctx, r.DB, `SELECT `+shownColumns+` FROM syncs WHERE id = $1 OR remote_id = $1`, parsed.String())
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

// AwaitLeases returns once no worker holds batches of the jobs that a condition picks. A job
// ends without waiting for them.
func (r *Rows) AwaitLeases(ctx context.Context, condition string, args ...any) error {
	for {
		leased, err := db.One[bool](ctx, r.DB, `
			SELECT EXISTS (SELECT 1 FROM sync_batches b JOIN syncs s ON s.number = b.sync WHERE b.claim <> '' AND (`+condition+`))`, args...)
		if err != nil || !leased {
			return err
		}
		if !retry.Sleep(ctx, WatchInterval) {
			return ctx.Err()
		}
	}
}
