package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

func benchEntities(b *testing.B) int {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("FRESHET_BENCH_ENTITIES"), "20000"))
	check(b, err)
	return count
}

// backlog is a ledger, not yet started, whose catalyst has one snapshot of
// entities with two 4 KiB files each.
func backlog(b *testing.B, count int) (*ledger, []*entity) {
	l, all, folder := newLedger(b, 1), standin.NewEntities(0, count, 2, 4096), lastingDir(b)
	l.catalyst.Snapshot(all...)
	l.sns.Intercept(standin.SNSHooks{})
	l.sns.CountOnly()
	l.store = contentFolder{b, folder}
	l.settings = append(l.settings, "FRESHET_LEDGER_POLL=5s", "FRESHET_STORES=content="+folderURL(folder), "FRESHET_LEDGER_STORE=content")
	return l, all
}

// catchUp measures from the start of the process until all is published.
func (l *ledger) catchUp(all []*entity) cost {
	freshet(l.tb)
	syscall.Sync()
	began := time.Now()
	l.run()
	l.awaitTally(allPublished(len(all)))
	spent := cost{time.Since(began), l.peakMB()}
	l.stop()
	if events, deployments := l.sns.Count(l.event), l.sns.Count(l.deployment); events != len(all) || deployments != len(convertible(all)) {
		l.tb.Fatalf("the topics got %d and %d messages for %d entities", events, deployments, len(all))
	}
	mustHaveStored(l.tb, l.store, all)
	return spent
}

func mustHaveStored(tb testing.TB, store contentStore, all []*entity) {
	for _, e := range all {
		check(tb, hasAllFiles(store, e.ID))
	}
}

// installPeer returns the script that drives the client library of deployments-to-sqs.
func installPeer(b *testing.B) string {
	dir := lastingDir(b)
	for _, name := range []string{"package.json", "download.js"} {
		check(b, os.WriteFile(filepath.Join(dir, name), readFile(b, filepath.Join("peer", name)), 0o644))
	}
	testenv.Run(b, "npm", "install", "--prefix", dir, "--engine-strict", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund")
	return filepath.Join(dir, "download.js")
}

// BenchmarkLedger catches up on a backlog, beside the client library of
// deployments-to-sqs, which only downloads it and flushes nothing to disk.
func BenchmarkLedger(b *testing.B) {
	script, theirFolder := installPeer(b), lastingDir(b)
	l, all := backlog(b, benchEntities(b))
	ours := l.catchUp(all)
	syscall.Sync()
	theirs := measure(b, "node", script, l.catalyst.url, theirFolder)
	mustHaveStored(b, contentFolder{b, theirFolder}, all)

	ours.report(b, "freshet")
	theirs.report(b, "upstream")
	b.ReportMetric(float64(len(all))/ours.wall.Seconds(), "freshet-entities/s")
	b.ReportMetric(float64(len(all))/theirs.wall.Seconds(), "upstream-entities/s")
	reportRatio(b, "upstream/freshet", theirs.wall, ours.wall)
}

// BenchmarkLedgerMemory shows whether memory grows with a backlog ten times as long.
func BenchmarkLedgerMemory(b *testing.B) {
	run := func(count int) cost {
		l, all := backlog(b, count)
		return l.catchUp(all)
	}
	small, large := run(benchEntities(b)), run(10*benchEntities(b))
	small.report(b, "tenth")
	large.report(b, "freshet")
	reportRatio(b, "peak/tenth", large.peakMB, small.peakMB)
}
