package e2e

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/demo/standin"
	"freshet/core/osm"
	"freshet/core/osm/pbf"
	"freshet/core/testenv"
)

// BenchmarkSoak has 50 clients download from 100 tasks that are updated every five
// seconds, and gives the server's use of each resource in each quarter of the run. Time
// is squeezed: a source gets a daily diff, and a feed forgets one, every two minutes.
// A fifth of the tasks are filtered. A user reads a private task's GIS files, tiles and
// changes, and a saved sync mirrors a folder that keeps changing.
func BenchmarkSoak(b *testing.B) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("FRESHET_BENCH_SOAK"), "20m"))
	check(b, err)
	s, tasks := townOfTasks(b, 100, 5, "FRESHET_OSM_KEEP_DIFFS=2m", "FRESHET_OSM_SOURCE_CHECK=10s", "FRESHET_OSM_EXPORT_CACHE=100MB")
	ctx, cancel := context.WithTimeout(b.Context(), length)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer cancel()
	var downloads atomic.Int64
	for _, t := range tasks[:20] {
		call(b, http.MethodPatch, s.taskURL(t), url.Values{"filter": {"roads"}})
	}
	user, mirror := s.soakUser(), s.soakMirror()
	for n := range 50 {
		path := filepath.Join(b.TempDir(), "download.osm.pbf")
		clients.Go(func() {
			for random := rand.New(rand.NewPCG(uint64(n), 0)); ctx.Err() == nil; time.Sleep(time.Duration(random.Int64N(int64(time.Second)))) {
				if err := checkDownload(b.Context(), tasks[random.IntN(len(tasks))].URL, path); err != nil {
					b.Error(err)
				}
				downloads.Add(1)
			}
		})
	}
	for quarter := 1; quarter <= 4; quarter++ {
		peaks := map[string]float64{}
		for end := time.Now().Add(length / 4); time.Now().Before(end); time.Sleep(5 * time.Second) {
			user()
			mirror.edit(20)
			for name, value := range s.resources() {
				peaks[name] = max(peaks[name], value)
			}
		}
		for name, peak := range peaks {
			b.ReportMetric(peak, fmt.Sprintf("%s-q%d", name, quarter))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(downloads.Load()), "downloads")
	for _, t := range decode[[]task](b, get(b, s.url+"/api/tasks")) {
		if time.Since(t.DataTimestamp) > time.Minute {
			b.Errorf("task %s has fallen behind: %s", t.Name, t.Error)
		}
	}
	edited := time.Now()
	testenv.Eventually(b, func() string {
		last := decode[[]syncJob](b, get(b, s.url+"/api/syncs?status=Completed&limit=1"))[0]
		return testenv.Unless(last.Created.After(edited), "no mirror has completed since the last edit")
	})
	testenv.Run(b, "diff", "-r", mirror.dir, filepath.Join(s.dataDir, "synced/m"))
	b.ReportMetric(float64(len(decode[[]syncJob](b, get(b, s.url+"/api/syncs?status=Completed")))), "mirrors")
	b.ReportMetric(float64(len(decode[[]syncJob](b, get(b, s.url+"/api/syncs?status=Failed")))), "mirrors-failed")
}

// soakMirror saves a mirror that runs every ten seconds, and returns the editor of its source.
func (s *server) soakMirror() editor {
	e := editor{s.tb, rand.New(rand.NewPCG(1, 0)), filepath.Join(s.dataDir, "inbox/m")}
	e.edit(2000)
	s.mustPost(http.StatusOK, "/api/saved-syncs", object{"name": "soak", "path": "m", "mirror": true, "maxDelete": "100%", "verify": true, "schedule": "@every 10s"})
	return e
}

// soakUser adds a user with a private task, and returns one visit of theirs.
func (s *server) soakUser() (visit func()) {
	key := s.addUser("team")
	form := url.Values{"name": {"town"}, "coverage": {standin.TownRegion}, "private": {"true"}, "updateInterval": {"5"}}
	id := decode[task](s.tb, s.withKey(key, http.StatusOK, http.MethodPost, "/api/tasks", form)).ID
	s.awaitVersion(key, id, 2)
	return func() {
		for _, path := range []string{"/data/%d_town.gpkg", "/data/%d_town.geojson", "/data/%d_town.parquet", "/tiles/%d/11/1108/646.mvt", "/api/tasks/%d/changes", "/api/tasks/%d/totals"} {
			s.withKey(key, http.StatusOK, http.MethodGet, fmt.Sprintf(path, id), nil)
		}
	}
}

// townOfTasks spreads overlapping tasks over a town that keeps changing.
func townOfTasks(b *testing.B, count, interval int, settings ...string) (s *server, tasks []task) {
	outside := standin.NewOutside()
	go outside.Deploy(b.Context())
	go outside.EditTown(b.Context())
	host, corner := hostHandler(b, outside), standin.TownBox.Min
	s = serve(b, newUpstream(b), append(settings, "FRESHET_OSM_INDEX_URL="+host+standin.IndexPath, "FRESHET_OSM_REPLICATION_URL="+host+standin.FeedPath)...)
	random := rand.New(rand.NewPCG(1, 0))
	for n := range count {
		west, south := float64(corner.Lon)/osm.Degree+0.09*random.Float64(), float64(corner.Lat)/osm.Degree+0.09*random.Float64()
		coverage := shape{wavy(box{west, south, west + 0.03, south + 0.03}, 0.8, 0)}.poly()
		tasks = append(tasks, decode[task](b, s.mustPost(200, "/api/tasks", object{"name": fmt.Sprint("block_", n), "coverage": coverage, "updateInterval": interval})))
	}
	s.settle(tasks)
	return s, tasks
}

// checkDownload decodes every block, and wants objects of both of the town's kinds.
func checkDownload(ctx context.Context, address, path string) error {
	r, err := send(ctx, http.MethodGet, address, nil)
	if err != nil || r.status != http.StatusOK {
		return fmt.Errorf("%s: %d, %w", address, r.status, err)
	}
	if err := os.WriteFile(path, r.body, 0o600); err != nil {
		return err
	}
	file, err := pbf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, kind := range []osm.Kind{osm.Node, osm.Way} {
		var objects atomic.Int64
		err := file.Scan(ctx, kind, pbf.Whole, nil, func(b *osm.Block) func() error { objects.Add(int64(b.Len())); return nil })
		if err != nil || objects.Load() == 0 {
			return fmt.Errorf("%s has %d of kind %v: %w", address, objects.Load(), kind, err)
		}
	}
	return nil
}

func (s *server) resources() map[string]float64 {
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.process.Pid))
	check(s.tb, err)
	used := map[string]float64{"memory-MB": s.peakMB(), "descriptors": float64(len(descriptors))}
	_ = filepath.WalkDir(s.dataDir, func(_ string, entry fs.DirEntry, err error) error { // files come and go
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), "freshet.db") {
			used["database-MB"] += float64(info.Size()) / megabyte
		} else if err == nil {
			used["files-MB"] += float64(info.Size()) / megabyte
		}
		return nil
	})
	return used
}
