package outbox

import (
	"context"

	"freshet/core/db"
)

// counterChanges is a transaction's changes to the counters of each destination, which
// spare Statuses from counting rows.
type counterChanges map[string]struct{ waiting, parked int64 }

func (t counterChanges) add(destination string, state State, n int64) {
	counts := t[destination]
	switch state {
	case Waiting:
		counts.waiting += n
	case Parked:
		counts.parked += n
	}
	t[destination] = counts
}

func (t counterChanges) move(destination string, from, to State, n int64) {
	t.add(destination, from, -n)
	t.add(destination, to, n)
}

func (t counterChanges) save(ctx context.Context, tx *db.Tx) error {
	var rows [][]any
	for name, counts := range t {
		rows = append(rows, []any{name, counts.waiting, counts.parked})
	}
	return tx.Insert(ctx, "outbox_destinations (name, waiting, parked)", rows, `ON CONFLICT (name) DO UPDATE
		SET waiting = outbox_destinations.waiting + excluded.waiting, parked = outbox_destinations.parked + excluded.parked`)
}
