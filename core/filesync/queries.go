package filesync

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/filesync/internal/syncjob"
	"freshet/core/store"
)

// Get returns the job with an id, ours or the Job Manager's.
func (s *Service) Get(ctx context.Context, id string) (Job, error) { return s.rows.Get(ctx, id) }

// Query narrows a list of jobs. Its zero value takes all.
type Query struct {
	Status       string
	Text         string    // part of an id, or of either side as store:path, in any letter case
	Since, Until time.Time // of their creation; Until is not included
	Saved        int64
}

var escapeLike = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// List returns a page of jobs, newest first.
func (s *Service) List(ctx context.Context, q Query, page db.Page) ([]Job, error) {
	where, args := `WHERE TRUE`, []any{page.Limit, page.Offset}
	and := func(condition string, value any) {
		args = append(args, value)
		where += ` AND ` + strings.ReplaceAll(condition, "?", fmt.Sprint("$", len(args)))
	}
	if i := slices.IndexFunc(Statuses, func(known Status) bool { return strings.EqualFold(q.Status, string(known)) }); i >= 0 {
		and(`status = ?`, Statuses[i])
	} else if q.Status != "" {
		return nil, fault.Field("status", "must be Pending, In-Progress, Completed, Failed or Aborted, not %.40q", q.Status)
	}
	if text := strings.TrimRight(strings.TrimPrefix(q.Text, "./"), "/"); text != "" {
		and(`LOWER(source || ':' || path || ' → ' || destination || ':' || destination_path || ' ' || id || ' ' || remote_id) LIKE LOWER(?) ESCAPE '!'`,
			"%"+escapeLike.Replace(db.Text(text))+"%")
	}
	if !q.Since.IsZero() {
		and(`created_at >= ?`, q.Since)
	}
	if !q.Until.IsZero() {
		and(`created_at < ?`, q.Until)
	}
	if q.Saved != 0 {
		and(`saved = ?`, q.Saved)
	}
	return syncjob.Select(ctx, s.rows.DB, where+` ORDER BY number DESC LIMIT $1 OFFSET $2`, args...)
}

// Active returns the jobs that have yet to end, newest first.
func (s *Service) Active(ctx context.Context) ([]Job, error) {
	return syncjob.Select(ctx, s.rows.DB, `WHERE status IN ($1, $2) ORDER BY number DESC`, Pending, InProgress)
}

// Unmended returns the failed jobs that still need attention, newest first.
func (s *Service) Unmended(ctx context.Context) ([]Job, error) { return s.rows.Unmended(ctx) }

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

// Changes returns a page of what a dry run would copy, and then of what a mirror deletes. An action
// narrows it to one of those. Paths are spelt as in Failures, and a folder's ends in a slash.
func (s *Service) Changes(ctx context.Context, j Job, action string, page db.Page) ([]Change, error) {
	first, last := Copy, Delete
	if wanted := syncjob.Action(strings.ToLower(action)); wanted == Copy || wanted == Delete {
		first, last = wanted, wanted
	} else if action != "" {
		return nil, fault.Field("action", "must be copy or delete, not %.40q", action)
	}
	changes, err := db.All[Change](ctx, s.rows.DB, syncjob.SelectChanges+` AND action BETWEEN $2 AND $3 AND type <> $4 ORDER BY action, number LIMIT $5 OFFSET $6`,
		j.Number, first, last, store.TempFile, page.Limit, page.Offset)
	for i, c := range changes {
		if changes[i].Path = db.Text(c.Path); c.Type == store.Folder {
			changes[i].Path += "/"
		}
		changes[i].Done = c.Done && !j.DryRun
	}
	return changes, err
}
