package outbox

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"freshet/core/cluster/clustertest"
	"freshet/core/db"
	"freshet/core/db/dbtest"
	"freshet/core/testenv"
)

// BenchmarkBacklog adds subjects for two topics and then sends them. The
// stand-in's work is in the figures.
func BenchmarkBacklog(b *testing.B) {
	for _, kind := range []string{"sqlite", "postgres"} {
		for _, subjects := range []int{20_000, 200_000} {
			b.Run(fmt.Sprintf("%s/%d", kind, subjects), func(b *testing.B) {
				for b.Loop() {
					databaseURL := ""
					if kind == "postgres" {
						databaseURL = dbtest.PostgresURL(b)
					}
					backlog(b, newRig(b, clustertest.Open(b, databaseURL, b.TempDir())), subjects)
				}
			})
		}
	}
}

func backlog(b *testing.B, r *rig, subjects int) {
	r.config.Backoff = time.Second
	r.sns.CountOnly()
	r.open(r.topic("one"), r.topic("two"))
	r.OnResults(event, func(context.Context, *db.Tx, Results) error { return nil })
	timed := func(unit string, scale time.Duration, work func()) {
		began := time.Now()
		work()
		b.ReportMetric(float64(time.Since(began))/float64(scale), unit)
	}
	timed("add-s", time.Second, func() { fillBacklog(r, subjects) })
	timed("status-ms", time.Millisecond, func() { r.status("one") })
	timed("send-s", time.Second, func() {
		r.run()
		testenv.Eventually(b, func() string {
			return testenv.Unless(r.status("one").Waiting+r.status("two").Waiting == 0, "a backlog is left")
		})
	})
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "go-MB")
}

func fillBacklog(r *rig, subjects int) {
	body := strings.Repeat(`{"key":"0123456789abcdefghij"}`, 50)
	attributes := map[string]string{"type": "catalyst-deployment", "subType": "scene", "priority": "1", "isMultiplayer": "false"}
	var deliveries []Delivery
	for i := range subjects {
		m := message(hashed(strconv.Itoa(i)), body)
		m.Attributes = attributes
		if deliveries = append(deliveries, Delivery{"one", m}, Delivery{"two", m}); len(deliveries) == 500 {
			r.must(r.database.Tx(r.t.Context(), func(tx *db.Tx) error { return r.Add(r.t.Context(), tx, deliveries...) }))
			deliveries = nil
		}
	}
}
