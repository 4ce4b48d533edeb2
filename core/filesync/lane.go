package filesync

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"freshet/core/db"
	"freshet/core/jobs"
)

const (
	// A group costs two commits and two syncs of the destination, so it should be
	// large; progress shows only between groups, so it should be short.
	groupTime                   = 500 * time.Millisecond
	firstGroupFiles, groupFiles = 500, 8000

	// After a turn a lane makes way, if another job is copying too.
	turn = 2 * time.Second

	// waitingPause is how long a lane rests while all that is left waits for other batches.
	waitingPause = time.Second
)

// lane is a durable worker on one job. It ends only when it finds no batch
// Pending, and looks again after making one so; hence none is left behind.
type lane struct {
	Sync int64  `json:"sync"`
	ID   string `json:"lane"`
}

func (s *Service) beginCopying(ctx context.Context, tx *db.Tx, j Job) error {
	for range min(s.laneCount(), j.Batches.Total) {
		if err := s.lanes.Enqueue(ctx, tx, lane{j.number, rand.Text()}); err != nil {
			return err
		}
	}
	return update(ctx, tx, j, `status = $2, stage = $3, started_at = $4`, InProgress, copying, time.Now())
}

func (s *Service) drain(ctx context.Context, l lane) error {
	if err := s.recoverLane(ctx, l); err != nil {
		return err
	}
	for began, size := time.Now(), firstGroupFiles; ; {
		g, err := s.claim(ctx, l, size)
		if err != nil {
			return err
		}
		if len(g.batches) == 0 {
			return s.awaitDue(ctx, g.job)
		}
		copyBegan := time.Now()
		s.copyGroup(ctx, g)
		size = nextSize(g.size(), time.Since(copyBegan))
		// What is on disk counts, even if the server is stopping.
		if err := cmp.Or(s.settle(context.WithoutCancel(ctx), g), ctx.Err()); err != nil {
			return err
		}
		if time.Since(began) > turn {
			if began = time.Now(); s.othersCopying(ctx, l) {
				return jobs.Later(0)
			}
		}
	}
}

// nextSize returns how many files to claim after so many took so long.
func nextSize(files int, took time.Duration) int {
	fitting := float64(files) * float64(groupTime) / float64(max(took, time.Millisecond))
	return max(1, min(int(fitting), 8*files, groupFiles))
}

func (s *Service) othersCopying(ctx context.Context, l lane) bool {
	others, err := db.One[int](ctx, s.db, `SELECT COUNT(*) FROM syncs WHERE status = $2 AND number <> $1 AND NOT external`, l.Sync, InProgress)
	return err == nil && others > 0
}

// awaitDue keeps the lane while any batch is waiting out its back-off, or waiting
// for other batches. The lane that settles those takes it up without delay.
func (s *Service) awaitDue(ctx context.Context, j Job) error {
	if !j.copying() {
		return nil
	}
	settled, err := settledUpTo(ctx, s.db, j)
	if err != nil {
		return err
	}
	waits, err := db.AllFunc(ctx, s.db, func(row db.Scanner) (time.Duration, error) {
		var waitsFor int64
		var due time.Time
		if err := row.Scan(&waitsFor, &due); err != nil || waitsFor > settled {
			return waitingPause, err
		}
		return time.Until(due), nil
	}, `SELECT waits_for, due_at FROM sync_batches WHERE sync = $1 AND status = $2 ORDER BY waits_for > $3, due_at LIMIT 1`, j.number, Pending, settled)
	if err != nil || len(waits) == 0 {
		return err
	}
	return jobs.Later(waits[0])
}

// recoverLane gives back what an interrupted run of the lane held. The claim
// names the temporary files, so it is kept until they are gone.
func (s *Service) recoverLane(ctx context.Context, l lane) error {
	claims, err := db.All[string](ctx, s.db, `
		SELECT claim FROM sync_batches WHERE sync = $1 AND status = $2 AND lane = $3 LIMIT 1`, l.Sync, InProgress, l.ID)
	if err != nil || len(claims) == 0 {
		return err
	}
	j, err := load(ctx, s.db, l.Sync)
	if err != nil {
		return err
	}
	g, err := loadGroup(ctx, s.db, j, claims[0])
	if err != nil {
		return err
	}
	if err := s.discard(ctx, g); err != nil {
		return err
	}
	g.interrupted = true
	return s.settle(ctx, g)
}
