package filesync

import (
	"context"
	"strings"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/filesync/internal/listing"
	"freshet/core/filesync/internal/syncjob"
)

// These types are documented where they are defined.
type (
	Job     = syncjob.Job
	Status  = syncjob.Status
	Batch   = syncjob.Batch
	Failure = listing.Failure
)

// The statuses, and the event of a job's end.
const (
	Pending, InProgress        = syncjob.Pending, syncjob.InProgress
	Completed, Failed, Aborted = syncjob.Completed, syncjob.Failed, syncjob.Aborted
	Finished                   = syncjob.Finished
)

// Statuses is all of them.
var Statuses = []Status{Pending, InProgress, Completed, Failed, Aborted}

// Get returns the job with an id, ours or the Job Manager's.
func (s *Service) Get(ctx context.Context, id string) (Job, error) { return s.rows.Get(ctx, id) }

// List returns a page of jobs, newest first: all, or those with a status.
func (s *Service) List(ctx context.Context, status string, page db.Page) ([]Job, error) {
	if status == "" {
		return syncjob.Select(ctx, s.rows.DB, `ORDER BY number DESC LIMIT $1 OFFSET $2`, page.Limit, page.Offset)
	}
	for _, known := range Statuses {
		if strings.EqualFold(status, string(known)) {
			return syncjob.Select(ctx, s.rows.DB, `WHERE status = $3 ORDER BY number DESC LIMIT $1 OFFSET $2`, page.Limit, page.Offset, known)
		}
	}
	return nil, fault.Field("status", "must be Pending, In-Progress, Completed, Failed or Aborted, not %.40q", status)
}

// Active returns the jobs that have yet to end, newest first.
func (s *Service) Active(ctx context.Context) ([]Job, error) {
	return syncjob.Select(ctx, s.rows.DB, `WHERE status IN ($1, $2) ORDER BY number DESC`, Pending, InProgress)
}

// Batches returns a page of a job's batches, in order.
func (s *Service) Batches(ctx context.Context, j Job, page db.Page) ([]Batch, error) {
	batches, err := db.All[Batch](ctx, s.rows.DB, syncjob.SelectBatches+` AND number > $3 ORDER BY number LIMIT $2`, j.Number, page.Limit, page.Offset)
	for i, b := range batches {
		if b.Status == Pending && !j.Active() {
			batches[i].Status = Aborted
		}
	}
	return batches, err
}

// Failures returns a page of a job's failures. Bytes of a path that are not text are spelt as \xff.
func (s *Service) Failures(ctx context.Context, j Job, page db.Page) ([]Failure, error) {
	failures, err := db.All[Failure](ctx, s.rows.DB, `
		SELECT path, reason FROM sync_failures WHERE sync = $1 ORDER BY batch, path LIMIT $2 OFFSET $3`, j.Number, page.Limit, page.Offset)
	for i, f := range failures {
		failures[i].Path = db.Text(f.Path)
	}
	return failures, err
}
