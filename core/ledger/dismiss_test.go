package ledger

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"freshet/core/demo/standin"
	"freshet/core/fault"
	"freshet/core/outbox"
	"freshet/core/testenv"
)

var note = outbox.Note{Who: "Ana", Address: "127.0.0.1", Reason: "gone for good"}

func (r *rig) awaitReason(e *standin.Entity, part string) {
	r.Helper()
	testenv.Eventually(r, func() string {
		d, _ := r.Get(r.Context(), e.ID) // it may have no row yet
		return testenv.Unless(strings.Contains(d.Reason, part), "it is %s: %q", d.State, d.Reason)
	})
}

func (r *rig) expectDismissed(e *standin.Entity) {
	r.Helper()
	if d := r.detail(e); d.State != Dismissed || len(d.Dismissals) != 1 || d.Dismissals[0].Note != note || d.Dismissals[0].At.IsZero() {
		r.Errorf("detail: %+v", d)
	}
}

func TestADismissedDeploymentStaysStrandedUntilItIsTakenUp(t *testing.T) {
	each(t, func(r *rig) {
		lost, failing, fine := scene(1), scene(2), scene(3)
		mend := r.a.Break(failing.ID, standin.CatalystFault{Status: http.StatusBadGateway})
		r.a.Deploy(lost, failing, fine)
		r.a.Forget(lost.Content[0])
		r.start()
		r.expect(1, 2, 1, 1, 1)
		r.awaitReason(failing, "502")
		if _, err := r.Dismiss(r.Context(), fine.ID, note); fault.CodeOf(err) != fault.Conflict {
			r.Errorf("dismissing a published one: %v", err)
		}
		for _, e := range []*standin.Entity{lost, failing, lost} {
			must(r.Dismiss(r.Context(), e.ID, note))
		}
		mend()
		r.start()
		if n := must(r.ReplayParked(r.Context())); n != 0 {
			r.Errorf("replayed %d", n)
		}
		r.expectDismissed(lost)
		r.expectDismissed(failing)
		if s := must(r.Summary(r.Context())); s != (Summary{Total: 3, Published: 1, Stranded: 2, Dismissed: 2}) {
			r.Errorf("summary: %+v", s)
		}
		r.b.Deploy(lost)
		must(r.ReplaySeen(r.Context(), failing.ID, 0))
		r.expect(3, 0, 0, 3, 3)
	})
}

func TestARemovedTopicsMessagesAreDismissedWithTheirDeployments(t *testing.T) {
	each(t, func(r *rig) {
		e := scene(1)
		r.sns.DeleteTopic(r.topics[EventTopic])
		r.a.Deploy(e)
		r.start()
		r.expect(0, 1, 0, 1, 0)
		r.awaitReason(e, "event: NotFound")
		if n := must(r.outbox.Dismiss(r.Context(), EventTopic, note)); n != 0 {
			r.Errorf("%d were dismissed that only wait", n)
		}
		r.config.Topics = []string{DeploymentTopic}
		r.start()
		if n := must(r.outbox.Dismiss(r.Context(), EventTopic, note)); n != 1 || len(must(r.outbox.Statuses(r.Context()))) != 1 {
			r.Errorf("dismissed %d, leaving %+v", n, must(r.outbox.Statuses(r.Context())))
		}
		r.expectDismissed(e)
		if s := must(r.outbox.Status(r.Context(), EventTopic)); !s.Removed() {
			r.Errorf("status: %+v", s)
		}
		r.sns.CreateTopic("two.fifo")
		r.config.Topics = []string{DeploymentTopic, EventTopic}
		r.start()
		must(r.ReplaySeen(r.Context(), e.ID, 0))
		r.expect(1, 0, 0, 1, 1)
	})
}

func TestRetryingATopicMovesItsParkedDeployments(t *testing.T) {
	each(t, func(r *rig) {
		r.maxBytes = 10
		r.a.Deploy(scene(1))
		r.start()
		testenv.Eventually(r, func() string {
			all := must(r.outbox.Statuses(r.Context()))
			return testenv.Unless(all[0].Parked+all[1].Parked == 2, "the topics are %+v", all)
		})
		r.maxBytes = 0
		r.start()
		must(r.outbox.Retry(r.Context(), DeploymentTopic))
		r.expect(0, 1, 1, 1, 0)
		r.awaitReason(scene(1), "event: ")
		must(r.outbox.Retry(r.Context(), EventTopic))
		r.expect(1, 0, 0, 1, 1)
		if o := must(r.LastReplay(r.Context(), time.Time{})); o != (ReplayOutcome{At: o.At, Published: 1}) {
			r.Errorf("outcome: %+v", o)
		}
	})
}
