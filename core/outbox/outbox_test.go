package outbox

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/cluster/clustertest"
	"freshet/core/db"
	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

func TestAnnounceReachesSubscribersOnlyIfItCommits(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		one, two, other := r.topic("one"), r.topic("two"), r.topic("other")
		one.Events, two.Events, other.Events = []string{event}, []string{"more", event}, []string{"more"}
		r.start(one, two, other)
		for body, outcome := range map[string]error{"kept": nil, "undone": errors.New("undone")} {
			err := r.database.Tx(t.Context(), func(tx *db.Tx) error {
				r.must(r.Announce(t.Context(), tx, message("a", body)))
				return outcome
			})
			if !errors.Is(err, outcome) {
				t.Fatal(err)
			}
		}
		for _, d := range []Destination{one, two} {
			r.drained(d.Name)
			same(t, d.Name, r.bodies(d), "kept")
		}
		if r.drained("other"); r.sns.Requests() != 2 || !r.Wants(event) || r.Wants("less") {
			t.Errorf("%d requests", r.sns.Requests())
		}
	})
}

func TestNilOutboxHasNoSubscribers(t *testing.T) {
	var o *Outbox
	if err := o.Announce(t.Context(), nil, message("a", "a")); err != nil || o.Wants(event) {
		t.Errorf("error %v, wants %v", err, o.Wants(event))
	}
}

func TestSubjectIsReportedOnceWhenEveryDestinationHasIt(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		all := names(1100)
		r.open(r.topic("one"), r.topic("two"), r.missingTopic("late"))
		r.add("one", messages(all...)...)
		r.add("two", messages(all...)...)
		r.add("late", messages(all[0])...)
		r.run()
		r.drained("one")
		r.drained("two")
		r.stop()
		sent, _ := r.results()
		same(t, "reported", sent, all[1:]...)

		r.start(r.topic("late"))
		r.drained("late")
		r.stop()
		sent, _ = r.results()
		same(t, "reported", sent, all...)
	})
}

func TestFailureToRecordRepeatsNoMessage(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic := r.topic("topic")
		r.open(topic)
		var calls atomic.Int64
		r.OnResults(event, func(context.Context, *db.Tx, Results) error {
			if calls.Add(1) <= 3 {
				return errors.New("the disk is full")
			}
			return nil
		})
		r.run()
		r.add("topic", message("a", "a"))
		if r.drained("topic"); calls.Load() != 4 {
			t.Errorf("%d calls", calls.Load())
		}
		same(t, "messages", r.bodies(topic), "a")
	})
}

func TestRowWithALowerIDThatCommitsLateIsSent(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic := r.topic("topic")
		r.start(topic)
		for _, id := range []string{"2000", "1000"} {
			_, err := r.database.Exec(t.Context(), `UPDATE outbox_sequence SET used = `+id)
			r.must(err)
			r.add("topic", message(id, id))
			r.drained("topic")
		}
		same(t, "messages", r.bodies(topic), "2000", "1000")
	})
}

func TestStaleAttemptCannotUndoASentRow(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic := r.topic("topic")
		r.open(topic)
		r.add("topic", message("a", "a"))
		stale := r.senders[0]
		loaded, err := stale.load(t.Context())
		r.must(err)
		r.start(topic)
		r.drained("topic")
		want := r.history("a")

		for _, v := range []verdict{refused, deferred, unavailable, accepted} {
			loaded[0].result = result{v, "stale"}
			r.must(stale.record(t.Context(), &pass{messages: loaded}))
			same(t, "history", r.history("a"), want...)
		}
		r.stop()
		sent, parked := r.results()
		if s := r.drained("topic"); want[0].State != Sent || len(sent) != 1 || len(parked) != 0 {
			t.Errorf("sent %v, parked %v, %+v", sent, parked, s)
		}
	})
}

func version(subject, body string) Message {
	m := message(subject, body)
	m.Collapse = true
	return m
}

func TestVersionsBehindAnOutageCollapseToTheNewest(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic, other := r.missingTopic("topic"), version("a", "other event")
		other.Event = "other"
		r.start(topic, r.missingTopic("elsewhere"))
		r.add("elsewhere", version("a", "a1"))
		r.add("topic", version("a", "a1\x00"), version("b", "b1"), other)
		testenv.Eventually(r.t, func() string { return testenv.Unless(r.status("topic").Parked == 1, "no parked version") })
		r.add("topic", version("a", "a2"))
		r.add("topic", version("a", "a3"), version("a", "a4"))
		if s := r.paused("topic"); s.Waiting != 3 || s.Parked != 0 || r.status("elsewhere").Waiting != 1 {
			t.Errorf("status: %+v", s)
		}
		r.stop() // or a probe with an older version may still be on its way
		r.start(r.topic("topic"))
		r.drained("topic")
		same(t, "messages", sorted(r.bodies(topic)), "a4", "b1", "other event")
	})
}

func TestVersionReplacedOnItsWayIsNotRetriedAndDoesNotStandForTheNewer(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic := r.topic("topic")
		r.start(topic)
		for _, f := range []standin.SNSFault{serverFault, {}} {
			arrived, proceed := make(chan struct{}), make(chan struct{})
			r.sns.Intercept(standin.SNSHooks{Entry: func(_ string, m standin.SNSMessage) standin.SNSFault {
				if m.Body != "old" {
					return standin.SNSFault{}
				}
				close(arrived)
				<-proceed
				return f
			}})
			r.add("topic", version("a", "old"))
			<-arrived
			r.add("topic", version("a", "new"))
			close(proceed)
			r.drained("topic")
		}
		same(t, "messages", r.bodies(topic), "new", "old", "new")
	})
}

func TestOnlySentRowsArePruned(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.start(r.topic("topic"), r.missingTopic("missing"))
		r.add("missing", message("waiting", "a"))
		r.add("topic", append(messages(names(listLength+1)...), message("parked", ""))...)
		r.drained("topic")
		for _, c := range []struct {
			keep time.Duration
			rows int64
		}{{time.Hour, listLength + 3}, {time.Nanosecond, 2}} {
			r.config.Keep = c.keep
			r.open()
			r.must(r.prune(t.Context()))
			if n := r.count("outbox_deliveries"); n != c.rows || r.count("outbox_bodies") != 2 {
				t.Errorf("%d rows kept for %v, want %d", n, c.keep, c.rows)
			}
		}
	})
}

func TestDestinationWithNoKeysPauses(t *testing.T) {
	t.Parallel()
	r := newRig(t, clustertest.Open(t, "", t.TempDir()))
	topic := r.topic("topic")
	topic.AccessKeyID, topic.SecretAccessKey = "", ""
	r.start(topic)
	r.add("topic", message("a", "a"))
	if s := r.paused("topic"); !strings.Contains(s.Error, "credentials") || s.Waiting != 1 || r.sns.Requests() != 0 {
		t.Errorf("status: %+v", s)
	}
}

func TestAVersionThatReplacesAnotherKeepsItsNewsAndItsAge(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.open(r.topic("topic"))
		r.add("topic", version("a", "1"))
		oldest, second := r.status("topic").Oldest, version("a", "2")
		second.Absorb = func(replaced []byte) []byte { return append(replaced, "+2"...) }
		if r.add("topic", second); !r.status("topic").Oldest.Equal(oldest) {
			t.Errorf("the oldest has waited since %v, want %v", r.status("topic").Oldest, oldest)
		}
		r.run()
		r.drained("topic")
		same(t, "messages", r.bodies(r.senders[0].to), "1+2")
	})
}

func TestWithdrawingTheLastMessageEndsAPause(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.start(r.missingTopic("topic"))
		r.add("topic", version("a", "1"))
		r.paused("topic")
		r.must(r.database.Tx(t.Context(), func(tx *db.Tx) error { return r.Withdraw(t.Context(), tx, event, "a") }))
		r.stop()
		if s := r.drained("topic"); !s.PausedSince.IsZero() {
			t.Errorf("the status is %+v", s)
		}
	})
}
