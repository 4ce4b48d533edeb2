package build

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/quota"
	"freshet/core/fault"
	"freshet/core/fetch"
	"freshet/core/jobs"
	"freshet/core/osm/cut"
	"freshet/core/retry"
)

// Another server's failure fails an extract that has no file only when it persists.
const patientFailures = 3

var backoff = retry.Backoff{First: time.Second, Longest: 5 * time.Minute}

// outcome is what a round made of one extract.
type outcome struct {
	catalog.Extract
	selection *cut.Selection    // if the extract was brought to the round's snapshot
	found     foundGaps         // then too
	version   *artifact.Pending // if its file changed
	sizes     quota.Sizes       // if its sources were chosen, and its owner has a limit on those
	again     bool              // it has more to do at once
	took      time.Duration
	err       error

	// These are the round's.
	claim   claim
	checked time.Time
	feedErr error
}

// recorder commits outcomes, and publishes their versions.
type recorder struct {
	db         *db.DB
	writer     *artifact.Writer
	selections *selections
	log        *slog.Logger
	describe   func(error) string
	published  func(catalog.Extract)

	dispatch, addNeighbours *jobs.Tick
}

// record commits the outcomes as they come, as many in a transaction as are waiting.
func (r *recorder) record(ctx context.Context, outcomes <-chan outcome) (err error) {
	for waiting := range db.Groups(outcomes, 0) {
		for _, o := range waiting {
			if o.version != nil {
				artifact.AwaitNumber(ctx, o.version.Number)
			}
		}
		// After a failed commit the files stay: it may yet have taken effect.
		err = errors.Join(err, r.db.Tx(ctx, func(tx *db.Tx) (err error) {
			defer fault.Recover(&err)
			if err := lockOwners(ctx, tx, waiting); err != nil {
				return err
			}
			for _, o := range waiting {
				if err := r.recordOne(ctx, tx, o); err != nil {
					return err
				}
			}
			return nil
		}))
		if slices.ContainsFunc(waiting, func(o outcome) bool { return o.again }) {
			r.dispatch.Wake()
		}
	}
	return err
}

func (r *recorder) recordOne(ctx context.Context, tx *db.Tx, o outcome) error {
	if err := r.holdToBudget(ctx, tx, &o); err != nil {
		return err
	}
	held, err := r.release(ctx, tx, o)
	switch {
	case err != nil:
		return err
	case !held && o.version != nil:
		tx.AfterCommit(func() { r.writer.Discard(o.version) })
		return nil
	case !held || o.err != nil || o.selection == nil:
		return nil
	}
	if o.version != nil {
		o.Current = o.version.Version
		if err := r.writer.Publish(ctx, tx, o.version); err != nil {
			return err
		}
		tx.AfterCommit(func() { r.published(o.Extract) })
	}
	return r.advance(ctx, tx, o)
}

// release gives up the claim, and reports whether it still held. The rest of
// the transaction depends on that.
func (r *recorder) release(ctx context.Context, tx *db.Tx, o outcome) (bool, error) {
	message, failed, failures, next := "", false, 0, time.Now()
	var caughtUp time.Time
	switch cause := cmp.Or(o.err, o.feedErr); {
	case cause != nil:
		message, failures = r.describe(cause), o.Failures+1
		hasFile, theirs := o.HasFile() || o.version != nil, fault.CodeOf(cause) == fault.Unavailable || errors.Is(cause, fetch.ErrNotFound)
		failed = !theirs || !hasFile && failures >= patientFailures
		wait := backoff.After(failures)
		if theirs {
			wait = min(wait, o.Interval)
		} else if fault.CodeOf(cause) == fault.Forbidden {
			wait = overBudgetWait
		}
		if !o.again {
			next = time.Now().Add(wait)
		}
		if message != o.Error {
			r.log.Warn("a task could not be updated", "task", o.ID, "error", cause)
		}
	case !o.again:
		next, caughtUp = NextRun(o.Interval), o.checked
	}
	rows, err := tx.Exec(ctx, `
		UPDATE task_progress SET claim = '', stage = '', sources = $4, fingerprint = $5, error = $6, failed = $7, failures = $8,
			next_run_at = COALESCE(next_run_at, $9), checked_at = COALESCE($10, checked_at), caught_up_at = COALESCE($11, caught_up_at)
		WHERE task_id = $2 AND claim = $3 AND NOT revoked AND `+catalog.IsActive,
		time.Now(), o.ID, o.claim, o.Sources, o.Fingerprint, message, failed, failures, next, o.checked, caughtUp)
	return rows > 0, err
}

// advance notes that the current file is true of the round's snapshot.
func (r *recorder) advance(ctx context.Context, tx *db.Tx, o outcome) error {
	now, milliseconds, missing := time.Now(), max(1, o.took.Milliseconds()), o.selection.MissingNodes()
	// Before the commit, which frees the extract for a round that will want it.
	r.selections.put(o.Extract, o.selection)
	_, err := tx.Exec(ctx, `
		UPDATE task_progress SET version = $2, sequence = $3, data_time = $4, missing_nodes = $5, updated_at = $6,
			runs = runs + 1, runtime = runtime + $7, superseded = FALSE, outside = $8, uncovered = $9,
			advanced_at = CASE WHEN sequence = $3 THEN advanced_at ELSE $6 END
		WHERE task_id = $1`,
		o.ID, o.Current.Number, o.Sequence, o.DataTime, missing, now, milliseconds, o.Outside, o.Gaps.Uncovered)
	if err == nil {
		err = saveGaps(ctx, tx, o)
	}
	if err != nil {
		return err
	} else if len(o.found.neighbours) > 0 {
		tx.AfterCommit(r.addNeighbours.Wake)
	}
	_, err = tx.Exec(ctx, `INSERT INTO taskstats (timestamp, taskID, timing) VALUES ($1, $2, $3)`, now, o.ID, milliseconds)
	return err
}
