package ledger

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/outbox"
)

// State says how far a deployment has come. All but Published are stranded.
type State string

// The states.
const (
	Waiting    State = "waiting"    // for its files
	Held       State = "held"       // stored, with no topic to go to
	Publishing State = "publishing" // stored, and in the outbox
	Parked     State = "parked"     // it cannot go on by itself
	Dismissed  State = "dismissed"  // an operator has given up on it
	Published  State = "published"
)

// perQuery bounds a list of values.
const perQuery = 1000

// selection is a condition on deployments, whose arguments are $1 and on.
type selection struct {
	where string
	args  []any
}

var stranded = selection{where: `published_at IS NULL`}

func oneOf[T any](column string, values []T) selection {
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = value
	}
	return selection{column + ` IN (` + db.List(0, len(values)) + `)`, args}
}

// and adds a condition, in which each %s stands for one of its arguments.
func (s selection) and(condition string, args ...any) selection {
	condition, s.args = s.bind(condition, args...)
	s.where += ` AND ` + condition
	return s
}

// bind numbers the arguments of more SQL, and returns those of both.
func (s selection) bind(sql string, args ...any) (string, []any) {
	placeholders := make([]any, len(args))
	for i := range args {
		placeholders[i] = db.List(len(s.args)+i, 1)
	}
	return fmt.Sprintf(sql, placeholders...), slices.Concat(s.args, args)
}

// move is the only way in which rows change state. Its transaction must come from
// outbox.Transact, whose lock keeps the counts exact. In assignments, each %s stands for
// one of the arguments.
func move(ctx context.Context, tx *db.Tx, rows selection, from, to State, assignments string, args ...any) (int64, error) {
	rows = rows.and(`state = %s`, from)
	set, all := rows.bind(`state = %s, `+assignments, append([]any{to}, args...)...)
	moved, err := tx.Exec(ctx, `UPDATE deployments SET `+set+` WHERE `+rows.where, all...)
	if err != nil {
		return 0, err
	}
	return moved, cmp.Or(count(ctx, tx, from, -moved), count(ctx, tx, to, moved))
}

func count(ctx context.Context, tx *db.Tx, state State, change int64) error {
	if change == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO ledger_counts (state, total) VALUES ($1, $2)
		ON CONFLICT (state) DO UPDATE SET total = ledger_counts.total + excluded.total`, state, change)
	return err
}

// moveFromAny is move for rows in any of several states.
func moveFromAny(ctx context.Context, tx *db.Tx, rows selection, from []State, to State, assignments string, args ...any) (total int64, err error) {
	for _, state := range from {
		moved, err := move(ctx, tx, rows, state, to, assignments, args...)
		if err != nil {
			return 0, err
		}
		total += moved
	}
	return total, nil
}

// stopped are the states in which a row does not go on by itself.
var stopped = []State{Parked, Dismissed}

const messageDismissed = "one of its messages was dismissed"

// recordDeliveries moves deployments with their messages, in the transaction in which the
// outbox records what became of those.
func recordDeliveries(log *slog.Logger) outbox.Listener {
	return func(ctx context.Context, tx *db.Tx, results outbox.Results) error {
		for id, reason := range results.Parked {
			if _, err := moveFromAny(ctx, tx, oneOf("entity_id", []string{id}), []State{Parked, Dismissed, Publishing}, Parked, `reason = %s`, db.Text(reason)); err != nil {
				return err
			}
			tx.AfterCommit(func() { log.Warn("deployment parked", "entity", id, "reason", reason) })
		}
		for ids := range slices.Chunk(results.Dismissed, perQuery) {
			if _, err := moveFromAny(ctx, tx, oneOf("entity_id", ids), []State{Publishing, Parked}, Dismissed, `reason = %s`, messageDismissed); err != nil {
				return err
			}
		}
		for ids := range slices.Chunk(results.Retried, perQuery) {
			if _, err := move(ctx, tx, oneOf("entity_id", ids), Parked, Publishing, `reason = '', replayed_at = %s`, results.At); err != nil {
				return err
			}
		}
		for ids := range slices.Chunk(results.Sent, perQuery) {
			rows := oneOf("entity_id", ids).and(`stored_at IS NOT NULL`)
			published, err := publish(ctx, tx, rows, Publishing)
			if err == nil && published < int64(len(ids)) {
				_, err = publish(ctx, tx, rows, Parked)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func publish(ctx context.Context, tx *db.Tx, rows selection, from State) (int64, error) {
	now := time.Now()
	published, err := move(ctx, tx, rows, from, Published, `reason = '', published_at = %s`, now)
	if err != nil || published == 0 {
		return 0, err
	}
	if err := outdateJournal(ctx, tx, rows); err != nil {
		return 0, err
	}
	_, err = tx.Exec(ctx, `
		INSERT INTO ledger_minutes (minute, published) VALUES ($1, $2)
		ON CONFLICT (minute) DO UPDATE SET published = ledger_minutes.published + excluded.published`, now.Unix()/60, published)
	return published, err
}
