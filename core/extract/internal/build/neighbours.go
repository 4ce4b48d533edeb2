package build

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/quota"
	"freshet/core/extract/internal/source"
	"freshet/core/jobs"
	"freshet/core/retry"
)

const (
	neighboursEvery = 2 * time.Second
	neighbourRetry  = 30 * time.Second
)

// neighbours mends the extracts that lack objects at the edge of their sources.
type neighbours struct {
	db         *db.DB
	catalog    *catalog.Catalog
	budget     *source.Budget
	quota      quota.Sources
	downloader *source.Downloader
	log        *slog.Logger
	describe   func(error) string
	dispatch   *jobs.Tick
}

// addAll gives each extract that has gaps one more neighbouring region as a
// source. The region is downloaded first, so the extract's updates go on meanwhile.
// The cut that follows says whether another is needed.
func (n *neighbours) addAll(ctx context.Context) error {
	extracts, err := n.catalog.Where(ctx,
		`g.neighbours <> '' AND (g.retry_at IS NULL OR g.retry_at <= $1 OR g.retry_at < p.asked_at) AND NOT p.superseded AND `+catalog.Active, time.Now())
	for _, e := range extracts {
		err = errors.Join(err, n.add(ctx, e))
	}
	return err
}

// add takes the nearest that can be had.
func (n *neighbours) add(ctx context.Context, e catalog.Extract) error {
	var obstacle error
	for id := range strings.SplitSeq(e.Gaps.Neighbours, "\n") {
		wider := e.Choice()
		wider.All = wider.All.With(id)
		err := cmp.Or(n.budget.Afford(ctx, wider), n.quota.Check(ctx, e, wider.All))
		if err == nil {
			err = n.whileWanted(ctx, e, id, func(ctx context.Context) error { return n.downloader.Fetch(ctx, wider, e.Lease.Asked) })
		}
		if err == nil {
			return n.widen(ctx, e, id)
		} else if errors.Is(err, context.Canceled) {
			return nil
		}
		obstacle = cmp.Or(obstacle, err)
	}
	_, err := n.db.Exec(ctx, `UPDATE task_gaps SET fetching = '', obstacle = $2, retry_at = $3 WHERE task_id = $1`,
		e.ID, n.describe(obstacle), time.Now().Add(neighbourRetry))
	return err
}

// whileWanted names the region as being fetched, which keeps it from being removed as
// unused, and cancels the work once the extract is changed, paused, mended or gone.
func (n *neighbours) whileWanted(ctx context.Context, e catalog.Extract, region string, work func(context.Context) error) error {
	wanted := func(ctx context.Context) (bool, error) {
		rows, err := n.db.Exec(ctx, `
			UPDATE task_gaps SET fetching = $4 WHERE task_id IN (SELECT task_id FROM task_progress WHERE task_id = $2 AND sources = $3 AND `+catalog.IsActive+`)`,
			time.Now(), e.ID, e.Sources, region)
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
		_, _ = n.db.Exec(ctx, `UPDATE task_gaps SET fetching = '' WHERE task_id = $1`, e.ID) // or else the next attempt does
	}
	return err
}

func (n *neighbours) widen(ctx context.Context, e catalog.Extract, region string) error {
	defer n.dispatch.Wake()
	return n.db.Tx(ctx, func(tx *db.Tx) error {
		rows, err := tx.Exec(ctx, `UPDATE task_progress SET sources = $3, `+catalog.Restart+` WHERE task_id = $1 AND sources = $2`, e.ID, e.Sources, e.Sources.With(region))
		if err != nil {
			return err
		} else if rows > 0 {
			n.log.Info("adding a neighbouring region", "task", e.ID, "source", region, "reason", e.Gaps.Summary)
		}
		_, err = tx.Exec(ctx, `UPDATE task_gaps SET neighbours = '', fetching = '', obstacle = '', retry_at = NULL WHERE task_id = $1`, e.ID)
		return err
	})
}
