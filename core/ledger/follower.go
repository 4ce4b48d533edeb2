package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"freshet/core/catalyst"
	"freshet/core/db"
	"freshet/core/jobs"
	"freshet/core/retry"
)

// A server dates a deployment before it stores the files, so a large one can
// appear behind the cursor. Each poll looks back a little, and some look back as
// far as a server lets a deployment's own timestamp lag.
const (
	nearLookBack, farLookBack = time.Minute, 20 * time.Minute
	pollsPerFarLook           = 6
)

// follower reads one server's snapshots and pointer changes, each in a tick of its own.
// The two wait for no other server, and only at first for each other.
type follower struct {
	server           string
	db               *db.DB
	client           *catalyst.Client
	intake           *intake
	space            *space
	shared           *sharedSnapshots
	backoff          retry.Backoff
	snapshotInterval time.Duration
	log              *slog.Logger
	pollTick         *jobs.Tick

	snapshotsTried                 atomic.Bool // polling begins only then
	snapshotSchedule, pollSchedule schedule

	polls         int
	moved         time.Time // when the cursor last did
	nearAt, farAt time.Time // when the last whole poll began that looked back so far
}

// schedule spaces out a tick's runs after failures.
type schedule struct {
	due      time.Time
	failures int // in a row
	lastErr  string
}

// report keeps a run's error in a column of the server's row, and logs it if it is new.
func (f *follower) report(ctx context.Context, s *schedule, column string, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	var checked time.Time
	if err == nil {
		s.failures, s.lastErr, checked = 0, "", time.Now()
	} else {
		s.failures++
		s.due = time.Now().Add(f.backoff.After(s.failures) / 2)
		if text := db.Text(err.Error()); text != s.lastErr {
			s.lastErr = text
			f.log.Warn("catalyst in trouble", "error", err)
		}
	}
	_, err = f.db.Exec(ctx, `UPDATE catalysts SET `+column+` = $2, checked_at = COALESCE($3, checked_at) WHERE url = $1`, f.server, s.lastErr, checked)
	return err
}

func (f *follower) poll(ctx context.Context) error {
	if !f.snapshotsTried.Load() || time.Now().Before(f.pollSchedule.due) {
		return nil
	}
	saved, err := db.One[catalyst.Cursor](ctx, f.db, `SELECT cursor_time AS time, cursor_id AS last_id
		FROM catalysts WHERE url = $1 AND cursor_time IS NOT NULL`, f.server)
	if errors.Is(err, sql.ErrNoRows) { // the server has never listed its snapshots
		return nil
	} else if err != nil {
		return err
	}
	f.moved = cmp.Or(f.moved, time.Now())
	began, lookBack := time.Now(), f.lookBack()
	from := saved
	if lookBack > 0 {
		from = catalyst.Cursor{Time: max(0, saved.Time-lookBack.Milliseconds())}
	}
	if err = f.readChanges(ctx, from, saved); err == nil {
		f.polls++
		f.nearAt = began
		if lookBack == farLookBack {
			f.farAt = began
		}
	}
	return f.report(ctx, &f.pollSchedule, "poll_error", err)
}

// lookBack stops looking once nothing so late can still appear, so that a quiet
// server is not asked for the same rows for ever.
func (f *follower) lookBack() time.Duration {
	switch {
	case f.polls%pollsPerFarLook == 0 && f.farAt.Before(f.moved.Add(farLookBack)):
		return farLookBack
	case f.nearAt.Before(f.moved.Add(nearLookBack)):
		return nearLookBack
	}
	return 0
}

func (f *follower) readChanges(ctx context.Context, from, saved catalyst.Cursor) error {
	here := origin{servers: []string{f.server}, downloadFrom: []string{f.server}}
	for {
		if err := f.space.checkRows(); err != nil {
			return err
		}
		page, err := f.client.Changes(ctx, f.server, from)
		if err != nil {
			return err
		}
		var save func(*db.Tx) error
		if next := page.Next; next.Time > saved.Time || next.Time == saved.Time && !page.More && next.LastID != saved.LastID && next.LastID != "" {
			saved, f.moved = next, time.Now()
			save = func(tx *db.Tx) error { return f.saveCursor(ctx, tx, next) }
			for _, err := range page.Invalid {
				f.log.Warn("skipping an invalid pointer change", "error", err)
			}
		}
		if err := f.intake.admit(ctx, here, page.Deployments, save); err != nil || !page.More {
			return err
		}
		from = page.Next
	}
}

func (f *follower) saveCursor(ctx context.Context, tx *db.Tx, to catalyst.Cursor) error {
	_, err := tx.Exec(ctx, `UPDATE catalysts SET cursor_time = $2, cursor_id = $3 WHERE url = $1 AND cursor_time <= $2`,
		f.server, to.Time, db.Text(to.LastID))
	return err
}
