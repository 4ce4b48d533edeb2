package health

import (
	"cmp"
	"slices"
	"time"

	"freshet/core/cluster"
	"freshet/core/outbox"
	"freshet/core/units"
)

// What has waited for less than this is simply on its way.
const (
	DeploymentPatience = time.Minute
	messagePatience    = 10 * time.Minute
)

func olderThan(t time.Time, age time.Duration) bool { return !t.IsZero() && time.Since(t) > age }

func (s State) serverProblems() (all []Problem) {
	if s.Disk.Low {
		reason := units.Size(s.Disk.Free) + " is free in the data folder"
		all = append(all, Problem{Kind: DiskLow, Title: "The disk is nearly full", Reason: reason, Page: "/tasks?sort=-size"})
	}
	if i := slices.IndexFunc(s.Nodes, func(n cluster.Member) bool { return n.PublicURL != s.Nodes[0].PublicURL }); i > 0 {
		reason := s.Nodes[0].PublicURL + " and " + s.Nodes[i].PublicURL
		all = append(all, Problem{Kind: NodesDiffer, Title: "The nodes' public URLs differ", Reason: reason, Page: "/api/nodes"})
	}
	return all
}

func (s State) syncProblems() (all []Problem) {
	for _, j := range s.FailedSyncs {
		all = append(all, Problem{SyncFailed, j.ID, "A sync failed", j.Title() + ": " + cmp.Or(j.Reason, j.Warning), j.Ended, "/syncs/" + j.ID})
	}
	return all
}

func (s State) destinationProblems() (all []Problem) {
	for _, d := range s.Destinations {
		all = append(all, problemsAt(d)...)
	}
	return all
}

func problemsAt(d outbox.Status) (all []Problem) {
	add := func(kind Kind, title, reason string, since time.Time) {
		all = append(all, Problem{kind, d.Name, title, reason, since, "/destinations/" + d.Name})
	}
	switch {
	case d.Removed():
		add(DestinationRemoved, "The destination "+d.Name+" was removed", units.Counted(d.Waiting+d.Parked, "message")+" unsent; configure it again, or dismiss them", time.Time{})
		return all
	case !d.PausedSince.IsZero():
		add(DestinationPaused, "The destination "+d.Name+" is paused", units.Counted(d.Waiting, "message")+" waiting: "+d.Error, d.PausedSince)
	case olderThan(d.Oldest, messagePatience):
		add(MessagesLate, "Messages for "+d.Name+" are late", units.Counted(d.Waiting, "message")+" waiting", d.Oldest)
	}
	// The ledger's topics have no events, and their parked messages count as parked deployments.
	if d.Parked > 0 && len(d.Events) > 0 {
		add(MessagesParked, units.Counted(d.Parked, "message")+" parked", d.Name+" refuses them as they are", time.Time{})
	}
	return all
}

func (s State) ledgerProblems() (all []Problem) {
	for _, c := range s.Catalysts {
		if c.Error != "" {
			all = append(all, Problem{Kind: CatalystFailing, Subject: c.URL, Title: "A catalyst is failing", Reason: c.URL + ": " + c.Error, Page: "/deployments#catalysts"})
		}
	}
	add := func(kind Kind, n int64, state, reason string, since time.Time) {
		if n > 0 {
			all = append(all, Problem{kind, "", units.Counted(n, "deployment") + " " + state, reason, since, "/deployments?state=" + state + "#deployments"})
		}
	}
	d := s.Deployments
	add(DeploymentsParked, d.Parked, "parked", "a file is lost or a message cannot be sent; replay once that is mended, or dismiss", time.Time{})
	add(DeploymentsHeld, d.Held, "held", "no topic is set, so nothing is published; set sns-arn or events-sns-arn", time.Time{})
	if olderThan(d.OldestMoving, DeploymentPatience) {
		add(DeploymentsLate, d.Outstanding()-d.Parked-d.Held, "stranded", "waiting for files or for a topic", d.OldestMoving)
	}
	return all
}

func (s State) accessProblems() []Problem {
	if !s.Suspended.Any() {
		return nil
	}
	return []Problem{{Kind: AccessSuspended, Title: "Access is suspended since a restore", Reason: s.Suspended.String() + " wait for an admin to reinstate them", Page: "/users"}}
}
