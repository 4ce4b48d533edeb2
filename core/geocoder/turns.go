package geocoder

import (
	"cmp"
	"context"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/fetch"
	"freshet/core/retry"
)

const (
	// A turn is cut off after maxTurn, so one that has lasted for lease is a dead node's.
	maxTurn, lease = 45 * time.Second, time.Minute
	// refusedPause follows a refusal that names no time.
	refusedPause = time.Minute
	pollEvery    = 100 * time.Millisecond
)

var errBusy = fault.New(fault.TooMany, "the geocoder takes one request a second, and is busy or has asked for a pause; try again later")

// turns lets the nodes of a database make one request at a time, with a gap after each.
type turns struct {
	db       *db.DB
	gap      time.Duration
	patience time.Duration // of a caller that waits for its turn
}

// take runs request in its turn, unless answered reports meanwhile that there is no need.
func (t turns) take(ctx context.Context, answered func() (bool, error), request func(context.Context) error) error {
	for deadline := time.Now().Add(t.patience); time.Now().Before(deadline); {
		if done, err := answered(); done || err != nil {
			return err
		}
		claimed, err := t.db.Exec(ctx, `INSERT INTO geocoder_turn (id, free_at) VALUES (1, $2)
			ON CONFLICT (id) DO UPDATE SET free_at = excluded.free_at WHERE geocoder_turn.free_at <= $1`, time.Now(), time.Now().Add(lease))
		switch {
		case err != nil:
			return err
		case claimed > 0:
			// The request finishes even if its caller leaves, so that the answer is cached.
			return t.run(context.WithoutCancel(ctx), request)
		case !retry.Sleep(ctx, pollEvery):
			return ctx.Err()
		}
	}
	return errBusy
}

// run counts the gap from the end of the request, since only then is it sure to have arrived.
func (t turns) run(ctx context.Context, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, maxTurn)
	defer cancel()
	err := request(limited)
	pause := fetch.RetryAfter(err)
	if fetch.TurnedAway(err) {
		pause = cmp.Or(pause, refusedPause)
	}
	_, releaseErr := t.db.Exec(ctx, `UPDATE geocoder_turn SET free_at = $1`, time.Now().Add(max(t.gap, pause)))
	return cmp.Or(err, releaseErr)
}
