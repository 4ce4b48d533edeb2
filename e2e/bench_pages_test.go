package e2e

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"freshet/core/db"
	"freshet/core/demo/standin"
)

// watch keeps sockets open on the pages in turn, and counts what they are sent.
func (s *server) watch(sockets int, received *atomic.Int64, pages ...string) (leave func()) {
	var open []*websocket.Conn
	dialer := websocket.Dialer{EnableCompression: true}
	for n := range sockets {
		conn, reply, err := dialer.Dial("ws"+strings.TrimPrefix(s.url, "http")+"/ws?page="+url.QueryEscape(pages[n%len(pages)]), nil)
		check(s.tb, err)
		check(s.tb, reply.Body.Close())
		open = append(open, conn)
		// Inflating the pages is the browsers' work, on other machines, so this reads below that.
		go func() { _, _ = io.Copy(counter{received}, conn.NetConn()) }()
		go func() {
			for conn.WriteControl(websocket.PongMessage, nil, time.Time{}) == nil {
				time.Sleep(10 * time.Second)
			}
		}()
	}
	return func() {
		for _, conn := range open {
			check(s.tb, conn.Close())
		}
	}
}

type counter struct{ *atomic.Int64 }

func (c counter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

// BenchmarkWatchedSync copies a model with no socket open and with 500, in turn.
func BenchmarkWatchedSync(b *testing.B) {
	files, source := benchFiles(b), lastingDir(b)
	check(b, standin.WriteModel(filepath.Join(source, "m"), files))
	s := openSite(b, nil, map[string]string{"inbox": folderURL(source), "synced": folderURL(lastingDir(b))})
	var received atomic.Int64
	took := map[int][]time.Duration{}
	for run, sockets := range []int{0, 500, 500, 0, 0, 500} {
		leave := s.watch(sockets, &received, "/", "/syncs", "/syncs?status=In-Progress")
		took[sockets] = append(took[sockets], s.measureSync(object{"path": "m", "destinationPath": fmt.Sprint(run)}, files, 0).wall)
		leave()
	}
	if received.Load() < 3*500*10_000 {
		b.Fatalf("the sockets got only %d bytes", received.Load())
	}
	reportTime(b, "unwatched", median(took[0]))
	reportTime(b, "watched", median(took[500]))
	reportRatio(b, "watched/unwatched", median(took[500]), median(took[0]))
}

// reportPages gives the 95th percentile of the time that each page takes.
func (s *server) reportPages(b *testing.B, pages map[string]string) {
	for name, path := range pages {
		var times []time.Duration
		for range 200 {
			began := time.Now()
			get(b, s.url+path)
			times = append(times, time.Since(began))
			time.Sleep(10 * time.Millisecond)
		}
		slices.Sort(times)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(times[len(times)*95/100].Seconds()*1000, name+"-p95-ms")
	}
}

// BenchmarkPages has 1,000 tasks, each updated every minute from a town that keeps changing.
func BenchmarkPages(b *testing.B) {
	s, _ := townOfTasks(b, 1000, 60)
	s.reportPages(b, map[string]string{"overview": "/", "tasks": "/tasks", "search": "/tasks?q=block_9&sort=-size", "task": "/tasks/500"})
}

// BenchmarkLedgerPages has five million rows, of which one in a thousand is parked.
func BenchmarkLedgerPages(b *testing.B) {
	l := newLedger(b, 1)
	check(b, os.Mkdir(l.dir, 0o755))
	database, err := db.Open(b.Context(), "", l.dir)
	check(b, err)
	_, err = database.Exec(b.Context(), `
		WITH RECURSIVE rows(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM rows WHERE n < 5000000)
		INSERT INTO deployments (entity_id, entity_type, entity_timestamp, state, created_at, published_at)
		SELECT printf('bafkrei%052d', n), iif(n % 50 = 1, 'scene', 'profile'), n, iif(n % 1000 = 0, 'parked', 'published'), $1, iif(n % 1000 = 0, NULL, $1)
		FROM rows`, time.Now())
	check(b, err)
	_, err = database.Exec(b.Context(), `REPLACE INTO ledger_counts SELECT state, count(*) FROM deployments GROUP BY state`)
	check(b, err)
	check(b, database.Close())
	l.run()
	l.reportPages(b, map[string]string{
		"newest": "/deployments", "deep": "/deployments?before=1000", "parked": "/deployments?state=parked&before=2500000",
		"type": "/deployments?type=scene&state=published", "rare": "/deployments?type=scene&state=stranded", "search": "/deployments?q=bafkrei0",
	})
}
