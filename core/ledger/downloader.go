package ledger

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"freshet/core/catalyst"
	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/outbox"
	"freshet/core/retry"
)

const (
	downloadsAtOnce = 32
	// Deployments past their download share syncs of the disk and commits.
	maxUnderWay = 384
	// After so many failures in a row a server gets a few requests a second.
	maxFailures = 2 * downloadsAtOnce
	// An outcome waits this long for those that shared its sync of the disk.
	commitLinger = 2 * time.Millisecond
)

// downloader works through the deployments that are due at one server. Each goes at its
// own pace, so a large one holds up no other.
type downloader struct {
	server    string
	db        *db.DB
	fetcher   *fetcher
	recorder  *recorder
	space     *space
	topics    []string
	slowPause time.Duration // before each start, after maxFailures
	busy      *sync.Map     // the numbers of the deployments that any downloader has taken
	log       *slog.Logger

	failures atomic.Int64 // in a row

	// Each run makes its own. The first two hold a value for each deployment in that phase.
	downloading, underWay chan struct{}
	outcomes              chan outcome
	workers               sync.WaitGroup
}

// pendingDeployment is one that a downloader has taken.
type pendingDeployment struct {
	Number       int64
	ID, Type     string
	Generation   int // how often it was replayed after being published: the column "round"
	CreatedAt    time.Time
	WasStored    bool
	Servers      serverList
	Snapshot     string
	Announcement []byte

	Attempts, Refusals int // at this server
}

// outcome is what became of an attempt at a deployment.
type outcome struct {
	pendingDeployment
	deliveries []outbox.Delivery
	err        error
}

// run lasts while anything is due or under way.
func (d *downloader) run(ctx context.Context) error {
	d.downloading, d.underWay, d.outcomes = make(chan struct{}, downloadsAtOnce), make(chan struct{}, maxUnderWay), make(chan outcome, maxUnderWay)
	var recording sync.WaitGroup
	recording.Go(func() { d.recordAll(context.WithoutCancel(ctx)) })
	defer recording.Wait()
	defer close(d.outcomes)
	defer d.workers.Wait()
	return d.startAll(ctx)
}

func (d *downloader) startAll(ctx context.Context) error {
	for ctx.Err() == nil {
		idle := len(d.underWay) == 0
		due, err := db.All[int64](ctx, d.db, `
			SELECT number FROM deployment_fetches WHERE server = $1 AND due_at <= $2 ORDER BY due_at, number LIMIT $3`,
			d.server, time.Now(), 4*maxUnderWay)
		if err != nil {
			return err
		}
		started := false
		for _, number := range due {
			ok, err := d.start(ctx, number)
			if err != nil {
				return err
			}
			started = started || ok
		}
		if !started && (idle || !retry.Sleep(ctx, 20*time.Millisecond)) {
			break
		}
	}
	return nil
}

// start takes a deployment only when it can begin at once, which leaves the rest
// to other servers.
func (d *downloader) start(ctx context.Context, number int64) (bool, error) {
	if _, taken := d.busy.Load(number); taken {
		return false, nil
	}
	if err := d.space.checkIdle(); err != nil {
		return false, err
	}
	if d.failures.Load() >= maxFailures {
		retry.Sleep(ctx, d.slowPause)
	}
	d.underWay <- struct{}{}
	d.downloading <- struct{}{}
	p, err := d.take(ctx, number)
	if err != nil {
		<-d.downloading
		<-d.underWay
		if errors.Is(err, sql.ErrNoRows) {
			err = nil
		}
		return false, err
	}
	d.workers.Go(func() { d.work(ctx, p) })
	return true, nil
}

// take gives sql.ErrNoRows if another downloader has the deployment, or has finished it.
func (d *downloader) take(ctx context.Context, number int64) (pendingDeployment, error) {
	if _, taken := d.busy.LoadOrStore(number, true); taken {
		return pendingDeployment{}, sql.ErrNoRows
	}
	p, err := db.One[pendingDeployment](context.WithoutCancel(ctx), d.db, `
		SELECT d.number, d.entity_id AS id, d.entity_type AS type, d.round AS generation, d.created_at, d.stored_at IS NOT NULL AS was_stored,
			a.servers, a.snapshot, a.body AS announcement, f.attempts, f.refusals
		FROM deployment_fetches f JOIN deployments d ON d.number = f.number JOIN deployment_announcements a ON a.number = f.number
		WHERE f.number = $1 AND f.server = $2 AND f.due_at <= $3`, number, d.server, time.Now())
	if err = errors.Join(err, ctx.Err()); err != nil {
		d.busy.Delete(number)
	}
	return p, err
}

func (d *downloader) release(number int64) {
	d.busy.Delete(number)
	<-d.underWay
}

func (d *downloader) work(ctx context.Context, p pendingDeployment) {
	downloaded := sync.OnceFunc(func() { <-d.downloading })
	deliveries, err := d.prepare(ctx, p, downloaded)
	downloaded()
	switch {
	case err != nil && ctx.Err() != nil:
		d.release(p.Number) // an attempt that our own stop cut short does not count
		return
	case err == nil || catalyst.Lacks(err):
		d.failures.Store(0)
	default:
		d.failures.Add(1)
	}
	d.outcomes <- outcome{p, deliveries, err}
}

// prepare stores a deployment's files and builds its messages.
func (d *downloader) prepare(ctx context.Context, p pendingDeployment, downloaded func()) (deliveries []outbox.Delivery, err error) {
	defer fault.Recover(&err)
	entity, err := d.fetcher.fetch(ctx, p, downloaded)
	if err != nil {
		return nil, err
	}
	if deliveries, err = p.deliveries(entity, d.topics); err != nil {
		return nil, permanentError{err}
	}
	return deliveries, nil
}

// recordAll commits as many outcomes at a time as are waiting. Those of a failed
// commit are still due, and are done again.
func (d *downloader) recordAll(ctx context.Context) {
	for group := range db.Groups(d.outcomes, commitLinger) {
		if err := d.recorder.commit(ctx, group); err != nil {
			d.log.Error("downloads could not be recorded", "error", err)
			d.failures.Store(maxFailures)
		}
		for _, o := range group {
			d.release(o.Number)
		}
	}
}
