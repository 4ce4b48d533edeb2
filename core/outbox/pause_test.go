package outbox

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/cluster/clustertest"
	"freshet/core/demo/standin"
	"freshet/core/fault"
	"freshet/core/testenv"
)

func (r *rig) refuseRequests(f standin.SNSFault) {
	r.sns.Intercept(standin.SNSHooks{Request: func(string, []standin.SNSMessage) standin.SNSFault { return f }})
}

func (r *rig) moreRequests(n int) {
	r.t.Helper()
	n += r.sns.Requests()
	testenv.Eventually(r.t, func() string { return testenv.Unless(r.sns.Requests() >= n, "no further requests") })
}

func TestMissingTopicLosesNothingAndRepeatsNothingOnTheOther(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.config.Backoff = time.Hour // only the restart can explain a second probe
		healthy, missing, all := r.topic("healthy"), r.missingTopic("missing"), names(600)
		r.start(healthy, missing)
		r.add("healthy", messages(all...)...)
		r.add("missing", messages(all...)...)
		r.drained("healthy")
		if s := r.paused("missing"); s.Waiting != 600 || s.Parked != 0 || s.Oldest.IsZero() || !strings.Contains(s.Error, "NotFound") {
			t.Errorf("status: %+v", s)
		}
		if last := r.history(all[599])[1]; last.State != Waiting || last.Attempts != 0 || !strings.Contains(last.Error, "Topic does not exist") {
			t.Errorf("a delivery behind the pause: %+v", last)
		}

		r.sns.CreateTopic("missing")
		r.start(healthy, missing)
		if s := r.drained("missing"); !s.PausedSince.IsZero() || s.Error != "" || !s.Oldest.IsZero() || s.LastSent.IsZero() {
			t.Errorf("status: %+v", s)
		}
		same(t, "healthy topic", sorted(r.bodies(healthy)), all...)
		same(t, "mended topic", sorted(r.bodies(missing)), all...)
		if n := r.count("outbox_bodies"); n != 0 {
			t.Errorf("%d bodies outlived their sending", n)
		}
	})
}

func TestFaultOfTheTopicPausesAndUsesNoAttempt(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.start(r.topic("topic"))
		for _, f := range []standin.SNSFault{
			{Code: "AuthorizationError", Status: 403},
			{Code: "Throttled", Status: 429},
			{Code: "KMSThrottling"},
			{Code: "ExpiredToken", Status: 403},
			{Code: "InternalError", Status: 500},
			{Code: "InvalidParameter", Text: "Invalid parameter: TopicArn"},
			{Code: "InvalidParameter", Text: "Invalid parameter: The MessageGroupId parameter is required"},
			{Code: "InvalidParameter", Text: "no reason given"},
			{Code: "SomethingNew"},
		} {
			subjects := []string{f.Code + f.Text + " 1", f.Code + f.Text + " 2"}
			r.refuseRequests(f)
			r.add("topic", messages(subjects...)...)
			if s := r.paused("topic"); !strings.Contains(s.Error, f.Code) {
				t.Errorf("%+v: %+v", f, s)
			}
			r.moreRequests(2)
			r.refuseRequests(standin.SNSFault{})
			r.drained("topic")
			for _, subject := range subjects {
				if d := r.history(subject)[0]; d.State != Sent || d.Attempts != 1 || d.Error != "" {
					t.Errorf("%+v: %+v", f, d)
				}
			}
		}
	})
}

func TestTopicMendedWhileARequestIsSplitParksNothing(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic := r.topic("topic")
		r.sns.Intercept(standin.SNSHooks{Request: func(string, []standin.SNSMessage) standin.SNSFault {
			if r.sns.Requests() <= 2 { // the pair, and then the first alone
				return standin.SNSFault{Code: "InvalidParameter", Text: "no reason given"}
			}
			return standin.SNSFault{}
		}})
		r.start(topic)
		r.add("topic", messages("a", "b")...)
		r.drained("topic")
		same(t, "messages", r.bodies(topic), "b", "a")
	})
}

func TestCorrectedAddressGetsTheWaitingMessages(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		right := r.topic("topic")
		otherRegion, unreachable := right, right
		otherRegion.SNS = strings.Replace(right.SNS, "us-east-1", "eu-west-1", 1)
		r.start(otherRegion)
		r.add("topic", messages("a", "b")...)
		if s := r.paused("topic"); s.Parked != 0 || !strings.Contains(s.Error, "TopicArn") {
			t.Errorf("status: %+v", s)
		}

		server := httptest.NewUnstartedServer(r.sns)
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS() // with a certificate that nobody trusts
		defer server.Close()
		unreachable.Endpoint = server.URL
		r.start(unreachable)
		testenv.Eventually(r.t, func() string {
			return testenv.Unless(strings.Contains(r.status("topic").Error, "certificate"), "no new reason")
		})

		r.start(right)
		r.drained("topic")
		same(t, "messages", sorted(r.bodies(right)), "a", "b")
	})
}

func TestProbeTriesAtOnceWithOneRequest(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.config.Backoff = time.Hour
		r.start(r.missingTopic("topic"))
		r.add("topic", messages(names(100)...)...)
		r.paused("topic")
		r.add("topic", message("later", "later"))
		if n := r.sns.Requests(); n != 1 {
			t.Errorf("%d requests to a missing topic", n)
		}
		r.sns.CreateTopic("topic")
		r.must(r.Probe(t.Context(), "topic"))
		r.drained("topic")
		if err := r.Probe(t.Context(), "other"); fault.CodeOf(err) != fault.NotFound {
			t.Errorf("probe of an unknown name: %v", err)
		}
	})
}

func TestBackoffDoublesUpTo30Seconds(t *testing.T) {
	t.Parallel()
	r := newRig(t, clustertest.Open(t, "", t.TempDir()))
	r.config.Backoff = time.Second
	r.open(r.topic("topic"))
	var seconds []float64
	for _, failures := range []int{1, 2, 3, 5, 6, 1 << 30} {
		seconds = append(seconds, r.senders[0].backoff.After(failures).Seconds())
	}
	same(t, "waits", seconds, 1, 2, 4, 16, 30, 30)
}

func TestRemovedDestinationKeepsItsMessages(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic := r.topic("topic")
		r.open(topic)
		r.add("topic", message("a", "a"))
		r.start()
		if s := r.status("topic"); s.Waiting != 1 || s.PausedSince.IsZero() || s.Error != notConfigured || r.history("a")[0].Error != notConfigured {
			t.Errorf("status %+v, history %+v", s, r.history("a"))
		}
		r.start(topic)
		r.drained("topic")
		r.start()
		if statuses, err := r.Statuses(t.Context()); len(statuses) != 0 || err != nil {
			t.Errorf("with nothing unsent: %+v, %v", statuses, err)
		}
	})
}

func TestLostReplyRepeatsTheMessageExceptOnFIFO(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		standard, fifo := r.topic("standard"), r.topic("ordered.fifo")
		var lose atomic.Bool
		r.sns.Intercept(standin.SNSHooks{Request: func(string, []standin.SNSMessage) standin.SNSFault {
			return standin.SNSFault{LoseReply: lose.Swap(false)}
		}})
		r.start(standard, fifo)
		for _, d := range []Destination{standard, fifo} {
			lose.Store(true)
			r.add(d.Name, message("a", "a"))
			r.drained(d.Name)
		}
		same(t, "standard topic", r.bodies(standard), "a", "a")
		same(t, "FIFO topic", r.bodies(fifo), "a")
	})
}

func TestOrderlyStopRecordsWhatIsOnItsWay(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		topic, arrived := r.topic("topic"), make(chan struct{}, 2)
		r.sns.Intercept(standin.SNSHooks{Accepted: func(string, standin.SNSMessage) {
			arrived <- struct{}{}
			time.Sleep(50 * time.Millisecond)
		}})
		r.start(topic)
		r.add("topic", message("a", "a"))
		<-arrived
		r.stop()
		if !slices.ContainsFunc(r.history("a"), func(d Record) bool { return d.State == Sent }) {
			t.Errorf("history: %+v", r.history("a"))
		}
	})
}

func TestAReplyThatIsNotAWSsIsGivenByItsStatus(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{403, "", "the server answered 403 Forbidden and gave no reason; check the keys"},
		{403, "<html><body>Denied</body></html>", "the server answered 403 Forbidden and gave no reason; check the keys"},
		{502, "upstream is down", "the server answered 502 Bad Gateway and gave no reason"},
		{200, "<html><br></html>", "the server answered 200 OK, but not as AWS does"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		for _, d := range []Destination{{SNS: "arn:aws:sns:us-east-1:123456789012:t"}, {SQS: server.URL + "/1/q"}} {
			d.Endpoint, d.Region, d.AccessKeyID, d.SecretAccessKey = server.URL, "us-east-1", "test", "test"
			got := d.transport("").send(t.Context(), []*pendingMessage{{Message: message("a", "a")}})
			if got.verdict != unavailable || !strings.HasPrefix(got.reason, c.want) {
				t.Errorf("%d %q from %s%s gives %+v", c.status, c.body, d.SNS, d.SQS, got)
			}
		}
		server.Close()
	}
}
