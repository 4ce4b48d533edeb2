package ledger

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
	"time"

	"freshet/core/catalyst"
	"freshet/core/db"
	"freshet/core/outbox"
)

// origin is where deployments were announced.
type origin struct {
	servers      []string // for the messages
	snapshot     string   // empty for pointer changes
	downloadFrom []string // some of the servers; the first is the one that was read
}

// serverList scans the column that holds an origin's servers, one on each line.
type serverList []string

func (l *serverList) Scan(value any) error {
	var text sql.NullString
	err := text.Scan(value)
	*l = strings.Split(text.String, "\n")
	return err
}

type deploymentsByID map[string]catalyst.Deployment

// intake decides which announced deployments are not processed yet, and queues those.
type intake struct {
	db      *db.DB
	queue   *downloadQueue
	store   *contentStore
	journal *journal
	gaps    []gap

	fallback bool // whether a stored entity file with no row counts as processed
	maxAge   time.Duration
}

// admit gives a row to each of up to perQuery deployments that is not processed,
// and runs also in the same transaction.
func (in *intake) admit(ctx context.Context, from origin, announced []catalyst.Deployment, also func(*db.Tx) error) error {
	wanted, err := in.unprocessed(ctx, from, announced)
	if err != nil || len(wanted) == 0 && also == nil {
		return err
	}
	return outbox.Transact(ctx, in.db, func(tx *db.Tx) error {
		if err := in.queue.add(ctx, tx, from, announced, wanted); err != nil || also == nil {
			return err
		}
		return also(tx)
	})
}

// unprocessed asks the table before the age filter and the store: a row, once there, decides.
func (in *intake) unprocessed(ctx context.Context, from origin, announced []catalyst.Deployment) (deploymentsByID, error) {
	wanted := deploymentsByID{}
	for _, d := range announced {
		wanted[d.ID] = d
	}
	known, err := dropRedundant(ctx, in.db, from, wanted)
	if err != nil {
		return nil, err
	}
	var unknown []string
	for id, d := range wanted {
		if _, hasRow := known[id]; hasRow {
			continue
		}
		if in.maxAge > 0 && time.Since(time.UnixMilli(d.Time)) > in.maxAge {
			delete(wanted, id)
		} else {
			unknown = append(unknown, id)
		}
	}
	processed, err := in.processedBefore(ctx, unknown)
	for _, id := range processed {
		delete(wanted, id)
	}
	return wanted, err
}

// dropRedundant removes the deployments to which this announcement adds nothing,
// and returns the numbers of the others that have a row.
func dropRedundant(ctx context.Context, q db.Querier, from origin, wanted deploymentsByID) (map[string]int64, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	ids := oneOf("d.entity_id", slices.Collect(maps.Keys(wanted)))
	join, args := ids.bind(`LEFT JOIN deployment_fetches f ON f.number = d.number AND f.server = %s`, from.downloadFrom[0])
	rows, err := db.All[struct {
		EntityID  string
		Number    int64
		Redundant bool
	}](ctx, q, `SELECT d.entity_id, d.number, d.stored_at IS NOT NULL OR d.published_at IS NOT NULL OR COALESCE(f.announced, FALSE) AS redundant
		FROM deployments d `+join+` WHERE `+ids.where, args...)
	known := map[string]int64{}
	for _, row := range rows {
		if row.Redundant {
			delete(wanted, row.EntityID)
		} else {
			known[row.EntityID] = row.Number
		}
	}
	return known, err
}

// unreadSnapshots asks the table once, and the store only about what the table does not
// know. Before it had tables, deployments-to-sqs marked a snapshot with an empty object.
func (in *intake) unreadSnapshots(ctx context.Context, list []catalyst.Snapshot) (hashes []string, err error) {
	for _, snapshot := range list {
		hashes = append(hashes, snapshot.Hash)
	}
	rows := oneOf("hash", hashes)
	marked, err := db.All[string](ctx, in.db, `SELECT hash FROM ledger_snapshots WHERE `+rows.where, rows.args...)
	isMarked := func(hash string) bool { return slices.Contains(marked, hash) }
	if hashes = slices.DeleteFunc(hashes, isMarked); err != nil || !in.fallback {
		return hashes, err
	}
	marked, err = in.store.existing(ctx, "stored-snapshot-", hashes, nil)
	return slices.DeleteFunc(hashes, isMarked), err
}
