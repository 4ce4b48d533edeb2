package jobs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"freshet/core/db"
)

// In heartbeats.
const (
	// A node that has been silent so long is given up.
	deadAfter = 15
	// A node judges others only once its own have been getting through for so long,
	// or else an outage of the database would look like the death of all.
	steadyAfter = 5
)

// Node is a process that shares the work.
type Node struct {
	Host, PublicURL string
	Joined          time.Time
	Seat            db.Seat

	id string
}

// roster is what a node knows of all, itself included.
type roster struct {
	me           string
	nodes        []Node // the leader first
	leadingSince time.Time
}

// Nodes returns those that are alive, the leader first. There are none while this
// one is not among them.
func (r *Runner) Nodes() []Node { return r.roster.Load().nodes }

// Joined is closed once Run has first joined the others.
func (r *Runner) Joined() <-chan struct{} { return r.joined }

// Ready fails unless this node is at work and can reach the database.
func (r *Runner) Ready(ctx context.Context) error {
	if len(r.Nodes()) == 0 {
		return db.ErrStale
	}
	_, err := db.One(ctx, r.db, db.Value[int], `SELECT 1`)
	return err
}

// LeadingSince returns when this node became the leader, or the zero time. The node
// that joined first leads until it stops or is given up, so there are never two
// that can write.
func (r *Runner) LeadingSince() time.Time { return r.roster.Load().leadingSince }

// Leads reports whether this node is the leader.
func (r *Runner) Leads() bool { return !r.LeadingSince().IsZero() }

// Owns gives each key to one node, and moves few when nodes come and go. For a
// moment two may disagree, so it is no lock.
func (r *Runner) Owns(key int64) bool {
	now := r.roster.Load()
	if len(now.nodes) < 2 {
		return len(now.nodes) == 1
	}
	weight := func(n Node) uint64 { return xxhash.Sum64String(n.Seat.ID + strconv.FormatInt(key, 10)) }
	return slices.MaxFunc(now.nodes, func(a, b Node) int { return cmp.Compare(weight(a), weight(b)) }).id == now.me
}

// join takes the place of whoever had this seat before.
func (r *Runner) join(ctx context.Context) (id string, err error) {
	host, _ := os.Hostname() // it is only shown
	me := Node{Host: host, PublicURL: r.PublicURL, Joined: time.Now(), Seat: r.db.Seat(), id: rand.Text()}
	if !r.db.IsPostgres() {
		r.roster.Store(&roster{me.id, []Node{me}, me.Joined})
		return me.id, nil
	}
	if err := r.evict(ctx, `seat = $1`, me.Seat.ID); err != nil {
		return "", err
	}
	err = r.db.Spare().Tx(ctx, func(tx *db.Tx) error {
		// Numbers must become visible in their order.
		if err := tx.Lock(ctx, "nodes"); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `INSERT INTO nodes (id, seat, seat_number, process, host, public_url, joined_at) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			me.id, me.Seat.ID, me.Seat.Number, r.db.Process(), db.Text(me.Host), me.PublicURL, me.Joined)
		return err
	})
	if err != nil {
		return "", err
	}
	return me.id, r.beat(ctx, me.id)
}

func (r *Runner) leave(ctx context.Context, id string) {
	if !r.db.IsPostgres() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_, _ = r.db.Spare().Exec(ctx, `DELETE FROM nodes WHERE id = $1`, id) // or else its silence will tell
}

// beat says that this node is alive, and learns which others are.
func (r *Runner) beat(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, steadyAfter*r.heartbeat)
	defer cancel()
	nodes, err := onSpare(ctx, r.db, func(row db.Scanner) (n Node, err error) {
		err = row.Scan(&n.id, &n.Seat.ID, &n.Seat.Number, &n.Host, &n.PublicURL, &n.Joined)
		return n, err
	}, `WITH beat AS (UPDATE nodes SET beat_at = now() WHERE id = $1)
		SELECT id, seat, seat_number, host, public_url, joined_at FROM nodes ORDER BY number`, id)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(nodes, func(n Node) bool { return n.id == id }) {
		return db.ErrStale
	}
	before, now := r.roster.Load(), &roster{me: id, nodes: nodes}
	if nodes[0].id == id {
		now.leadingSince = cmp.Or(before.leadingSince, time.Now())
	}
	r.roster.Store(now)
	for _, n := range nodes {
		if n.id != id && !slices.ContainsFunc(before.nodes, func(known Node) bool { return known.id == n.id }) {
			r.greet(n)
		}
	}
	return nil
}

func (r *Runner) greet(n Node) {
	log := r.log.With("host", n.Host, "seat", n.Seat.Number)
	log.Info("sharing the work with another node")
	if n.PublicURL != r.PublicURL {
		log.Warn("another node has a different public URL; give all the same, since links and file headers name it", "theirs", n.PublicURL, "ours", r.PublicURL)
	}
	go func() { // a dead NFS server must not hold up the heartbeat
		if !r.db.Seat().Sees(n.Seat) {
			log.Warn("another node has a different data folder; extracts need one that all share")
		}
	}()
}

// heartbeats returns the ticks that keep this node in, and put silent ones out.
func (r *Runner) heartbeats(id string, stale func()) []*Tick {
	var steady, last atomic.Int64 // heartbeats in a row, and when the last was
	recent := func() bool { return time.Since(time.Unix(0, last.Load())) < steadyAfter*r.heartbeat }
	return []*Tick{
		r.newTick("heartbeat", r.heartbeat, func(ctx context.Context) error {
			err := r.beat(ctx, id)
			if errors.Is(err, db.ErrStale) {
				stale()
			}
			if steady.Add(1); err != nil || !recent() {
				steady.Store(0)
			}
			last.Store(time.Now().UnixNano())
			return err
		}),
		r.newTick("give up silent nodes", r.heartbeat, func(ctx context.Context) error {
			if !recent() || steady.Load() < steadyAfter {
				return nil
			}
			return r.evict(ctx, `beat_at < now() - make_interval(secs => $1)`, (deadAfter * r.heartbeat).Seconds())
		}),
	}
}

// evict ends the nodes' sessions first, since a frozen one keeps its locks.
func (r *Runner) evict(ctx context.Context, where string, arg any) error {
	ctx, cancel := context.WithTimeout(ctx, steadyAfter*r.heartbeat)
	defer cancel()
	_, err := onSpare(ctx, r.db, db.Value[bool], `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE application_name <> $2 AND application_name IN (SELECT process FROM nodes WHERE `+where+`)`, arg, r.db.Process())
	hosts, deleteErr := onSpare(ctx, r.db, db.Value[string], `DELETE FROM nodes WHERE `+where+` RETURNING host`, arg)
	for _, host := range hosts {
		r.log.Warn("a node has gone without a word; its work goes on here or elsewhere", "host", host)
	}
	if deleteErr != nil {
		return fmt.Errorf("give up a node: %w", cmp.Or(err, deleteErr))
	}
	return nil
}

// onSpare is db.All in a transaction of its own, on a spare connection.
func onSpare[T any](ctx context.Context, database *db.DB, scan func(db.Scanner) (T, error), query string, args ...any) (rows []T, err error) {
	err = database.Spare().Tx(ctx, func(tx *db.Tx) (err error) {
		rows, err = db.All(ctx, tx, scan, query, args...)
		return err
	})
	return rows, err
}
