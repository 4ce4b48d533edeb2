package jobs

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"freshet/core/db"
)

// River would leave a dead node's jobs for ever, as they have no time limit. One that is
// taken back while its last run may still be reported gets a new id, so that the report
// finds nothing to change.
const (
	takeBack         = `UPDATE river_job SET state = 'available', attempt = 0`
	takeBackAndFence = takeBack + `, id = DEFAULT`
	takeBackOnSQLite = takeBack + `, id = 1 + (SELECT MAX(seq, (SELECT MAX(id) FROM river_job)) FROM sqlite_sequence WHERE name = 'river_job')`
	lastNode         = `attempted_by[cardinality(attempted_by)]`
)

// adopt takes up the jobs of the nodes that are gone. Only the leader may.
func (r *Runner) adopt(ctx context.Context) (err error) {
	statements := []string{
		`DELETE FROM river_leader`,
		`UPDATE river_job SET queue = kind WHERE queue <> kind`,
		takeBack + ` WHERE state = 'running'`,
	}
	if ours := ` AND kind IN ('` + strings.Join(r.kinds, `', '`) + `')`; r.db.IsPostgres() {
		statements = []string{
			`DELETE FROM river_leader WHERE leader_id NOT IN (SELECT id FROM nodes)`,
			`UPDATE river_job SET queue = CASE WHEN kind IN ('` + strings.Join(r.localKinds, `', '`) + `') THEN kind || '` + r.localSuffix + `' ELSE kind END
			WHERE finalized_at IS NULL AND queue <> kind AND queue NOT IN (SELECT kind || '_' || seat FROM nodes)` + ours,
			takeBackAndFence + ` WHERE state = 'running' AND NOT EXISTS (SELECT 1 FROM nodes WHERE nodes.id = ` + lastNode + `)` + ours,
		}
	}
	return r.db.Tx(ctx, func(tx *db.Tx) (err error) {
		var resumed int64
		for _, statement := range statements {
			if resumed, err = tx.Exec(ctx, statement); err != nil {
				return err
			}
		}
		if resumed > 0 {
			r.log.Info("resuming interrupted jobs", "count", resumed)
		}
		return nil
	})
}

// lostFinder returns work that takes back the jobs that this node is said to be
// running and twice is not, as happens when the database fails at their start or end.
func (r *Runner) lostFinder(node string) func(context.Context) error {
	mine, update := `$1 <> ''`, takeBackOnSQLite
	if r.db.IsPostgres() {
		mine, update = lastNode+` = $1`, takeBackAndFence
	}
	var suspects []int64
	return func(ctx context.Context) error {
		ids, err := db.All(ctx, r.db, db.Value[int64], `SELECT id FROM river_job WHERE state = 'running' AND `+mine, node)
		ids = slices.DeleteFunc(ids, func(id int64) bool { _, running := r.running.Load(id); return running })
		for _, id := range ids {
			if err == nil && slices.Contains(suspects, id) {
				_, err = r.db.Exec(ctx, update+` WHERE id = $1 AND state = 'running'`, id)
			}
		}
		suspects = ids
		return err
	}
}

// Depth is how many jobs of a kind are unfinished.
type Depth struct {
	Kind             string
	Waiting, Running int64
}

// Depths returns one for each kind, over all nodes.
func (r *Runner) Depths(ctx context.Context) ([]Depth, error) {
	depths, err := db.All(ctx, r.db, func(row db.Scanner) (d Depth, err error) {
		err = row.Scan(&d.Kind, &d.Waiting, &d.Running)
		return d, err
	}, `SELECT kind, COUNT(*) FILTER (WHERE state <> 'running'), COUNT(*) FILTER (WHERE state = 'running')
		FROM river_job WHERE finalized_at IS NULL GROUP BY kind`)
	for _, kind := range r.kinds {
		if !slices.ContainsFunc(depths, func(d Depth) bool { return d.Kind == kind }) {
			depths = append(depths, Depth{Kind: kind})
		}
	}
	return depths, err
}

// Receive adds another database's unfinished jobs to tx, which is on this runner's.
func (r *Runner) Receive(ctx context.Context, from, tx *db.Tx) error {
	args := `json(args)`
	if from.IsPostgres() {
		args = `CAST(args AS TEXT)`
	}
	unfinished, err := db.All(ctx, from, func(row db.Scanner) (job envelope, err error) {
		var text []byte
		if err := row.Scan(&job.kind, &text); err != nil {
			return job, err
		}
		return job, json.Unmarshal(text, &job)
	}, `SELECT kind, `+args+` FROM river_job WHERE finalized_at IS NULL ORDER BY id`)
	for _, job := range unfinished {
		if err == nil {
			// No node has this queue, so the leader adopts it.
			_, err = r.inserter.InsertTx(ctx, tx.Raw(), job, &river.InsertOpts{Queue: job.kind + "_received"})
		}
	}
	return err
}
