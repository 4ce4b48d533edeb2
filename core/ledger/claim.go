package ledger

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"freshet/core/catalyst"
	"freshet/core/db"
)

// Limits on what is kept for searching. Messages have it all.
const maxType, maxPointer, maxPointers = 100, 300, 1000

// origin is where deployments were announced.
type origin struct {
	servers  []string // for the messages
	snapshot string   // empty for pointer changes
	fetchers []string // those of the servers to download from; the first is the one that was read
}

// news is announced deployments, by id.
type news map[string]catalyst.Deployment

func (n news) ids() []string { return slices.Collect(maps.Keys(n)) }

// claim gives a row to each of up to perQuery deployments that is not processed,
// and runs also in the same transaction.
func (s *Service) claim(ctx context.Context, from origin, announced []catalyst.Deployment, also func(*db.Tx) error) error {
	wanted, err := s.sift(ctx, from, announced)
	if err != nil || len(wanted) == 0 && also == nil {
		return err
	}
	return s.change(ctx, func(tx *db.Tx) error {
		if err := s.record(ctx, tx, from, announced, wanted); err != nil || also == nil {
			return err
		}
		return also(tx)
	})
}

// sift asks the table before the age filter and the store: a row, once there, decides.
func (s *Service) sift(ctx context.Context, from origin, announced []catalyst.Deployment) (news, error) {
	wanted := news{}
	for _, d := range announced {
		wanted[d.ID] = d
	}
	known, err := dropSettled(ctx, s.db, from, wanted)
	if err != nil {
		return nil, err
	}
	var unknown []string
	for id, d := range wanted {
		if _, hasRow := known[id]; hasRow {
			continue
		}
		if s.cfg.MaxAge > 0 && time.Since(time.UnixMilli(d.Time)) > s.cfg.MaxAge {
			delete(wanted, id)
		} else {
			unknown = append(unknown, id)
		}
	}
	processed, err := s.processedBefore(ctx, unknown)
	for _, id := range processed {
		delete(wanted, id)
	}
	return wanted, err
}

// dropSettled removes the deployments to which this announcement adds nothing,
// and returns the numbers of the others that have a row.
func dropSettled(ctx context.Context, q db.Querier, from origin, wanted news) (map[string]int64, error) {
	known := map[string]int64{}
	if len(wanted) == 0 {
		return known, nil
	}
	rows := oneOf("d.entity_id", wanted.ids())
	join, args := rows.bind(`LEFT JOIN deployment_fetches f ON f.number = d.number AND f.server = %s`, from.fetchers[0])
	_, err := db.AllFunc(ctx, q, func(row db.Scanner) (id string, err error) {
		var number int64
		var settled bool
		if err = row.Scan(&id, &number, &settled); settled {
			delete(wanted, id)
		} else {
			known[id] = number
		}
		return id, err
	}, `SELECT d.entity_id, d.number, d.stored_at IS NOT NULL OR d.published_at IS NOT NULL OR COALESCE(f.announced, FALSE)
		FROM deployments d `+join+` WHERE `+rows.where, args...)
	return known, err
}

// record adds the rows in the order announced. One that is there already learns
// of another server, which may have what the others lacked.
func (s *Service) record(ctx context.Context, tx *db.Tx, from origin, announced []catalyst.Deployment, wanted news) error {
	known, err := dropSettled(ctx, tx, from, wanted)
	if err != nil || len(wanted) == 0 {
		return err
	}
	last, err := db.One[int64](ctx, tx, `SELECT COALESCE(MAX(number), 0) FROM deployments`)
	if err != nil {
		return err
	}
	rows := claimRows{from: from, now: time.Now()}
	for _, d := range announced {
		if _, ok := wanted[d.ID]; !ok {
			continue
		}
		delete(wanted, d.ID)
		number, hasRow := known[d.ID]
		if !hasRow {
			last++
			number = last
		}
		rows.add(number, d, hasRow)
	}
	if err := rows.insert(ctx, tx); err != nil {
		return err
	}
	tx.AfterCommit(s.wakeLanes)
	if len(known) == 0 {
		return nil
	}
	again := oneOf("number", slices.Collect(maps.Values(known)))
	if unparked, err := move(ctx, tx, again, Parked, Waiting, `reason = ''`); err != nil || unparked == 0 {
		return err
	}
	return outdateJournal(ctx, tx, again) // a row from deployments-to-sqs has only now got its message
}

// claimRows gathers the rows of four tables.
type claimRows struct {
	from origin
	now  time.Time

	deployments, announcements, pointers, fetches [][]any
}

func (r *claimRows) add(number int64, d catalyst.Deployment, hasRow bool) {
	if !hasRow {
		r.deployments = append(r.deployments, []any{number, d.ID, clip(d.Type, maxType), d.Time, Waiting, r.now})
	}
	r.announcements = append(r.announcements, []any{number, strings.Join(r.from.servers, "\n"), r.from.snapshot, withoutMetadata(d.Raw)})
	for _, pointer := range d.Pointers[:min(len(d.Pointers), maxPointers)] {
		r.pointers = append(r.pointers, []any{searchable(pointer), number})
	}
	for _, server := range r.from.fetchers {
		r.fetches = append(r.fetches, []any{number, server, true, r.now})
	}
}

func (r *claimRows) insert(ctx context.Context, tx *db.Tx) error {
	for _, table := range []struct {
		into, conflict string
		rows           [][]any
	}{
		{`deployments (number, entity_id, entity_type, entity_timestamp, state, created_at)`, ``, r.deployments},
		{`deployment_announcements (number, servers, snapshot, body)`, `ON CONFLICT DO NOTHING`, r.announcements},
		{`deployment_pointers (pointer, number)`, `ON CONFLICT DO NOTHING`, r.pointers},
		{`deployment_fetches (number, server, announced, due_at)`, `ON CONFLICT (number, server) DO UPDATE SET announced = TRUE, due_at = excluded.due_at, refusals = 0`, r.fetches},
	} {
		if err := tx.Insert(ctx, table.into, table.rows, table.conflict); err != nil {
			return err
		}
	}
	return count(ctx, tx, Waiting, int64(len(r.deployments)))
}

func clip(text string, size int) string { return db.Text(text[:min(len(text), size)]) }

func searchable(pointer string) string { return clip(strings.ToLower(pointer), maxPointer) }
