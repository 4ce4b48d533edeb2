package ledger

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/db/dbtest"
	"freshet/core/jobs"
	"freshet/core/outbox"
	"freshet/core/store"
	"freshet/standin"
)

// rig is a ledger with two catalysts and both topics.
type rig struct {
	*testing.T
	*Service
	config   Config
	database *db.DB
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
	dbtest.Each(t, func(t *testing.T, database *db.DB) { test(newRig(t, database)) })
}

func newRig(t *testing.T, database *db.DB) *rig {
	r := &rig{T: t, database: database, a: standin.NewCatalyst(), b: standin.NewCatalyst(), sns: standin.NewSNS(), stop: func() {}}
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
	runner, boxConfig := must(jobs.New(r.Context(), r.database, log)), outbox.Config{Backoff: r.config.Backoff}
	for _, name := range r.config.Topics {
		boxConfig.Destinations = append(boxConfig.Destinations, outbox.Destination{
			Name: name, SNS: r.topics[name], Endpoint: r.endpoint, AccessKeyID: "test", SecretAccessKey: "test", MaxBytes: r.maxBytes,
		})
	}
	r.Service = must(New(r.Context(), r.config, r.database, must(outbox.New(boxConfig, r.database, runner, log)), runner, log))
	ctx, cancel := context.WithCancel(r.Context())
	done := make(chan error)
	go func() { done <- runner.Run(ctx) }()
	r.stop = func() { cancel(); must(0, <-done); r.stop = func() {} }
}

func (r *rig) await(want string, got func() string) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); got() != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("got %s, want %s", got(), want)
		}
	}
}

// expect waits for the counts of the ledger and of the topics' messages.
func (r *rig) expect(published, stranded, parked, onFirst, onSecond int) {
	r.Helper()
	const format = "%d published, %d stranded, %d parked; %d and %d messages"
	r.await(fmt.Sprintf(format, published, stranded, parked, onFirst, onSecond), func() string {
		s := must(r.Summary(r.Context()))
		return fmt.Sprintf(format, s.Published, s.Stranded, s.Parked, r.sns.Count(r.topics[DeploymentTopic]), r.sns.Count(r.topics[EventTopic]))
	})
}

func (r *rig) detail(e *standin.Entity) Detail { return must(r.Get(r.Context(), e.ID)) }

func scene(n int) *standin.Entity { return standin.NewEntity(n, "scene", 2, 100) }
