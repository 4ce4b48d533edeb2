package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"freshet/core/osm/tile"
)

func percentile95(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)*95/100]
}

func timeGet(b *testing.B, address string) time.Duration {
	began := time.Now()
	get(b, address)
	return time.Since(began)
}

// BenchmarkMap times the country's tiles and changes between its updates, and then its
// updates while eight visitors pan as fast as they can.
func BenchmarkMap(b *testing.B) {
	w := benchWorld(b)
	up := w.host(b)
	s := serve(b, up)
	tasks, _ := s.firstCuts(w.country())
	s.awaitPrepared()
	s.peakMB()
	cost{timeGet(b, fmt.Sprintf("%s/tiles/%d.json", s.url, tasks[0].ID)), s.peakMB()}.report(b, "first-map")

	// Each tile holds a place with a name, so that most are of towns.
	var places []tile.ID
	for _, p := range positionsIn(osmium(b, "export", "-f", "text", osmiumWrite(b, "tags-filter", download(b, tasks[0].URL), "n/place"))) {
		places = append(places, tile.At(tile.FullZoom, p))
	}
	country := tasks[0]
	someTile := func() string { return s.tileURL(country, places[rand.IntN(len(places))]) }
	var tiles, pages, alone []time.Duration
	for n := 1; n <= w.Diffs/2; n++ {
		version := tasks[0].Version
		if took := s.update(up.planet, w.sequence(n), tasks); tasks[0].Version > version {
			alone = append(alone, took)
		}
		for range 20 {
			tiles = append(tiles, timeGet(b, someTile()))
		}
	}
	beside := s.whilePanning(someTile, func() []time.Duration {
		return s.changingUpdates(up.planet, w.sequence(w.Diffs/2), w.Diffs-w.Diffs/2, tasks)
	})
	// No two of these ask for the same list, so none comes from memory.
	for from := int64(1); from < tasks[0].Version; from++ {
		for to := from + 1; to <= tasks[0].Version; to++ {
			pages = append(pages, timeGet(b, fmt.Sprintf("%s/changes?from=%d&to=%d", s.taskURL(tasks[0]), from, to)))
		}
	}
	b.ReportMetric(s.peakMB(), "peak-MB")
	b.ReportMetric(float64(s.changes(tasks[0], "from=1").NumberMatched), "changes")
	reportTime(b, "tile-median", median(tiles))
	reportTime(b, "tile-p95", percentile95(tiles))
	reportTime(b, "changes-median", median(pages))
	reportTime(b, "changes-p95", percentile95(pages))
	reportTime(b, "changes-slowest", slices.Max(pages))
	reportTime(b, "tile-slowest", slices.Max(tiles))
	reportTime(b, "update", median(alone))
	reportTime(b, "update-while-panning", median(beside))
	reportTime(b, "tile-z8", timeGet(b, s.tileURL(tasks[0], tile.ID{Z: 8, X: places[0].X >> 6, Y: places[0].Y >> 6})))
	roads := 0
	for _, id := range places[:10] {
		roads += len(s.readTile(tasks[0], id, "roads"))
	}
	if b.ReportMetric(float64(roads), "roads-read-by-GDAL"); roads == 0 {
		b.Error("GDAL finds no roads in the tiles")
	}
}

func (s *server) whilePanning(someTile func() string, work func() []time.Duration) []time.Duration {
	var visitors sync.WaitGroup
	defer visitors.Wait()
	ctx, stop := context.WithCancel(s.tb.Context())
	defer stop()
	for range 8 {
		visitors.Go(func() {
			for ctx.Err() == nil {
				if r, err := send(ctx, http.MethodGet, someTile(), nil); err == nil && r.status != http.StatusOK {
					s.tb.Errorf("a tile gives %d %s", r.status, r.body)
				}
			}
		})
	}
	return work()
}
