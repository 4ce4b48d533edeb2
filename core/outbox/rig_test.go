package outbox

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"freshet/core/cluster"
	"freshet/core/cluster/clustertest"
	"freshet/core/db"
	"freshet/core/demo/standin"
	"freshet/core/jobs"
	"freshet/core/outbox/outboxtest"
	"freshet/core/testenv"
)

const event = "thing happened"

func TestMain(m *testing.M) {
	outboxtest.IgnoreAWSSettings()
	m.Run()
}

// rig is an outbox that can be restarted, beside a stand-in SNS.
type rig struct {
	*Outbox
	t        testing.TB
	node     *cluster.Node
	database *db.DB
	config   Config
	sns      *standin.SNS
	endpoint string
	runner   *jobs.Runner
	stop     func()

	mu     sync.Mutex
	sent   []string
	parked map[string]string
}

func each(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Helper()
	t.Parallel()
	clustertest.Each(t, func(t *testing.T, node *cluster.Node) { test(t, newRig(t, node)) })
}

func newRig(tb testing.TB, node *cluster.Node) *rig {
	r := &rig{t: tb, node: node, database: node.DB, sns: standin.NewSNS(), stop: func() {}, parked: map[string]string{}}
	r.config = Config{Backoff: 10 * time.Millisecond, UserAgent: "freshet/test"}
	server := httptest.NewServer(r.sns)
	r.endpoint = server.URL
	tb.Cleanup(func() {
		r.stop()
		server.Close()
	})
	return r
}

func (r *rig) topic(name string) Destination {
	return Destination{Name: name, SNS: r.sns.CreateTopic(name), Endpoint: r.endpoint, AccessKeyID: "test", SecretAccessKey: "test"}
}

func (r *rig) missingTopic(name string) Destination {
	d := r.topic(name)
	r.sns.DeleteTopic(d.SNS)
	return d
}

// open replaces the outbox with one that is not running yet.
func (r *rig) open(destinations ...Destination) {
	r.t.Helper()
	r.stop()
	log := slog.New(slog.DiscardHandler)
	var err error
	r.runner, err = jobs.New(r.t.Context(), r.node, log)
	r.must(err)
	r.config.Destinations = destinations
	r.Outbox, err = New(r.config, r.database, r.runner, log)
	r.must(err)
	r.OnResults(event, r.note)
}

func (r *rig) note(_ context.Context, tx *db.Tx, s Results) error {
	tx.AfterCommit(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sent = append(r.sent, s.Sent...)
		maps.Copy(r.parked, s.Parked)
	})
	return nil
}

func (r *rig) results() (sent []string, parked map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(slices.Values(r.sent)), maps.Clone(r.parked)
}

func (r *rig) run() {
	ctx, cancel := context.WithCancel(context.Background())
	ended, runner := make(chan error), r.runner
	go func() { ended <- runner.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			r.t.Error(err)
		}
	})
}

func (r *rig) start(destinations ...Destination) {
	r.t.Helper()
	r.open(destinations...)
	r.run()
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) add(destination string, messages ...Message) {
	r.t.Helper()
	var deliveries []Delivery
	for _, m := range messages {
		deliveries = append(deliveries, Delivery{destination, m})
	}
	r.must(r.database.Tx(r.t.Context(), func(tx *db.Tx) error { return r.Add(r.t.Context(), tx, deliveries...) }))
}

func (r *rig) replay(subjects ...string) (n int64) {
	r.t.Helper()
	r.must(r.database.Tx(r.t.Context(), func(tx *db.Tx) (err error) {
		n, err = r.Replay(r.t.Context(), tx, event, subjects...)
		return err
	}))
	return n
}

func (r *rig) status(name string) Status {
	r.t.Helper()
	statuses, err := r.Statuses(r.t.Context())
	r.must(err)
	i := slices.IndexFunc(statuses, func(s Status) bool { return s.Name == name })
	if i < 0 {
		r.t.Fatalf("no status of %s in %+v", name, statuses)
	}
	return statuses[i]
}

func (r *rig) history(subject string) []Record {
	r.t.Helper()
	records, err := r.History(r.t.Context(), event, subject)
	r.must(err)
	return records
}

func (r *rig) count(from string) int64 {
	r.t.Helper()
	n, err := db.One[int64](r.t.Context(), r.database, `SELECT COUNT(*) FROM `+from)
	r.must(err)
	return n
}

// drained waits until nothing waits, and holds the counters against the rows.
func (r *rig) drained(name string) Status {
	r.t.Helper()
	testenv.Eventually(r.t, func() string {
		s := r.status(name)
		return testenv.Unless(s.Waiting == 0, "a backlog is left: %+v", s)
	})
	s, rows := r.status(name), `outbox_deliveries WHERE destination = '`+name+`' AND state = `
	if waiting, parked := r.count(rows+`'waiting'`), r.count(rows+`'parked'`); waiting != 0 || parked != s.Parked {
		r.t.Fatalf("%d rows wait and %d are parked, but the status is %+v", waiting, parked, s)
	}
	return s
}

func (r *rig) paused(name string) Status {
	r.t.Helper()
	testenv.Eventually(r.t, func() string { return testenv.Unless(!r.status(name).PausedSince.IsZero(), "%s is not paused", name) })
	return r.status(name)
}

func (r *rig) bodies(d Destination) (bodies []string) {
	for _, m := range r.sns.Messages(d.SNS) {
		bodies = append(bodies, m.Body)
	}
	return bodies
}

func message(subject, body string) Message {
	return Message{Event: event, Subject: subject, ID: fmt.Sprintf("%s-%.20s", subject, body), Body: []byte(body)}
}

// messages returns one for each name, which is its subject and its body.
func messages(names ...string) (all []Message) {
	for _, name := range names {
		all = append(all, message(name, name))
	}
	return all
}

func names(n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf("m%04d", i))
	}
	return all
}

func sorted(values []string) []string { return slices.Sorted(slices.Values(values)) }

func same[T comparable](tb testing.TB, what string, got []T, want ...T) {
	tb.Helper()
	if !slices.Equal(got, want) {
		tb.Errorf("%s: got %.200v (%d), want %.200v (%d)", what, fmt.Sprint(got), len(got), fmt.Sprint(want), len(want))
	}
}
