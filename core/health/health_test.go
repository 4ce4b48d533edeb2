package health

import (
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/core/auth"
	"freshet/core/cluster"
	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/core/ledger"
	"freshet/core/outbox"
)

func tasks(changes ...func(*extract.Extract)) (s State) {
	for _, change := range changes {
		e := extract.Extract{State: extract.Ready}
		e.DataTime, e.Interval, e.Current.Number, e.Sources = time.Now(), time.Minute, 1, "land"
		change(&e)
		s.Tasks = append(s.Tasks, e)
	}
	return s
}

func kindsOf(problems []Problem) string {
	var names []string
	for _, p := range problems {
		names = append(names, p.Kind.Name)
	}
	return strings.Join(names, " ")
}

func TestEachStateGivesItsProblems(t *testing.T) {
	old := time.Now().Add(-time.Hour)
	fresh := func(*extract.Extract) {}
	paused := func(e *extract.Extract) { e.State, e.Error = extract.Paused, "from before" }
	noDiffs := func(e *extract.Extract) { e.Delays.Diffs.Source, e.Delays.Diffs.Error = "land", "404" }
	hook := func(s outbox.Status) State {
		s.Kind, s.Events = "webhook", []string{extract.Changed}
		return State{Destinations: []outbox.Status{s}}
	}
	seen := map[Kind]bool{}
	for i, c := range []struct {
		want  string
		state State
	}{
		{"", State{}},
		{"", tasks(fresh, paused)},
		{"tasks_stopped", tasks(paused, func(e *extract.Extract) { e.State = extract.Expired })},
		{"task_failed task_behind task_unstored", tasks(
			func(e *extract.Extract) { e.DataTime, e.StoreError = old, "denied" }, func(e *extract.Extract) { e.State = extract.Failed })},
		{"task_unbuilt", tasks(func(e *extract.Extract) { e.State, e.Error = extract.Building, "502" })},
		{"task_queued", tasks(func(e *extract.Extract) { e.State, e.Delays.Download = extract.Building, "far" })},
		{"", tasks(func(e *extract.Extract) { e.State, e.Delays.Download = extract.Pending, "land" })},
		{"daily_diffs_failing", tasks(noDiffs, noDiffs)},
		{"sync_failed sync_failed", State{FailedSyncs: make([]filesync.Job, 2)}},
		{"access_suspended", State{Suspended: auth.Suspended{Keys: 1}}},
		{"catalyst_failing", State{Catalysts: []ledger.Catalyst{{}, {Error: "502"}}}},
		{"", State{Deployments: ledger.Summary{Stranded: 2, Dismissed: 1, OldestMoving: time.Now()}}},
		{"deployments_held", State{Deployments: ledger.Summary{Stranded: 1, Held: 1}}},
		{"deployments_parked deployments_late", State{Deployments: ledger.Summary{Stranded: 2, Parked: 1, OldestMoving: old}}},
		{"destination_paused messages_parked", hook(outbox.Status{PausedSince: old, Oldest: old, Parked: 1})},
		{"messages_late", hook(outbox.Status{Oldest: old})},
		{"destination_removed", State{Destinations: []outbox.Status{{Waiting: 1, PausedSince: old}}}},
		{"disk_low nodes_differ", State{Disk: extract.Disk{Low: true}, Nodes: []cluster.Member{{PublicURL: "a"}, {PublicURL: "b"}}}},
	} {
		problems := c.state.Problems()
		if got := kindsOf(problems); got != c.want {
			t.Errorf("case %d gives %q, want %q", i, got, c.want)
		}
		for _, p := range problems {
			seen[p.Kind] = true
		}
	}
	if len(seen) != len(Kinds) || slices.ContainsFunc(Kinds, func(k Kind) bool { return !seen[k] }) {
		t.Errorf("the cases give %v, and the metrics know %v", seen, Kinds)
	}
}

func TestAVisitorLearnsOnlyThatThereIsMore(t *testing.T) {
	one := tasks(func(e *extract.Extract) { e.State = extract.Failed })
	if got := kindsOf(ForVisitor(one.Problems())); got != "task_failed" {
		t.Errorf("with nothing to hide: %s", got)
	}
	many := one
	one.Deployments.Held, many.FailedSyncs, many.Disk.Low = 1, make([]filesync.Job, 3), true
	if a, b := ForVisitor(one.Problems()), ForVisitor(many.Problems()); !slices.Equal(a, b) || kindsOf(a) != "hidden task_failed" {
		t.Errorf("a visitor sees %+v and %+v", a, b)
	}
}
