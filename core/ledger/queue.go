package ledger

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"freshet/core/catalyst"
	"freshet/core/db"
	"freshet/core/jobs"
)

// Limits on what is kept for searching. Messages have it all.
const maxType, maxPointer, maxPointers = 100, 300, 1000

// downloadQueue gives deployments their rows, and says in deployment_fetches which
// server is to be asked for which of them.
type downloadQueue struct {
	servers     []string
	downloaders []*jobs.Tick
}

func (q *downloadQueue) wake() {
	for _, tick := range q.downloaders {
		tick.Wake()
	}
}

// assignServer gives a server to each of the waiting rows that has none left to ask.
func (q *downloadQueue) assignServer(ctx context.Context, tx *db.Tx, rows selection) error {
	rows = rows.and(`state = %s AND NOT EXISTS (SELECT 1 FROM deployment_fetches f WHERE f.number = deployments.number AND f.due_at IS NOT NULL)`, Waiting)
	server, args := rows.bind(`%s`, q.servers[0])
	tx.AfterCommit(q.wake)
	_, err := tx.Exec(ctx, `
		INSERT INTO deployment_fetches (number, server, announced, due_at)
		SELECT number, CAST(`+server+` AS TEXT), FALSE, created_at FROM deployments WHERE `+rows.where+`
		ON CONFLICT (number, server) DO UPDATE SET due_at = excluded.due_at`, args...)
	return err
}

// askOthers queues a deployment at each server that has not been asked for it, and
// reports whether any server is still to be asked.
func (q *downloadQueue) askOthers(ctx context.Context, tx *db.Tx, number int64) (bool, error) {
	var fetches [][]any
	for _, server := range q.servers {
		fetches = append(fetches, []any{number, server, false, time.Now()})
	}
	if err := tx.Insert(ctx, `deployment_fetches (number, server, announced, due_at)`, fetches, `ON CONFLICT DO NOTHING`); err != nil {
		return false, err
	}
	left, err := db.One[int](ctx, tx, `SELECT COUNT(due_at) FROM deployment_fetches WHERE number = $1`, number)
	return left > 0, err
}

// add inserts the rows in the order announced. One that is there already learns
// of another server, which may have what the others lacked.
func (q *downloadQueue) add(ctx context.Context, tx *db.Tx, from origin, announced []catalyst.Deployment, wanted deploymentsByID) error {
	known, err := dropRedundant(ctx, tx, from, wanted)
	if err != nil || len(wanted) == 0 {
		return err
	}
	last, err := db.One[int64](ctx, tx, `SELECT COALESCE(MAX(number), 0) FROM deployments`)
	if err != nil {
		return err
	}
	var deployments, announcements, pointers, fetches [][]any
	now := time.Now()
	for _, d := range announced {
		if _, ok := wanted[d.ID]; !ok {
			continue
		}
		delete(wanted, d.ID)
		number, hasRow := known[d.ID]
		if !hasRow {
			last++
			number = last
			deployments = append(deployments, []any{number, d.ID, clip(d.Type, maxType), d.Time, Waiting, now})
		}
		announcements = append(announcements, []any{number, strings.Join(from.servers, "\n"), from.snapshot, withoutMetadata(d.Raw)})
		for _, pointer := range d.Pointers[:min(len(d.Pointers), maxPointers)] {
			pointers = append(pointers, []any{searchable(pointer), number})
		}
		for _, server := range from.downloadFrom {
			fetches = append(fetches, []any{number, server, true, now})
		}
	}
	if err := insertRows(ctx, tx, deployments, announcements, pointers, fetches); err != nil {
		return err
	}
	tx.AfterCommit(q.wake)
	if len(known) == 0 {
		return nil
	}
	again := oneOf("number", slices.Collect(maps.Values(known)))
	if unparked, err := moveFromAny(ctx, tx, again, stopped, Waiting, `reason = ''`); err != nil || unparked == 0 {
		return err
	}
	return outdateJournal(ctx, tx, again) // a row from deployments-to-sqs has only now got its message
}

func insertRows(ctx context.Context, tx *db.Tx, deployments, announcements, pointers, fetches [][]any) error {
	for _, table := range []struct {
		into, conflict string
		rows           [][]any
	}{
		{`deployments (number, entity_id, entity_type, entity_timestamp, state, created_at)`, ``, deployments},
		{`deployment_announcements (number, servers, snapshot, body)`, `ON CONFLICT DO NOTHING`, announcements},
		{`deployment_pointers (pointer, number)`, `ON CONFLICT DO NOTHING`, pointers},
		{`deployment_fetches (number, server, announced, due_at)`, `ON CONFLICT (number, server) DO UPDATE SET announced = TRUE, due_at = excluded.due_at, refusals = 0`, fetches},
	} {
		if err := tx.Insert(ctx, table.into, table.rows, table.conflict); err != nil {
			return err
		}
	}
	return count(ctx, tx, Waiting, int64(len(deployments)))
}

func clip(text string, size int) string { return db.Text(text[:min(len(text), size)]) }

func searchable(pointer string) string { return clip(strings.ToLower(pointer), maxPointer) }
