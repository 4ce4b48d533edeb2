package ledger

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
	"time"

	"freshet/core/catalyst"
	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/outbox"
	"freshet/core/store"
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

const (
	// lookalikeFolder has an empty file for each row of ledger_lookalikes.
	lookalikeFolder = "freshet-lookalikes"
	// S3 refuses requests from a clock that is further off than this.
	maxClockSkew = 15 * time.Minute
)

// processedBefore returns those of the ids, which have no row, whose entity file in the
// store proves that they were published.
func (in *intake) processedBefore(ctx context.Context, ids []string) ([]string, error) {
	if !in.fallback || len(ids) == 0 {
		return nil, nil
	}
	stored, err := in.store.existing(ctx, "", ids, in.gaps)
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	// Whatever the journal lists gets its row from there.
	if err := in.journal.load(ctx); err != nil {
		return nil, err
	}
	rows := oneOf("hash", stored)
	lookalikes, err := db.All[string](ctx, in.db, `SELECT hash FROM ledger_lookalikes WHERE `+rows.where, rows.args...)
	return slices.DeleteFunc(stored, func(id string) bool { return slices.Contains(lookalikes, id) }), err
}

// noteLookalike keeps a content file from being taken as processed if it is deployed later.
func (f *fetcher) noteLookalike(ctx context.Context, files store.FileSet, hash string) error {
	if _, err := f.db.Exec(ctx, `INSERT INTO ledger_lookalikes (hash) VALUES ($1) ON CONFLICT DO NOTHING`, hash); err != nil {
		return err
	}
	return files.Put(ctx, lookalikeFolder+"/"+hash, strings.NewReader(""), store.Info{})
}

func (j *journal) loadLookalikes(ctx context.Context) error {
	hashes, err := j.store.names(ctx, lookalikeFolder)
	if err != nil || len(hashes) == 0 {
		return err
	}
	rows := make([][]any, len(hashes))
	for i, hash := range hashes {
		rows[i] = []any{db.Text(hash)}
	}
	return j.db.Tx(ctx, func(tx *db.Tx) error {
		return tx.Insert(ctx, `ledger_lookalikes (hash)`, rows, `ON CONFLICT DO NOTHING`)
	})
}

// gap is a period in which a release that kept no journal may have stored deployments
// whose rows are lost. They are all published, since none is known to have been.
type gap struct{ Began, Ended time.Time }

// contains allows for a bucket, which gives times in whole seconds.
func (g gap) contains(stored time.Time) bool {
	began := g.Began
	if stored.Nanosecond() == 0 {
		began = began.Truncate(time.Second)
	}
	return !stored.Before(began) && stored.Before(g.Ended)
}

func addGap(ctx context.Context, q db.Querier, g gap) error {
	_, err := q.Exec(ctx, `INSERT INTO ledger_gaps (began_at, ended_at) VALUES ($1, $2)`, g.Began, g.Ended)
	return err
}

// loadGaps first adds one if the database has just replaced a lost one, and the data
// folder has never been used with a journal.
func loadGaps(ctx context.Context, q db.Querier, node *cluster.Node) ([]gap, error) {
	if lost, ok := node.Lost(); ok && lost.Schema < JournalSchema {
		if err := addGap(ctx, q, gap{lost.Since, time.Now()}); err != nil {
			return nil, err
		}
	}
	return db.All[gap](ctx, q, `SELECT began_at AS began, ended_at AS ended FROM ledger_gaps`)
}

// JournalSchema is the first version of the database that came with a journal.
const JournalSchema = 10

// DistrustStore is for a database restored from a backup that is older than
// JournalSchema. What was stored between the backup and the restore will be published.
// A ledger that had not begun leaves the store trusted, since it may be inherited.
func DistrustStore(ctx context.Context, tx *db.Tx, taken, restored time.Time) error {
	if begun, err := db.One[bool](ctx, tx, `SELECT EXISTS (SELECT 1 FROM catalysts)`); err != nil || !begun {
		return err
	}
	first, err := db.One[time.Time](ctx, tx, `SELECT MIN(created_at) FROM deployments WHERE number = (SELECT MIN(number) FROM deployment_announcements)`)
	if err != nil {
		return err
	}
	g := gap{taken, restored}
	if !first.IsZero() {
		g.Began = slices.MaxFunc([]time.Time{first, taken.Add(-maxClockSkew)}, time.Time.Compare)
	}
	return addGap(ctx, tx, g)
}
