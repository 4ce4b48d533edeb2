package handlers

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"freshet/core/extract"
	"freshet/core/health"
	"freshet/core/ledger"
)

// Metrics answers Prometheus. Gauges come from the database, so every node gives the
// same; counters and the queue of GIS files are each node's own.
func (h Overview) Metrics() echo.HandlerFunc {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{h})
	return echo.WrapHandler(promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
}

type collector struct{ Overview }

// Describe leaves the metrics to describe themselves.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect fails the scrape rather than leave a gauge out.
func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	c.gisFiles(out)
	state, err := c.state(ctx)
	if err := cmp.Or(err, c.work(ctx, out)); err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	c.problems(state, out)
	c.tasks(state, out)
	c.messages(state, out)
}

type samples chan<- prometheus.Metric

// add takes labels as names and values in turn.
func (s samples) add(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
	named := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		named[labels[i]] = labels[i+1]
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("freshet_"+name, help, nil, named), kind, value)
}

func (s samples) gauge(name, help string, value int64, labels ...string) {
	s.add(prometheus.GaugeValue, name, help, float64(value), labels...)
}

// age is 0 for the zero time, and for one that another clock put in the future.
func (s samples) age(name, help string, since time.Time, labels ...string) {
	now := time.Now()
	s.add(prometheus.GaugeValue, name+"_seconds", help, max(0, now.Sub(cmp.Or(since, now)).Seconds()), labels...)
}

func (collector) problems(s health.State, out samples) {
	counts := map[health.Kind]int64{}
	for _, p := range s.Problems() {
		counts[p.Kind]++
	}
	for _, kind := range health.Kinds {
		out.gauge("problems", "What needs attention, as the overview lists it.", counts[kind], "kind", kind.Name, "severity", string(kind.Severity))
	}
}

func (collector) tasks(s health.State, out samples) {
	counts, newest := map[string]int64{}, time.Time{}
	for _, e := range s.Tasks {
		counts[e.Condition()]++
		if e.HasFile() && e.IsActive() {
			out.age("task_data_age", "Age of the data of each task that is being updated.", e.DataTime, "id", strconv.FormatInt(e.ID, 10), "name", e.Name)
			if e.DataTime.After(newest) {
				newest = e.DataTime
			}
		}
	}
	for _, condition := range extract.Conditions {
		out.gauge("tasks", "Tasks by state, as the pages name it.", counts[condition], "state", condition)
	}
	out.age("feed_lag", "Age of the newest planet diff that any task has reached.", newest)
	out.gauge("disk_free_bytes", "Free space in the data folder.", s.Disk.Free)
}

func (c collector) gisFiles(out samples) {
	totals := c.Extracts.GIS.Totals()
	for result, files := range map[string]int64{"made": totals.Made, "failed": totals.Failed, "refused": totals.Refused, "dropped": totals.Dropped} {
		out.add(prometheus.CounterValue, "exports_total", "GIS files that this node was to make.", float64(files), "result", result)
	}
	out.gauge("exports_underway", "GIS files that this node is making, or has in its queue.", totals.Underway)
	out.gauge("export_cache_bytes", "Size of the GIS files that are kept.", totals.CacheBytes)
}

func (c collector) work(ctx context.Context, out samples) error {
	out.gauge("build_info", "The version that this node runs.", 1, "version", c.Version)
	out.gauge("nodes", "Nodes that share the work.", int64(len(c.Jobs.Node.Members())))
	depths, err := c.Jobs.Depths(ctx)
	for _, d := range depths {
		out.gauge("queue_depth", "Jobs that wait for a worker or a retry.", d.Waiting, "queue", d.Kind)
		out.gauge("queue_running", "Jobs under way.", d.Running, "queue", d.Kind)
	}
	active, activeErr := c.Syncs.Active(ctx)
	var left int64
	for _, j := range active {
		left += j.Batches.Total - j.Batches.Done - j.Batches.Failed
	}
	out.gauge("syncs_running", "Syncs that have yet to end.", int64(len(active)))
	out.gauge("sync_tasks_left", "Their tasks that are yet to be copied.", left)
	totals := c.Syncs.Totals()
	for result, files := range map[string]int64{"copied": totals.Copied, "skipped": totals.Skipped, "failed": totals.Failed} {
		out.add(prometheus.CounterValue, "sync_files_total", "Files that this node has dealt with.", float64(files), "result", result)
	}
	out.add(prometheus.CounterValue, "sync_bytes_total", "Bytes that this node has copied.", float64(totals.BytesCopied))
	return cmp.Or(err, activeErr)
}

func (collector) messages(s health.State, out samples) {
	sum := s.Deployments
	for state, rows := range map[ledger.State]int64{
		ledger.Published: sum.Published, ledger.Parked: sum.Parked, ledger.Dismissed: sum.Dismissed, "underway": sum.Outstanding() - sum.Parked,
	} {
		out.gauge("deployments", "Rows of the ledger.", rows, "state", string(state))
	}
	out.age("deployment_oldest_underway", "Age of the oldest deployment that is not published, parked or dismissed.", sum.OldestUnparked)
	for _, server := range s.Catalysts {
		out.gauge("catalyst_failing", "Whether a catalyst's last request failed.", oneIf(server.Error != ""), "url", server.URL)
	}
	for _, d := range s.Destinations {
		out.age("delivery_oldest_unsent", "Age of a destination's oldest waiting message.", d.Oldest, "destination", d.Name)
		out.gauge("deliveries_waiting", "Messages that wait for a destination.", d.Waiting, "destination", d.Name)
		out.gauge("deliveries_parked", "Messages that a destination refuses.", d.Parked, "destination", d.Name)
		out.gauge("destination_paused", "Whether a destination is paused.", oneIf(!d.PausedSince.IsZero()), "destination", d.Name)
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
