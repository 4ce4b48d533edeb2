package outbox

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/demo/standin"
	"freshet/core/fault"
	"freshet/core/testenv"
)

// spoilEntries fails the entries with a body so many times, and returns a
// function that lists the body of every entry seen.
func (r *rig) spoilEntries(body string, times int, f standin.SNSFault) func() []string {
	var mu sync.Mutex
	var seen []string
	r.sns.Intercept(standin.SNSHooks{Entry: func(_ string, m standin.SNSMessage) standin.SNSFault {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, m.Body)
		if m.Body != body || times == 0 {
			return standin.SNSFault{}
		}
		times--
		return f
	}})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

var serverFault = standin.SNSFault{Code: "InternalError", Text: "try again", Status: 500}

func TestOnlyTheEntryThatFailedInsideA200IsSentAgain(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.start(r.topic("topic"))
		for name, c := range map[string]struct {
			fault    standin.SNSFault
			attempts int
		}{
			"failed":      {serverFault, 3},
			"unmentioned": {standin.SNSFault{LoseReply: true}, 3},
			"throttled":   {standin.SNSFault{Code: "Throttled"}, 1},
			"encrypted":   {standin.SNSFault{Code: "KMSAccessDenied"}, 1},
		} {
			seen := r.spoilEntries(name, 2, c.fault)
			r.add("topic", messages("first", name, "third")...)
			r.drained("topic")
			same(t, "entries", seen(), "first", name, "third", name, name)
			if d := r.history(name)[0]; d.State != Sent || d.Attempts != c.attempts {
				t.Errorf("%+v", d)
			}
		}
	})
}

func TestEntryThatKeepsFailingWaitsAloneUntilReplayed(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.config.Backoff = time.Hour
		topic := r.topic("topic")
		r.spoilEntries("bad", 1, serverFault)
		r.start(topic)
		r.add("topic", messages("bad", "a")...)
		testenv.Eventually(r.t, func() string { return testenv.Unless(r.history("bad")[0].Attempts == 1, "no attempt") })
		r.add("topic", messages("b")...)
		testenv.Eventually(r.t, func() string { return testenv.Unless(r.history("b")[0].State == Sent, "no later message") })
		if d, s := r.history("bad")[0], r.status("topic"); d.State != Waiting || d.Error != "InternalError: try again" || !s.PausedSince.IsZero() {
			t.Errorf("%+v, %+v", d, s)
		}
		if n := r.replay("a", "bad", "bad", "none"); n != 1 {
			t.Errorf("%d replayed", n)
		}
		r.drained("topic")
		same(t, "messages", r.bodies(topic), "a", "b", "bad")
	})
}

func TestRequestsArePackedByBytesAndAnOversizedMessageBlocksNothing(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic := r.topic("topic")
		r.start(topic)
		var large []Message
		for _, name := range names(10) {
			large = append(large, message(name, strings.Repeat("é", 15_000)))
		}
		r.add("topic", large...)
		if r.drained("topic"); r.sns.Requests() != 2 {
			t.Errorf("%d requests for ten messages of 30,000 bytes", r.sns.Requests())
		}
		r.add("topic", slices.Insert(large, 3, message("huge", strings.Repeat("x", 300_000)))...)
		if s := r.drained("topic"); s.Parked != 1 || r.sns.Requests() != 4 || r.sns.Count(topic.SNS) != 20 {
			t.Errorf("%d requests, %d messages, %+v", r.sns.Requests(), r.sns.Count(topic.SNS), s)
		}
		testenv.Eventually(t, func() string { // the rig takes note just after the commit
			_, parked := r.results()
			return testenv.Unless(parked["huge"] == "topic: the message has 300000 bytes, over the limit of 262144", "parked: %v", parked)
		})
	})
}

func TestAttributesCountTowardsTheLimitAndArriveExactly(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic, attributes := r.topic("topic"), map[string]string{"type": "a&b=é %", "priority": "1"}
		room := snsMaxBytes - len("typeStringa&b=é %priorityString1")
		fits, over := message("fits", strings.Repeat("x", room)), message("over", strings.Repeat("x", room+1))
		fits.Attributes, over.Attributes = attributes, attributes
		r.start(topic)
		r.add("topic", fits, over)
		r.drained("topic")
		got := r.sns.Messages(topic.SNS)
		if len(got) != 1 || r.sns.Requests() != 1 || r.history("over")[0].State != Parked {
			t.Fatalf("%d messages in %d requests", len(got), r.sns.Requests())
		}
		if m := got[0]; !maps.Equal(m.Attributes, attributes) || m.GroupID+m.DeduplicationID != "" {
			t.Errorf("attributes %v, group %q, deduplication id %q", m.Attributes, m.GroupID, m.DeduplicationID)
		}
	})
}

func TestMessageThatAWSWouldDropIsParkedWithoutARequest(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.start(r.topic("topic"))
		cases := []struct{ body, name, value, reason string }{
			{"{}", "subType", "sce\tne", `"subType" holds a control character: "sce\tne"`},
			{"{}", "subType", "a\x00", "control character"},
			{"{}", "subType", "", `"subType" is empty`},
			{"{}", "subType", "\xff", "not valid UTF-8"},
			{"{}", "AWS.x", "v", "name that AWS forbids"},
			{"{}", "a b", "v", "name that AWS forbids"},
			{"", "a", "v", "message is empty"},
			{"\xff", "a", "v", "not valid UTF-8"},
			{"a\x00", "a", "v", "U+0000"},
			{"a\uffff", "a", "v", "U+FFFF"},
		}
		for i, subject := range names(len(cases)) {
			c := cases[i]
			m := message(subject, c.body)
			m.Attributes = map[string]string{c.name: c.value}
			r.add("topic", m)
			r.drained("topic")
			if d := r.history(subject)[0]; d.State != Parked || !strings.Contains(d.Error, c.reason) {
				t.Errorf("%+q: %+v", c, d)
			}
		}
		page, err := r.Parked(t.Context(), "topic", db.Page{Limit: 2, Offset: 1})
		r.must(err)
		if len(page) != 2 || page[0].Subject != "m0008" || r.sns.Requests() != 0 {
			t.Errorf("%d requests; parked: %+v", r.sns.Requests(), page)
		}
	})
}

func TestRefusedRequestIsSplitUntilTheBadMessageIsAlone(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic := r.topic("topic")
		r.start(topic)
		for i, f := range []standin.SNSFault{
			{Code: "BatchRequestTooLong"},
			{Code: "InvalidParameter", Text: "Invalid parameter: Message too long"},
			{Code: "InvalidParameter", Text: "no reason given"},
		} {
			r.sns.Intercept(standin.SNSHooks{Request: func(_ string, batch []standin.SNSMessage) standin.SNSFault {
				if slices.ContainsFunc(batch, func(m standin.SNSMessage) bool { return m.Body == "m0006" }) {
					return f
				}
				return standin.SNSFault{}
			}})
			r.add("topic", messages(names(10)...)...)
			r.drained("topic")
			if d := r.history("m0006")[i]; d.State != Parked || !strings.Contains(d.Error, f.Code) || r.sns.Count(topic.SNS) != 9*(i+1) {
				t.Errorf("%+v: %d messages, %+v", f, r.sns.Count(topic.SNS), d)
			}
		}
	})
}

func TestParkedMessagesAreSentWhenReplayed(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic := r.topic("topic")
		strict, other := topic, message("other", "other")
		strict.MaxBytes, other.Event = 3, "other event"
		r.start(strict)
		r.add("topic", append(messages("first", "second"), other)...)
		r.drained("topic")

		r.start(topic)
		r.replay("first")
		r.drained("topic")
		if n, err := r.Retry(t.Context(), "topic"); n != 2 || err != nil {
			t.Errorf("retry: %d, %v", n, err)
		}
		r.drained("topic")
		if o, err := r.LastRetry(t.Context(), "topic", time.Time{}); o.Sent != 2 || !o.Ended() || o.Error != "" || err != nil {
			t.Errorf("outcome: %+v, %v", o, err)
		}
		same(t, "messages", r.bodies(topic), "first", "second", "other")
		r.stop() // the rig takes note just after the commit
		sent, _ := r.results()
		same(t, "reported", sent, "first", "second")
		if _, err := r.Retry(t.Context(), "none"); fault.CodeOf(err) != fault.NotFound {
			t.Errorf("replay at an unknown name: %v", err)
		}
	})
}

func TestFIFOKeepsTheOrderOfASubjectAndHoldsUpNoOther(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic := r.topic("topic.fifo")
		r.spoilEntries("a1", 3, serverFault)
		r.start(topic)
		r.add(topic.Name, message("a", "a1"), message("a", "a2"), message("b", "b1"), message("a", "a3"))
		r.drained(topic.Name)
		same(t, "messages", r.bodies(topic), "b1", "a1", "a2", "a3")
		if m := r.sns.Messages(topic.SNS)[1]; m.GroupID != "a" || m.DeduplicationID != "a-a1" {
			t.Errorf("%+v", m)
		}

		long := strings.Repeat("x", 200)
		r.add(topic.Name, message(long, "1"), message(long, "2"), message("two words\x00", "3"), Message{Event: event, Body: []byte("4")})
		if s := r.drained(topic.Name); s.Parked != 0 || r.sns.Count(topic.SNS) != 8 {
			t.Errorf("%d messages after ill-formed ids, %+v", r.sns.Count(topic.SNS), s)
		}
	})
}
