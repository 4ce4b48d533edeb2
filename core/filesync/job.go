// Package filesync copies a folder of one store to another, as a durable job of
// batches. The routes call a batch a task.
//
// A job is planned, then copied. Planning lists the source into a spool and cuts
// the spool into batch rows; nothing is copied before the last row exists, so an
// interrupted plan can simply begin again. Lanes then claim batches in groups,
// and count a group in the transaction that gives up its claim, once its files
// are on disk. With a Job Manager the rows are posted to it instead. Tilesets come
// last, in batches that wait for those before them. A retry plans afresh.
package filesync

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"

	"freshet/core/db"
	"freshet/core/fault"
)

// Status is the state of a job or a batch, spelt as the Job Manager spells it.
type Status string

// The statuses. A job is Pending until its last batch exists.
const (
	Pending    Status = "Pending"
	InProgress Status = "In-Progress"
	Completed  Status = "Completed"
	Failed     Status = "Failed"
	Aborted    Status = "Aborted"
)

// Statuses is all of them.
var Statuses = []Status{Pending, InProgress, Completed, Failed, Aborted}

type stage string

const (
	listing  stage = "listing"
	batching stage = "batching"
	posting  stage = "posting" // of batches, to a Job Manager
	copying  stage = "copying"
)

// Job is one copy of a folder, or the deletion of a model.
type Job struct {
	ID                           string
	Deletion                     bool
	Source, Path                 string
	Destination, DestinationPath string
	BatchSize, MaxConcurrency    int
	DryRun                       bool
	RemoteID                     string // the Job Manager's

	Status  Status
	Reason  string // why it failed or was aborted
	Warning string // what is amiss although it may complete

	Batches struct{ Total, Done, Failed int64 }
	// Total is Listed less Excluded. Missing are those that only a tileset names.
	Files struct{ Listed, Excluded, Total, Copied, Skipped, Failed, Missing int64 }
	Bytes struct{ Total, Copied, Skipped int64 }

	Created, Started, Ended time.Time

	number            int64
	model, product    string
	external, offered bool
	stage             stage
	planner           string
	round             int64
	fresh             bool
}

// Active reports whether the job has yet to end.
func (j Job) Active() bool { return j.Ended.IsZero() }

// Type returns copy or delete.
func (j Job) Type() string {
	if j.Deletion {
		return "delete"
	}
	return "copy"
}

// Stage returns listing, batching or copying, or "" once the job has ended.
func (j Job) Stage() string {
	switch {
	case !j.Active():
		return ""
	case j.stage == posting:
		return string(batching)
	}
	return string(j.stage)
}

// Percentage goes by completed batches.
func (j Job) Percentage() int {
	if j.Status == Completed {
		return 100
	}
	return int(100 * j.Batches.Done / max(1, j.Batches.Total))
}

// TimeLeft goes by the files or the bytes so far, whichever promise less.
func (j Job) TimeLeft() (left time.Duration, known bool) {
	files, bytes := j.Files.Copied+j.Files.Skipped+j.Files.Failed, j.Bytes.Copied+j.Bytes.Skipped
	if j.Status != InProgress || files == 0 {
		return 0, false
	}
	toGo := max(float64(j.Files.Total)/float64(files), float64(j.Bytes.Total)/float64(max(1, bytes))) - 1
	seconds := time.Since(j.Started).Seconds() * max(0, toGo)
	return time.Duration(seconds * float64(time.Second)), seconds < 30*24*3600
}

// Retryable reports whether Retry has anything to do.
func (j Job) Retryable() bool {
	return j.Status == Failed || !j.external && (j.Status == Aborted || j.Status == Completed && j.Files.Missing > 0)
}

// copying reports whether lanes may work on the job's batches.
func (j Job) copying() bool { return j.Active() && j.stage == copying }

// target returns where a file of the source goes.
func (j Job) target(path string) string {
	if path == j.Path {
		return j.DestinationPath
	}
	return below(j.DestinationPath, strings.TrimPrefix(path, below(j.Path, "")))
}

// below joins without cleaning, which would change a key.
func below(folder, path string) string {
	if folder == "" {
		return path
	}
	return folder + "/" + path
}

const jobColumns = `number, id, deletion, source, path, destination, destination_path, batch_size, max_concurrency, dry_run,
	model, product, external, offered, remote_id, status, stage, reason, warning, planner, round, fresh,
	batches, batches_done, batches_failed,
	files_listed, files_excluded, files_total, files_copied, files_skipped, files_failed, files_missing,
	bytes_total, bytes_copied, bytes_skipped, created_at, started_at, ended_at`

const selectJobs = `SELECT ` + jobColumns + ` FROM syncs `

func scanJob(row db.Scanner) (j Job, err error) {
	err = row.Scan(&j.number, &j.ID, &j.Deletion, &j.Source, &j.Path, &j.Destination, &j.DestinationPath, &j.BatchSize, &j.MaxConcurrency, &j.DryRun,
		&j.model, &j.product, &j.external, &j.offered, &j.RemoteID, &j.Status, &j.stage, &j.Reason, &j.Warning, &j.planner, &j.round, &j.fresh,
		&j.Batches.Total, &j.Batches.Done, &j.Batches.Failed,
		&j.Files.Listed, &j.Files.Excluded, &j.Files.Total, &j.Files.Copied, &j.Files.Skipped, &j.Files.Failed, &j.Files.Missing,
		&j.Bytes.Total, &j.Bytes.Copied, &j.Bytes.Skipped, &j.Created, &j.Started, &j.Ended)
	return j, err
}

func load(ctx context.Context, q db.Querier, number int64) (Job, error) {
	return db.OneFunc(ctx, q, scanJob, selectJobs+`WHERE number = $1`, number)
}

// change runs work in a transaction that holds the job's row. Every change to a
// job or its batches goes through it, so on Postgres too they happen in turn.
func (s *Service) change(ctx context.Context, number int64, work func(*db.Tx, Job) error) error {
	return s.db.Tx(ctx, func(tx *db.Tx) error {
		j, err := db.OneFunc(ctx, tx, scanJob, `UPDATE syncs SET round = round WHERE number = $1 RETURNING `+jobColumns, number)
		if err != nil {
			return err
		}
		return work(tx, j)
	})
}

// Get returns the job with an id, ours or the Job Manager's.
func (s *Service) Get(ctx context.Context, id string) (Job, error) {
	if parsed, err := uuid.Parse(strings.TrimSpace(id)); err == nil {
		j, err := db.OneFunc(ctx, s.db, scanJob, selectJobs+`WHERE id = $1 OR remote_id = $1`, parsed.String())
		if !errors.Is(err, sql.ErrNoRows) {
			return j, err
		}
	}
	return Job{}, fault.New(fault.NotFound, "there is no sync with id %.40q", id)
}

// List returns a page of jobs, newest first: all, or those with a status.
func (s *Service) List(ctx context.Context, status string, page db.Page) ([]Job, error) {
	if status == "" {
		return db.AllFunc(ctx, s.db, scanJob, selectJobs+`ORDER BY number DESC LIMIT $1 OFFSET $2`, page.Limit, page.Offset)
	}
	for _, known := range Statuses {
		if strings.EqualFold(status, string(known)) {
			return db.AllFunc(ctx, s.db, scanJob, selectJobs+`WHERE status = $3 ORDER BY number DESC LIMIT $1 OFFSET $2`, page.Limit, page.Offset, known)
		}
	}
	return nil, fault.Field("status", "must be Pending, In-Progress, Completed, Failed or Aborted, not %.40q", status)
}

// Active returns the jobs that have yet to end, newest first.
func (s *Service) Active(ctx context.Context) ([]Job, error) {
	return db.AllFunc(ctx, s.db, scanJob, selectJobs+`WHERE status IN ($1, $2) ORDER BY number DESC`, Pending, InProgress)
}

// Batch is a part of a job.
type Batch struct {
	Number             int64
	Status             Status
	Files, FilesFailed int64
	Attempts           int
}

const selectBatches = `SELECT number, status, files, files_failed, attempts FROM sync_batches WHERE sync = $1`

func scanBatch(row db.Scanner) (b Batch, err error) {
	err = row.Scan(&b.Number, &b.Status, &b.Files, &b.FilesFailed, &b.Attempts)
	return b, err
}

// Batches returns a page of a job's batches, in order.
func (s *Service) Batches(ctx context.Context, j Job, page db.Page) ([]Batch, error) {
	batches, err := db.AllFunc(ctx, s.db, scanBatch, selectBatches+` AND number > $3 ORDER BY number LIMIT $2`, j.number, page.Limit, page.Offset)
	for i, b := range batches {
		if b.Status == Pending && !j.Active() {
			batches[i].Status = Aborted
		}
	}
	return batches, err
}
