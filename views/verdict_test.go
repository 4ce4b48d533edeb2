package views

import (
	"strings"
	"testing"
	"time"

	"freshet/core/extract"
	"freshet/core/ledger"
	"freshet/core/outbox"
)

func TestEverythingIsFreshOnlyIfEveryTaskIs(t *testing.T) {
	for state, want := range map[extract.State]string{
		extract.Ready: "Everything is fresh", extract.Building: "No problems; 1 task still being built", extract.Paused: "Fresh, except for 1 task paused or expired",
	} {
		var s Status
		s.Tasks = []extract.Extract{{State: extract.Ready}, {State: state}}
		s.Tasks[0].DataTime, s.Tasks[1].DataTime = time.Now(), time.Now()
		if got, _ := s.verdict(); got != want {
			t.Errorf("with a task that is %s: %q", state, got)
		}
	}
}

func TestTheTimelineIsInOrderOfTime(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	d := ledger.Detail{
		Deployment: ledger.Deployment{Claimed: at(1), Stored: at(2), Replayed: at(5)},
		Deliveries: []outbox.Record{
			{Destination: "c", State: outbox.Waiting, Created: at(2)}, {Destination: "b", State: outbox.Sent, Sent: at(6)}, {Destination: "a", State: outbox.Sent, Sent: at(3)},
		},
		Dismissals: []outbox.Dismissal{{At: at(4)}},
	}
	var steps []string
	for _, s := range timeline(d) {
		steps = append(steps, s.what)
	}
	if got := strings.Join(steps, ", "); got != "Claimed, Stored, Sent to the a topic, Dismissed, Replayed, Sent to the b topic, Waiting for the c topic" {
		t.Error(got)
	}
}
