package jobs

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"

	"freshet/core/db"
)

// This file holds all that leans on River's internals: its driver interface, the form of
// its notifications, and its tables. river_test.go fails if an upgrade changes them.

// driver is River's driver for the database, except that news of a job travels
// in memory. River's own notices are polled for every 50 ms on SQLite, and on
// both databases it drops those that follow another closely, which can leave a
// job waiting a second for the next poll.
type driver struct {
	riverdriver.Driver[*sql.Tx]
	notifier *localNotifier
}

func newDriver(database *db.DB) driver {
	n := &localNotifier{wake: make(chan struct{}, 1), queues: map[string]bool{}}
	if database.IsPostgres() {
		return driver{riverdatabasesql.New(database.Pool()), n}
	}
	return driver{riversqlite.New(database.Pool()), n}
}

func (d driver) SupportsListener() bool     { return true }
func (d driver) SupportsListenNotify() bool { return false }

func (d driver) GetListener(*riverdriver.GetListenenerParams) riverdriver.Listener { return d.notifier }

// localNotifier is a riverdriver.Listener that tells of each queue with new jobs.
type localNotifier struct {
	wake chan struct{}

	mu     sync.Mutex
	queues map[string]bool
}

// notify never blocks, whether or not the runner is running.
func (n *localNotifier) notify(queue string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.queues[queue] = true
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

func (n *localNotifier) take() (queue string, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for queue := range n.queues {
		delete(n.queues, queue)
		return queue, true
	}
	return "", false
}

func (n *localNotifier) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	for {
		if queue, ok := n.take(); ok {
			return &riverdriver.Notification{Topic: "river_insert", Payload: fmt.Sprintf(`{"queue":%q}`, queue)}, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-n.wake:
		}
	}
}

// The rest of the interface manages a connection, and there is none.

func (*localNotifier) Close(context.Context) error            { return nil }
func (*localNotifier) Connect(context.Context) error          { return nil }
func (*localNotifier) Listen(context.Context, string) error   { return nil }
func (*localNotifier) Ping(context.Context) error             { return nil }
func (*localNotifier) Schema() string                         { return "" }
func (*localNotifier) SetAfterConnectExec(string)             {}
func (*localNotifier) Unlisten(context.Context, string) error { return nil }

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
		ids, err := db.All[int64](ctx, r.db, `SELECT id FROM river_job WHERE state = 'running' AND `+mine, node)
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
	depths, err := db.All[Depth](ctx, r.db, `
		SELECT kind, COUNT(*) FILTER (WHERE state <> 'running') AS waiting, COUNT(*) FILTER (WHERE state = 'running') AS running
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
	unfinished, err := db.All[struct{ Kind, Args string }](ctx, from,
		`SELECT kind, `+args+` AS args FROM river_job WHERE finalized_at IS NULL ORDER BY id`)
	for _, row := range unfinished {
		job := envelope{kind: row.Kind}
		if err = cmp.Or(err, json.Unmarshal([]byte(row.Args), &job)); err == nil {
			// No node has this queue, so the leader adopts it.
			_, err = r.inserter.InsertTx(ctx, tx.Raw(), job, &river.InsertOpts{Queue: job.kind + "_received"})
		}
	}
	return err
}
