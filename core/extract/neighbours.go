package extract

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/retry"
)

const (
	neighboursEvery = 2 * time.Second
	neighbourRetry  = 30 * time.Second
)

// addNeighbours gives each extract that has gaps one more neighbouring region as a
// source. The region is downloaded first, so the extract's updates go on meanwhile.
// The cut that follows says whether another is needed.
func (s *Service) addNeighbours(ctx context.Context) error {
	extracts, err := db.AllFunc(ctx, s.db, s.scanExtract, selectExtracts+`
		WHERE g.neighbours <> '' AND (g.retry_at IS NULL OR g.retry_at <= $1 OR g.retry_at < t.asked_at) AND NOT t.superseded AND `+active+`
		ORDER BY t.id`, time.Now())
	for _, e := range extracts {
		err = errors.Join(err, s.addNeighbour(ctx, e))
	}
	return err
}

// addNeighbour takes the nearest that can be had.
func (s *Service) addNeighbour(ctx context.Context, e Extract) error {
	var obstacle error
	for id := range strings.SplitSeq(e.Gaps.neighbours, "\n") {
		wider := e.choice()
		wider.All = wider.All.With(id)
		err := s.sources.Afford(ctx, wider)
		if err == nil {
			err = s.whileWanted(ctx, e, id, func(ctx context.Context) error { return s.sources.Fetch(ctx, wider, e.asked) })
		}
		if err == nil {
			return s.widen(ctx, e, id)
		} else if errors.Is(err, context.Canceled) {
			return nil
		}
		obstacle = cmp.Or(obstacle, err)
	}
	_, err := s.db.Exec(ctx, `UPDATE task_gaps SET fetching = '', obstacle = $2, retry_at = $3 WHERE task_id = $1`,
		e.ID, s.describe(obstacle), time.Now().Add(neighbourRetry))
	return err
}

// whileWanted names the region as being fetched, which keeps it from being removed as
// unused, and cancels the work once the extract is changed, paused, mended or gone.
func (s *Service) whileWanted(ctx context.Context, e Extract, region string, work func(context.Context) error) error {
	wanted := func(ctx context.Context) (bool, error) {
		rows, err := s.db.Exec(ctx, `
			UPDATE task_gaps SET fetching = $4 WHERE task_id IN (SELECT id FROM tasks WHERE id = $2 AND sources = $3 AND `+active+`)`,
			time.Now(), e.ID, e.sources, region)
		return rows > 0, err
	}
	if still, err := wanted(ctx); !still {
		return cmp.Or(err, context.Canceled)
	}
	working, cancel := context.WithCancel(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for retry.Sleep(working, neighboursEvery) {
			if still, err := wanted(ctx); !still && err == nil {
				cancel()
			}
		}
	}()
	err := work(working)
	cancel()
	<-watched
	if errors.Is(err, context.Canceled) {
		_, _ = s.db.Exec(ctx, `UPDATE task_gaps SET fetching = '' WHERE task_id = $1`, e.ID) // or else the next attempt does
	}
	return err
}

func (s *Service) widen(ctx context.Context, e Extract, region string) error {
	defer s.dispatcher.Wake()
	return s.db.Tx(ctx, func(tx *db.Tx) error {
		rows, err := tx.Exec(ctx, `UPDATE tasks SET sources = $3, `+restart+` WHERE id = $1 AND sources = $2`, e.ID, e.sources, e.sources.With(region))
		if err != nil {
			return err
		} else if rows > 0 {
			s.log.Info("adding a neighbouring region", "task", e.ID, "source", region, "reason", e.Gaps.Summary)
		}
		_, err = tx.Exec(ctx, `UPDATE task_gaps SET neighbours = '', fetching = '', obstacle = '', retry_at = NULL WHERE task_id = $1`, e.ID)
		return err
	})
}
