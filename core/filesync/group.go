package filesync

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"freshet/core/db"
	"freshet/core/store"
)

// group is the batches that a lane holds under one claim.
type group struct {
	job         Job
	claim       string
	batches     []claimed
	interrupted bool  // so a file with an error has not had its chance
	diskFull    error // what interrupted it, if that was a lack of space
}

type claimed struct {
	number   int64
	attempts int
	files    []file
	outcomes []store.Outcome // by file
}

var errNotTried = errors.New("the copy was interrupted")

// claim takes the next batches that are due, up to about so many files.
func (s *Service) claim(ctx context.Context, l lane, files int) (*group, error) {
	g := &group{claim: rand.Text()}
	err := s.change(ctx, l.Sync, func(tx *db.Tx, j Job) error {
		if g.job = j; !j.copying() {
			return nil
		}
		settled, err := settledUpTo(ctx, tx, j)
		if err != nil {
			return err
		}
		// The last batches are shared out, so that the lanes end together.
		share := (j.Batches.Total - j.Batches.Done - j.Batches.Failed) / s.laneCount()
		_, err = tx.Exec(ctx, `
			UPDATE sync_batches SET status = $2, lane = $3, claim = $4 WHERE sync = $1 AND number IN (
				SELECT number FROM sync_batches WHERE sync = $1 AND status = $5 AND (due_at IS NULL OR due_at <= $6) AND waits_for <= $8
				ORDER BY number LIMIT $7)`,
			j.number, InProgress, l.ID, g.claim, Pending, time.Now(), max(1, min(int64(files/j.BatchSize), share)), settled)
		return err
	})
	if err != nil {
		return nil, err
	}
	return loadGroup(ctx, s.db, g.job, g.claim)
}

// settledUpTo returns the number up to which every batch has completed or failed.
func settledUpTo(ctx context.Context, q db.Querier, j Job) (int64, error) {
	settled := j.Batches.Total
	for _, status := range []Status{Pending, InProgress} {
		first, err := db.All[int64](ctx, q, `SELECT number FROM sync_batches WHERE sync = $1 AND status = $2 ORDER BY number LIMIT 1`, j.number, status)
		if err != nil {
			return 0, err
		}
		if len(first) > 0 {
			settled = min(settled, first[0]-1)
		}
	}
	return settled, nil
}

func loadGroup(ctx context.Context, q db.Querier, j Job, claim string) (*group, error) {
	batches, err := db.AllFunc(ctx, q, func(row db.Scanner) (b claimed, err error) {
		var packed []byte
		if err := row.Scan(&b.number, &b.attempts, &packed); err != nil {
			return b, err
		}
		if b.files, err = unpackFiles(packed); err != nil {
			return b, fmt.Errorf("read task %d of sync %s: %w", b.number, j.ID, err)
		}
		b.outcomes = make([]store.Outcome, len(b.files))
		for i := range b.outcomes {
			b.outcomes[i].Err = errNotTried
		}
		return b, nil
	}, `SELECT b.number, b.attempts, f.files FROM sync_batches b JOIN sync_batch_files f ON f.sync = b.sync AND f.batch = b.number
		WHERE b.sync = $1 AND b.status = $2 AND b.claim = $3 ORDER BY b.number`, j.number, InProgress, claim)
	return &group{job: j, claim: claim, batches: batches}, err
}

func (g *group) size() (files int) {
	for _, b := range g.batches {
		files += len(b.files)
	}
	return files
}

// discard removes the temporary files of a group whose lane was killed. Only
// trouble that may pass is worth holding up the job for.
func (s *Service) discard(ctx context.Context, g *group) error {
	_, to, err := s.ends(g.job)
	if err == nil && !g.job.DryRun {
		var targets []string
		for _, b := range g.batches {
			for _, f := range b.files {
				targets = append(targets, g.job.target(f.Path))
			}
		}
		err = to.Discard(ctx, g.claim, targets)
	}
	if err == nil || store.Transient(err) || ctx.Err() != nil {
		return err
	}
	s.log.Warn("temporary files may remain at a destination", "sync", g.job.ID, "error", err)
	return nil
}
