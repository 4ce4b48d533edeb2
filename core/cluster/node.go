// Package cluster knows the processes that share a database and a data folder: this
// node's own folder, which others are alive, which of them leads, and how a node that
// the others have given up is kept from writing.
//
// On SQLite there is one node, which holds the whole data folder. The locks on
// folders die with the process.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/gofrs/flock"

	"freshet/core/db"
)

// Node is this process. It is safe for concurrent use once it has joined.
type Node struct {
	DB        *db.DB
	Dir       NodeDir
	PublicURL string        // to be compared with the other nodes'
	Heartbeat time.Duration // between its signs of life

	locks []*flock.Flock
	loss  Loss
	view  atomic.Pointer[view]
}

// Open creates the data folder if need be, takes a folder in it, and opens the database.
func Open(ctx context.Context, databaseURL, dataDir string) (*Node, error) {
	n := &Node{Heartbeat: time.Second}
	n.view.Store(&view{})
	if err := n.open(ctx, databaseURL, dataDir); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) open(ctx context.Context, databaseURL, dataDir string) (err error) {
	if err := os.MkdirAll(dataDir, 0o750); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	if err := n.lockDataDir(ctx, dataDir, databaseURL != ""); err != nil {
		return err
	}
	if err := n.takeDir(dataDir); err != nil {
		return err
	}
	n.DB, err = db.Open(ctx, databaseURL, dataDir, n.checkForLoss)
	return err
}

// Close closes the database and then gives up the locks.
func (n *Node) Close() (err error) {
	if n.DB != nil {
		err = n.DB.Close()
	}
	for _, lock := range slices.Backward(n.locks) {
		err = errors.Join(err, lock.Close())
	}
	return err
}

// Ready fails unless this node is a member and can reach the database.
func (n *Node) Ready(ctx context.Context) error {
	if len(n.Members()) == 0 {
		return ErrStale
	}
	_, err := db.One[int](ctx, n.DB, `SELECT 1`)
	return err
}

// Member is a node that shares the work, as its row in the table nodes has it.
type Member struct {
	ID              string // new each time that it joins
	Host, PublicURL string
	Joined          time.Time
	Dir             NodeDir
}

// view is what a node knows of all members, itself included.
type view struct {
	me           string
	members      []Member // the leader first
	leadingSince time.Time
}

func (v *view) has(id string) bool {
	return slices.ContainsFunc(v.members, func(m Member) bool { return m.ID == id })
}

// Members returns those that are alive, the leader first. There are none while this
// node is not among them.
func (n *Node) Members() []Member { return n.view.Load().members }

// LeadingSince returns when this node became the leader, or the zero time. The node
// that joined first leads until it stops or is given up, so there are never two
// that can write.
func (n *Node) LeadingSince() time.Time { return n.view.Load().leadingSince }

// Leads reports whether this node is the leader.
func (n *Node) Leads() bool { return !n.LeadingSince().IsZero() }

// Owns gives each key to one node, and moves few when nodes come and go. For a
// moment two may disagree, so it is no lock.
func (n *Node) Owns(key int64) bool {
	now := n.view.Load()
	if len(now.members) < 2 {
		return len(now.members) == 1
	}
	weight := func(m Member) uint64 { return xxhash.Sum64String(m.Dir.ID + strconv.FormatInt(key, 10)) }
	return slices.MaxFunc(now.members, func(a, b Member) int { return cmp.Compare(weight(a), weight(b)) }).ID == now.me
}
