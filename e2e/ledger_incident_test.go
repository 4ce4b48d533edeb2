package e2e

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"freshet/core/demo/standin"
	"freshet/core/outbox/outboxtest"
	"freshet/core/testenv"
)

// With a wrong topic, deployments-to-sqs stored 1,648 entities, published none,
// and skipped them all after a restart.
func TestLedgerLosesNothingToAMissingTopic(t *testing.T) {
	t.Parallel()
	const count, localTime = 1648, 1_700_000_100_000
	moto, l, all := &consumer{outboxtest.Moto(t), t, make(chan struct{})}, newLedger(t, 1), standin.NewEntities(0, count, 1, 100)
	healthy, mended := moto.Queue(t, "deployment"), moto.Queue(t, "event")
	moto.Subscribe(t, moto.Topic(t, "deployment"), healthy)
	hash := l.catalyst.Snapshot(all[:1000]...)
	l.catalyst.DeployAt(localTime, all[1000:]...)
	var want []announced
	for i, e := range all {
		if want = append(want, inSnapshot(e, hash, l.catalyst)); i >= 1000 {
			want[i] = inChanges(e, i-999, localTime, l.catalyst)
		}
	}

	l.run("SNS_ENDPOINT=" + moto.front())
	deployments := moto.receive(healthy, len(convertible(all)))
	l.awaitDestination("event", func(d destination) bool { return d.Paused && d.Waiting == count })
	l.awaitDestination("deployment", func(d destination) bool { return d.Waiting == 0 })
	l.awaitTally(tally{Total: count, Stranded: count})
	l.stop()
	mustHaveStored(t, l.store, all)

	l.catalyst.Break("/", standin.CatalystFault{Status: http.StatusServiceUnavailable})
	moto.Subscribe(t, moto.Topic(t, "event"), mended)
	before := len(l.log())
	if l.start(); !strings.Contains(l.log()[before:], fmt.Sprintf(" stranded=%d ", count)) {
		t.Errorf("the start does not log the stranded:\n%s", l.log()[before:])
	}
	events := moto.receive(mended, count)
	l.awaitTally(allPublished(count))
	mustHoldOnly(t, l.store, all)
	l.stop()
	mustBeUpstreams(t, "deployment", unwrap(t, append(deployments, moto.Drain(t, healthy)...)), want)
	mustBeUpstreams(t, "event", unwrap(t, append(events, moto.Drain(t, mended)...)), want)
}

// consumer empties a queue after each request of the publisher's, because a call
// to moto takes time in proportion to the queue's length.
type consumer struct {
	*outboxtest.Server
	t    *testing.T
	sent chan struct{}
}

// front returns the publisher's endpoint, which takes one request at a time. It turns away
// one that has waited long for its turn: the publisher might give that up while moto has it,
// and would then rightly send its messages again.
func (c *consumer) front() string {
	target, err := url.Parse(c.Endpoint)
	check(c.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.StatusCode == http.StatusOK {
			select {
			case c.sent <- struct{}{}:
			case <-time.After(time.Second):
			}
		}
		return nil
	}
	turn := make(chan struct{}, 1)
	return hostHandler(c.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
			proxy.ServeHTTP(w, r)
		case <-time.After(5 * time.Second):
			http.Error(w, "moto is busy", http.StatusServiceUnavailable)
		}
	}))
}

func (c *consumer) receive(queue string, count int) (bodies []string) {
	for len(bodies) < count {
		testenv.Eventually(c.t, func() string {
			select {
			case <-c.sent:
			case <-time.After(time.Second):
			}
			more := c.Drain(c.t, queue)
			bodies = append(bodies, more...)
			return testenv.Unless(len(more) > 0, "%d of %d messages have come", len(bodies), count)
		})
	}
	return bodies
}

// unwrap opens the envelopes in which a queue gets a topic's messages.
func unwrap(t *testing.T, bodies []string) (messages []standin.SNSMessage) {
	type envelope struct {
		Message, Subject  string
		MessageAttributes map[string]struct{ Type, Value string }
	}
	for _, body := range bodies {
		e, attributes := decode[envelope](t, []byte(body)), map[string]string{}
		for name, attribute := range e.MessageAttributes {
			if attributes[name] = attribute.Value; attribute.Type != "String" || e.Subject != "" {
				t.Fatalf("the envelope is %s", body)
			}
		}
		messages = append(messages, standin.SNSMessage{Body: e.Message, Attributes: attributes})
	}
	return messages
}
