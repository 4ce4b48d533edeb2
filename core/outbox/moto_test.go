package outbox

import (
	"encoding/json"
	"strings"
	"testing"

	"freshet/core/cluster"
	"freshet/core/cluster/clustertest"
	"freshet/core/outbox/outboxtest"
)

type envelope struct {
	Message           string
	MessageAttributes map[string]struct{ Type, Value string }
}

func opened(t *testing.T, bodies []string) (envelopes []envelope, messages []string) {
	t.Helper()
	for _, body := range bodies {
		var e envelope
		if err := json.Unmarshal([]byte(body), &e); err != nil {
			t.Fatal(err)
		}
		envelopes, messages = append(envelopes, e), append(messages, e.Message)
	}
	return envelopes, messages
}

func TestAgainstMoto(t *testing.T) {
	t.Parallel()
	moto := outboxtest.Moto(t)
	for name, test := range map[string]func(*testing.T, *rig, *outboxtest.Server, string){
		"topic to queue": topicToQueue, "FIFO topic": fifoTopic, "queue": directQueue, "FIFO queue": fifoQueue,
	} {
		t.Run(name, func(t *testing.T) {
			clustertest.Each(t, func(t *testing.T, node *cluster.Node) {
				test(t, newRig(t, node), moto, strings.ReplaceAll(t.Name(), "/", "-"))
			})
		})
	}
}

func atMoto(moto *outboxtest.Server, arn, queueURL string) Destination {
	return Destination{Name: "to", SNS: arn, SQS: queueURL, Endpoint: moto.Endpoint, AccessKeyID: "test", SecretAccessKey: "test"}
}

func topicToQueue(t *testing.T, r *rig, moto *outboxtest.Server, name string) {
	to, queue := atMoto(moto, "arn:aws:sns:us-east-1:123456789012:"+name, ""), moto.Queue(t, name)
	all := append(names(24), `{"a":"<é & 😀>+"}`)
	outgoing := messages(all...)
	for i := range outgoing {
		outgoing[i].Attributes = map[string]string{"priority": "1"}
	}
	r.start(to)
	r.add("to", outgoing...)
	if s := r.paused("to"); !strings.Contains(s.Error, "NotFound") {
		t.Errorf("status: %+v", s)
	}
	r.stop()
	moto.Subscribe(t, moto.Topic(t, name), queue)
	to.MaxBytes = awsMaxBytes // so that it is moto that refuses the next one
	r.start(to)
	r.add("to", message("huge", strings.Repeat("x", 300_000)))
	r.drained("to")
	envelopes, got := opened(t, moto.Drain(t, queue))
	same(t, "messages", sorted(got), all...)
	if a := envelopes[0].MessageAttributes; len(a) != 1 || a["priority"].Type != "String" || a["priority"].Value != "1" {
		t.Errorf("attributes: %v", a)
	}
	if d := r.history("huge")[0]; d.State != Parked {
		t.Errorf("%+v", d)
	}
}

func sendInOrderWithARepeat(r *rig, to Destination) {
	r.start(to)
	r.add("to", message("a", "1"), message("a", "2"), message("a", "1"), message("a", "3"))
	r.drained("to")
}

func fifoTopic(t *testing.T, r *rig, moto *outboxtest.Server, name string) {
	arn, queue := moto.Topic(t, name+".fifo"), moto.Queue(t, name+".fifo")
	moto.Subscribe(t, arn, queue)
	sendInOrderWithARepeat(r, atMoto(moto, arn, ""))
	_, got := opened(t, moto.Drain(t, queue))
	same(t, "messages", got, "1", "2", "3")
}

func fifoQueue(t *testing.T, r *rig, moto *outboxtest.Server, name string) {
	queue := moto.Queue(t, name+".fifo")
	sendInOrderWithARepeat(r, atMoto(moto, "", queue))
	same(t, "messages", moto.Drain(t, queue), "1", "2", "3")
}

func directQueue(t *testing.T, r *rig, moto *outboxtest.Server, name string) {
	to, all := atMoto(moto, "", moto.Endpoint+"/123456789012/"+name), append(names(24), "é\t😀")
	to.Endpoint = "" // the queue's URL says where it is
	outgoing := messages(all...)
	outgoing[0].Attributes = map[string]string{"priority": "1"}
	r.start(to)
	r.add("to", outgoing...)
	if s := r.paused("to"); !strings.Contains(s.Error, "does not exist") || s.Parked != 0 {
		t.Errorf("status: %+v", s)
	}
	queue := moto.Queue(t, name)
	r.must(r.Probe(t.Context(), "to"))
	r.drained("to")
	same(t, "messages", sorted(moto.Drain(t, queue)), all...)
}
