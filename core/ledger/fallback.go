package ledger

import (
	"context"
	"slices"
	"strings"
	"time"

	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/store"
)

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
