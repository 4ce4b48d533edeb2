package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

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

// ErrStale refuses a write for a node that the others have given up on.
var ErrStale = errors.New("this node was silent for too long, and its work has gone to others")

// Membership lasts from a node's joining until it leaves or is given up. On Postgres,
// call Beat and EvictSilent once each heartbeat.
type Membership struct {
	ID string

	node         *Node
	log          *slog.Logger
	steady, last atomic.Int64 // heartbeats in a row, and when the last was
}

// Join takes the place of whoever had this node's folder before.
func (n *Node) Join(ctx context.Context, log *slog.Logger) (*Membership, error) {
	host, _ := os.Hostname() // it is only shown
	m := &Membership{ID: rand.Text(), node: n, log: log}
	me := Member{m.ID, db.Text(host), n.PublicURL, time.Now(), n.Dir}
	if !n.DB.IsPostgres() {
		n.view.Store(&view{me.ID, []Member{me}, me.Joined})
		return m, nil
	}
	err := m.evict(ctx, `seat = $1`, me.Dir.ID)
	if err == nil {
		err = n.DB.Spare().Tx(ctx, func(tx *db.Tx) error { return insert(ctx, tx, me, n.DB.Process()) })
	}
	if err == nil {
		err = m.refresh(ctx)
	}
	if err != nil {
		m.Leave(ctx)
		return nil, fmt.Errorf("join the other nodes: %w", err)
	}
	return m, nil
}

func insert(ctx context.Context, tx *db.Tx, me Member, process string) error {
	// Rows must become visible in the order of their numbers, which picks the leader.
	if err := tx.Lock(ctx, "nodes"); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `INSERT INTO nodes (id, seat, seat_number, process, host, public_url, joined_at) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		me.ID, me.Dir.ID, me.Dir.Number, process, me.Host, me.PublicURL, me.Joined)
	return err
}

// Leave ends the membership, even if ctx has ended.
func (m *Membership) Leave(ctx context.Context) {
	defer m.node.view.Store(&view{})
	if m.node.DB.IsPostgres() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_, _ = m.node.DB.Spare().Exec(ctx, `DELETE FROM nodes WHERE id = $1`, m.ID) // or else its silence will tell
	}
}

// Fence returns a context whose writes commit only while the membership lasts. Each
// holds the node's row, so that it cannot be deleted before the commit.
func (m *Membership) Fence(ctx context.Context) context.Context {
	if !m.node.DB.IsPostgres() {
		return ctx
	}
	return db.WithPrecondition(ctx, func(ctx context.Context, tx *db.Tx) error {
		_, err := db.One[int](ctx, tx, `SELECT 1 FROM nodes WHERE id = $1 FOR KEY SHARE`, m.ID)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrStale
		}
		return err
	})
}

// Beat says that this node is alive, and learns which others are. It returns ErrStale
// once they have given this one up.
func (m *Membership) Beat(ctx context.Context) error {
	err := m.refresh(ctx)
	m.steady.Add(1)
	if err != nil || !m.beatRecently() {
		m.steady.Store(0)
	}
	m.last.Store(time.Now().UnixNano())
	return err
}

func (m *Membership) patience() time.Duration { return steadyAfter * m.node.Heartbeat }

func (m *Membership) beatRecently() bool {
	return time.Since(time.Unix(0, m.last.Load())) < m.patience()
}

func (m *Membership) refresh(ctx context.Context) error {
	members, err := onSpare[Member](ctx, m, `WITH beat AS (UPDATE nodes SET beat_at = now() WHERE id = $1)
		SELECT id, seat AS "dir.id", seat_number AS "dir.number", host, public_url, joined_at AS joined FROM nodes ORDER BY number`, m.ID)
	if err != nil {
		return err
	}
	before, now := m.node.view.Load(), &view{me: m.ID, members: members}
	if !now.has(m.ID) {
		return ErrStale
	}
	if members[0].ID == m.ID {
		now.leadingSince = cmp.Or(before.leadingSince, time.Now())
	}
	m.node.view.Store(now)
	for _, other := range members {
		if other.ID != m.ID && !before.has(other.ID) {
			m.compareSettings(other)
		}
	}
	return nil
}

func (m *Membership) compareSettings(other Member) {
	log := m.log.With("host", other.Host, "seat", other.Dir.Number)
	log.Info("sharing the work with another node")
	if other.PublicURL != m.node.PublicURL {
		log.Warn("another node has a different public URL; give all the same, since links and file headers name it", "theirs", other.PublicURL, "ours", m.node.PublicURL)
	}
	go func() { // a dead NFS server must not hold up the heartbeat
		if !m.node.Dir.Sees(other.Dir) {
			log.Warn("another node has a different data folder; extracts need one that all share")
		}
	}()
}

// EvictSilent gives up the nodes whose heartbeats have stopped.
func (m *Membership) EvictSilent(ctx context.Context) error {
	if !m.beatRecently() || m.steady.Load() < steadyAfter {
		return nil
	}
	return m.evict(ctx, `beat_at < now() - make_interval(secs => $1)`, (deadAfter * m.node.Heartbeat).Seconds())
}

// evict closes the nodes' connections first, since a frozen one keeps its locks.
func (m *Membership) evict(ctx context.Context, where string, arg any) error {
	_, err := onSpare[bool](ctx, m, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE application_name <> $2 AND application_name IN (SELECT process FROM nodes WHERE `+where+`)`, arg, m.node.DB.Process())
	hosts, deleteErr := onSpare[string](ctx, m, `DELETE FROM nodes WHERE `+where+` RETURNING host`, arg)
	for _, host := range hosts {
		m.log.Warn("a node has gone without a word; its work goes on here or elsewhere", "host", host)
	}
	if deleteErr != nil {
		return fmt.Errorf("give up a node: %w", cmp.Or(err, deleteErr))
	}
	return nil
}

// onSpare is db.All in a transaction of its own, on a spare connection.
func onSpare[T any](ctx context.Context, m *Membership, query string, args ...any) (rows []T, err error) {
	ctx, cancel := context.WithTimeout(ctx, m.patience())
	defer cancel()
	err = m.node.DB.Spare().Tx(ctx, func(tx *db.Tx) (err error) {
		rows, err = db.All[T](ctx, tx, query, args...)
		return err
	})
	return rows, err
}
