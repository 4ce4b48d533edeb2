package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"sync/atomic"
	"time"

	"freshet/core/catalyst"
	"freshet/core/db"
	"freshet/core/jobs"
)

// A server dates a deployment before it stores the files, so a large one can
// appear behind the cursor. Each poll looks back a little, and some look back as
// far as a server lets a deployment's own timestamp lag.
const (
	nearLookBack, farLookBack = time.Minute, 20 * time.Minute
	pollsPerFarLook           = 6
)

// follower reads one server. Its two loops wait for no other server, and only at
// first for each other.
type follower struct {
	*Service
	server string
	polls  *jobs.Tick

	listed     atomic.Pointer[[]catalyst.Snapshot] // nil until it has been asked
	firstRound atomic.Bool                         // of snapshots, is over

	snapshotPace, pollPace pace

	pollCount     int
	moved         time.Time // when the cursor last did
	nearAt, farAt time.Time // when each kind of look began that was last completed
}

// pace spaces out a loop's runs after failures.
type pace struct {
	due      time.Time
	failures int
	lastErr  string
}

func (s *Service) follow(server string, runner *jobs.Runner) *follower {
	f := &follower{Service: s, server: server}
	runner.OnLeader("snapshots of "+server, min(s.cfg.Poll, s.cfg.SnapshotCheck, s.cfg.Backoff), f.checkSnapshots)
	f.polls = runner.OnLeader("pointer changes of "+server, s.cfg.Poll, f.poll)
	return f
}

// report keeps a run's error in the server's row, and logs it when it is news.
func (f *follower) report(ctx context.Context, p *pace, column string, trouble error) error {
	if ctx.Err() != nil {
		return nil
	}
	text, checked := "", time.Now()
	if p.failures++; trouble == nil {
		p.failures = 0
	} else {
		text, checked, p.due = db.Text(trouble.Error()), time.Time{}, time.Now().Add(f.backoff(p.failures)/2)
		if text != p.lastErr {
			f.log.Warn("catalyst in trouble", "server", f.server, "error", trouble)
		}
	}
	p.lastErr = text
	_, err := f.db.Exec(ctx, `UPDATE catalysts SET `+column+` = $2, checked_at = COALESCE($3, checked_at) WHERE url = $1`, f.server, text, checked)
	return err
}

func (f *follower) poll(ctx context.Context) error {
	if !f.firstRound.Load() || time.Now().Before(f.pollPace.due) {
		return nil
	}
	var at sql.NullInt64
	var saved catalyst.Cursor
	err := f.db.QueryRow(ctx, `SELECT cursor_time, cursor_id FROM catalysts WHERE url = $1`, f.server).Scan(&at, &saved.LastID)
	if saved.Time = at.Int64; err != nil || !at.Valid {
		return err
	}
	f.moved = cmp.Or(f.moved, time.Now())
	began, lookBack := time.Now(), f.lookBack()
	from := saved
	if lookBack > 0 {
		from = catalyst.Cursor{Time: max(0, saved.Time-lookBack.Milliseconds())}
	}
	if err = f.readChanges(ctx, from, saved); err == nil {
		if f.pollCount, f.nearAt = f.pollCount+1, began; lookBack == farLookBack {
			f.farAt = began
		}
	}
	return f.report(ctx, &f.pollPace, "poll_error", err)
}

// lookBack stops looking once nothing so late can still appear, so that a quiet
// server is not asked for the same rows for ever.
func (f *follower) lookBack() time.Duration {
	switch {
	case f.pollCount%pollsPerFarLook == 0 && f.farAt.Before(f.moved.Add(farLookBack)):
		return farLookBack
	case f.nearAt.Before(f.moved.Add(nearLookBack)):
		return nearLookBack
	}
	return 0
}

func (f *follower) readChanges(ctx context.Context, from, saved catalyst.Cursor) error {
	here := origin{servers: []string{f.server}, fetchers: []string{f.server}}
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
			for _, invalid := range page.Invalid {
				f.log.Warn("skipping an invalid pointer change", "server", f.server, "error", invalid)
			}
		}
		if err := f.claim(ctx, here, page.Deployments, save); err != nil || !page.More {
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
