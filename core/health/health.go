// Package health works out what needs attention, across all features. The overview, the
// API and the metrics all take their problems from here, so they cannot disagree.
package health

import (
	"cmp"
	"context"
	"slices"
	"time"

	"freshet/core/auth"
	"freshet/core/cluster"
	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/core/ledger"
	"freshet/core/outbox"
)

// Features is where problems come from.
type Features struct {
	Extracts *extract.Service
	Syncs    *filesync.Service
	Ledger   *ledger.Service
	Outbox   *outbox.Outbox
	Node     *cluster.Node
	Users    auth.Users
}

// State is all that decides the problems.
type State struct {
	Tasks        []extract.Extract
	Disk         extract.Disk
	Nodes        []cluster.Member
	FailedSyncs  []filesync.Job
	Deployments  ledger.Summary
	Catalysts    []ledger.Catalyst
	Destinations []outbox.Status
	Suspended    auth.Suspended
}

// Read is quick enough for a live page: it touches no store, and counts no large table.
func (f Features) Read(ctx context.Context) (s State, err error) {
	var errs [7]error
	s.Nodes = f.Node.Members()
	s.Tasks, errs[0] = f.Extracts.List(ctx, extract.Filter{})
	s.Disk, errs[1] = f.Extracts.Disk.Read()
	s.FailedSyncs, errs[2] = f.Syncs.Unmended(ctx)
	s.Deployments, errs[3] = f.Ledger.Summary(ctx)
	s.Catalysts, errs[4] = f.Ledger.Catalysts(ctx)
	s.Destinations, errs[5] = f.Outbox.Statuses(ctx)
	s.Suspended, errs[6] = f.Users.Suspended(ctx)
	return s, cmp.Or(errs[:]...)
}

// Problem is something that needs attention.
type Problem struct {
	Kind          Kind
	Subject       string // tells it from others of its kind
	Title, Reason string
	Since         time.Time // zero if that is not known
	Page          string    // that has more, below the public URL
}

// Problems returns all of them, the errors first.
func (s State) Problems() []Problem {
	all := slices.Concat(s.serverProblems(), s.accessProblems(), s.destinationProblems(), s.ledgerProblems(), s.syncProblems(), s.sourceProblems(), s.taskProblems())
	slices.SortStableFunc(all, func(a, b Problem) int { return cmp.Compare(a.Kind.Severity, b.Kind.Severity) })
	return all
}

// ForVisitor returns the problems that anyone may see. One entry, always the same, stands
// for all the others, so that it tells neither what they are nor how many.
func ForVisitor(all []Problem) []Problem {
	shown := slices.DeleteFunc(slices.Clone(all), func(p Problem) bool { return !p.Kind.Public })
	if len(shown) == len(all) {
		return shown
	}
	return slices.Insert(shown, 0, Problem{Kind: Hidden, Title: "There is more for an operator to see", Reason: "an admin can sign in for the details", Page: "/signin"})
}
