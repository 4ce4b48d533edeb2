package ledger

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"freshet/core/cluster"
	"freshet/core/cluster/clustertest"
	"freshet/core/demo/standin"
	"freshet/core/jobs"
	"freshet/core/outbox"
	"freshet/core/outbox/outboxtest"
	"freshet/core/store"
	"freshet/core/testenv"
)

func TestMain(m *testing.M) {
	outboxtest.IgnoreAWSSettings()
	m.Run()
}

// rig is a ledger with two catalysts and both topics.
type rig struct {
	*testing.T
	*Service
	config   Config
	node     *cluster.Node
	a, b     *standin.Catalyst
	sns      *standin.SNS
	topics   map[string]string // ARNs by name
	endpoint string
	maxBytes int
	stop     func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func each(t *testing.T, test func(*rig)) {
	t.Parallel()
	clustertest.Each(t, func(t *testing.T, node *cluster.Node) { test(newRig(t, node)) })
}

func newRig(t *testing.T, node *cluster.Node) *rig {
	r := &rig{T: t, node: node, a: standin.NewCatalyst(), b: standin.NewCatalyst(), sns: standin.NewSNS(), stop: func() {}}
	servers := []*httptest.Server{httptest.NewServer(r.a), httptest.NewServer(r.b), httptest.NewServer(r.sns)}
	r.a.Snapshot()
	r.b.Snapshot()
	r.endpoint, r.topics = servers[2].URL, map[string]string{DeploymentTopic: r.sns.CreateTopic("one"), EventTopic: r.sns.CreateTopic("two.fifo")}
	r.config = Config{
		DataDir: t.TempDir(), Servers: []string{servers[0].URL + "/content", servers[1].URL + "/content"},
		Store: must(store.Open(store.Spec{URL: t.TempDir()})), Topics: []string{DeploymentTopic, EventTopic},
		Fallback: true, Poll: 30 * time.Millisecond, SnapshotCheck: 100 * time.Millisecond, Backoff: 20 * time.Millisecond,
	}
	t.Cleanup(func() {
		r.stop()
		for _, server := range servers {
			server.Close()
		}
	})
	return r
}

// start also restarts, with the rig's settings as they are now.
func (r *rig) start() {
	r.stop()
	log := slog.New(slog.NewTextHandler(r.Output(), nil))
	runner, boxConfig := must(jobs.New(r.Context(), r.node, log)), outbox.Config{Backoff: r.config.Backoff}
	for _, name := range r.config.Topics {
		boxConfig.Destinations = append(boxConfig.Destinations, outbox.Destination{
			Name: name, SNS: r.topics[name], Endpoint: r.endpoint, AccessKeyID: "test", SecretAccessKey: "test", MaxBytes: r.maxBytes,
		})
	}
	r.Service = must(New(r.Context(), r.config, r.node.DB, must(outbox.New(boxConfig, r.node.DB, runner, log)), runner, log))
	ctx, cancel := context.WithCancel(r.Context())
	done := make(chan error)
	go func() { done <- runner.Run(ctx) }()
	r.stop = func() { cancel(); must(0, <-done); r.stop = func() {} }
}

// contents is another view of the ledger's store.
func (r *rig) contents() *contentStore { return &contentStore{Store: r.config.Store} }

// expect waits for the counts of the ledger and of the topics' messages.
func (r *rig) expect(published, stranded, parked, onFirst, onSecond int) {
	r.Helper()
	const format = "%d published, %d stranded, %d parked; %d and %d messages"
	want := fmt.Sprintf(format, published, stranded, parked, onFirst, onSecond)
	testenv.Eventually(r, func() string {
		s := must(r.Summary(r.Context()))
		got := fmt.Sprintf(format, s.Published, s.Stranded, s.Parked, r.sns.Count(r.topics[DeploymentTopic]), r.sns.Count(r.topics[EventTopic]))
		return testenv.Unless(got == want, "got %s, want %s", got, want)
	})
}

func (r *rig) detail(e *standin.Entity) Detail { return must(r.Get(r.Context(), e.ID)) }

func scene(n int) *standin.Entity { return standin.NewEntity(n, "scene", 2, 100) }
