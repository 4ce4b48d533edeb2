package views

import (
	"cmp"
	"slices"
	"time"

	"freshet/core/ledger"
	"freshet/core/outbox"
)

// timelineStep is a line of a deployment's timeline.
type timelineStep struct {
	tone   tone
	what   string
	when   time.Time // zero for what is still going on
	detail string
}

// timeline gives what has happened in order of time, then what is going on, then what is due.
func timeline(d ledger.Detail) []timelineStep {
	steps := []timelineStep{{good, "Claimed", d.Claimed, ""}}
	add := func(t tone, what string, when time.Time, detail string) {
		if !when.IsZero() {
			steps = append(steps, timelineStep{t, what, when, detail})
		}
	}
	add(good, "Stored", d.Stored, "")
	add(quiet, "Replayed", d.Replayed, "")
	var due []timelineStep
	for _, f := range d.Downloads {
		failure := f.Server + ", after " + counted(f.Attempts, "attempt") + ": " + f.Error
		switch {
		case f.Due.IsZero() && f.Error == "":
			add(bad, "Download given up", cmp.Or(f.Tried, d.Claimed), f.Server)
		case f.Due.IsZero():
			add(bad, "Download given up", cmp.Or(f.Tried, d.Claimed), failure)
		case f.Attempts > 0:
			due = append(due, timelineStep{warn, "Next download", f.Due, failure})
		default:
			due = append(due, timelineStep{busy, "Downloading", time.Time{}, f.Server})
		}
	}
	for _, r := range d.Deliveries {
		switch topic := "the " + r.Destination + " topic"; r.State {
		case outbox.Sent:
			add(good, "Sent to "+topic, r.Sent, "")
		case outbox.Parked:
			add(bad, "Parked for "+topic, r.Tried, r.Error)
		case outbox.Dismissed:
			add(quiet, "Not sent to "+topic, cmp.Or(r.Tried, r.Created), r.Error)
		default:
			due = append(due, timelineStep{cmp.Or(warn.when(r.Error != ""), busy), "Waiting for " + topic, time.Time{}, r.Error})
		}
	}
	for _, dismissal := range d.Dismissals {
		add(quiet, "Dismissed", dismissal.At, "By "+dismisser(dismissal)+": "+dismissal.Reason)
	}
	add(good, "Published", d.Published, "")
	byTime := func(a, b timelineStep) int { return a.when.Compare(b.when) }
	slices.SortStableFunc(steps, byTime)
	slices.SortStableFunc(due, byTime)
	return append(steps, due...)
}
