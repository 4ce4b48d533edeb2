package extract

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/fetch"
	"freshet/core/osm/replication"
)

const (
	longestRetry = 5 * time.Minute
	// Another server's trouble fails an extract that has no file only when it persists.
	patientFailures = 3
)

// outcome is what a round made of one extract.
type outcome struct {
	Extract           // as claimed, but for a change of sources or basis
	memory  *memory   // if the extract was brought to the round's standing
	found   foundGaps // then too
	version *Version
	again   bool // it has more to do at once
	took    time.Duration
	err     error
}

// record commits the outcomes as they come, as many in a transaction as are waiting.
func (r *round) record(ctx context.Context) (err error) {
	for first := range r.outcomes {
		waiting := []outcome{first}
		for len(r.outcomes) > 0 {
			waiting = append(waiting, <-r.outcomes)
		}
		for _, o := range waiting {
			if o.version != nil {
				awaitVersionNumber(ctx, o.version.Number)
			}
		}
		// After a failed commit the files stay: it may yet have taken effect.
		err = errors.Join(err, r.db.Tx(ctx, func(tx *db.Tx) (err error) {
			defer fault.Recover(&err)
			for _, o := range waiting {
				if err := r.recordOne(ctx, tx, o); err != nil {
					return err
				}
			}
			return nil
		}))
		r.dispatcher.Wake()
	}
	return err
}

func (r *round) recordOne(ctx context.Context, tx *db.Tx, o outcome) error {
	held, err := r.release(ctx, tx, o)
	switch {
	case err != nil:
		return err
	case !held && o.version != nil:
		tx.AfterCommit(func() { r.removeUnpublished(o.ID, *o.version) })
		return nil
	case !held || o.err != nil || o.memory == nil:
		return nil
	}
	if o.version != nil {
		o.Current = *o.version
		if err := r.publish(ctx, tx, o.ID, o.Current); err != nil {
			return err
		}
		tx.AfterCommit(func() { r.wakeAnnouncer(o.Store) })
	}
	return r.advance(ctx, tx, o)
}

// release gives up the claim, and reports whether it still held. The rest of
// the transaction depends on that.
func (r *round) release(ctx context.Context, tx *db.Tx, o outcome) (bool, error) {
	message, failed, failures, next := "", false, 0, time.Now()
	switch trouble := cmp.Or(o.err, r.trouble); {
	case trouble != nil:
		message, failures = r.describe(trouble), o.failures+1
		hasFile, theirs := o.HasFile() || o.version != nil, fault.CodeOf(trouble) == fault.Unavailable || errors.Is(trouble, fetch.ErrNotFound)
		failed = !theirs || !hasFile && failures >= patientFailures
		wait := min(time.Second<<min(o.failures, 10), longestRetry)
		if theirs {
			wait = min(wait, o.Interval)
		}
		if !o.again {
			next = time.Now().Add(wait)
		}
		if message != o.Error {
			r.log.Warn("task in trouble", "task", o.ID, "error", trouble)
		}
	case !r.again && !o.again:
		next = nextRun(o.Interval)
	}
	rows, err := tx.Exec(ctx, `
		UPDATE tasks SET claim = '', stage = '', sources = $4, basis = $5, error = $6, failed = $7, failures = $8,
			next_run_at = COALESCE(next_run_at, $9), checked_at = COALESCE($10, checked_at)
		WHERE id = $2 AND claim = $3 AND NOT revoked AND `+active,
		time.Now(), o.ID, r.claim, o.sources, o.basis, message, failed, failures, next, r.checked)
	return rows > 0, err
}

// describe leaves the server's folders out of a message that anyone may read.
func (s *Service) describe(err error) string {
	message := strings.NewReplacer(filepath.Clean(s.cfg.DataDir)+"/", "", "\n", "; ", "\x00", "").Replace(err.Error())
	if s.cfg.Source != "" {
		message = strings.ReplaceAll(message, s.cfg.Source, filepath.Base(s.cfg.Source))
	}
	return strings.ToValidUTF8(message, "?")
}

// advance notes that the current file is true of the round's standing.
func (r *round) advance(ctx context.Context, tx *db.Tx, o outcome) error {
	m, now, milliseconds := o.memory, time.Now(), max(1, o.took.Milliseconds())
	m.version, m.basis, m.state = o.Current.name, r.basis(), replication.State{Sequence: r.standing.Sequence, Time: r.standing.Time}
	missing := m.selection.MissingNodes()
	// Before the commit, which frees the extract for a round that will want it.
	r.memories.Store(o.ID, m)
	_, err := tx.Exec(ctx, `
		UPDATE tasks SET version = $2, basis = $3, sequence = $4, data_time = $5, missing_nodes = $6, lastUpdated = $7,
			runs = runs + 1, runtime = runtime + $8, averageRuntime = (runtime + $8) / (runs + 1),
			superseded = FALSE, outside = $9, uncovered = $10
		WHERE id = $1`,
		o.ID, o.Current.Number, m.basis, m.state.Sequence, m.state.Time, missing, now, milliseconds, o.outside, o.Gaps.Uncovered)
	if err == nil {
		err = saveGaps(ctx, tx, o)
	}
	if err != nil {
		return err
	} else if len(o.found.neighbours) > 0 {
		tx.AfterCommit(r.neighbours.Wake)
	}
	_, err = tx.Exec(ctx, `INSERT INTO taskstats (timestamp, taskID, timing) VALUES ($1, $2, $3)`, now, o.ID, milliseconds)
	return err
}
