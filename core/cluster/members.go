package cluster

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
)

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
