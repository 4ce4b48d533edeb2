package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/demo/standin"
)

const quickSnapshotCheck = "FRESHET_LEDGER_SNAPSHOT_CHECK=200ms"

func ago(d time.Duration) int64 { return time.Now().Add(-d).UnixMilli() }

func TestLedgerCatchesUpOnManyPagesInOnePoll(t *testing.T) {
	t.Parallel()
	l, all := newLedger(t, 1), standin.NewEntities(0, 1100, 0, 0)
	l.catalyst.DeployAt(ago(time.Hour), all[:600]...) // more than a page at one time
	l.catalyst.Deploy(all[600:]...)
	l.run("FRESHET_LEDGER_POLL=1h")
	l.mustPublish(all...)
	if pages := l.catalyst.Requests("/pointer-changes"); pages > 6 {
		t.Errorf("three pages took %d requests", pages)
	}
}

func TestLedgerReadsOnPastShortAndEmptyPages(t *testing.T) {
	t.Parallel()
	l, all := newLedger(t, 1), scenes(10)
	l.catalyst.SetPageSize(2)
	for i, e := range all {
		l.catalyst.DeployAt(ago(time.Duration(100-i)*time.Hour), e)
	}
	l.catalyst.Deny(all[1], all[4], all[5], all[6], all[7], all[8])
	l.run()
	l.mustPublish(all[0], all[2], all[3], all[9])
}

func TestLedgerFindsRowsThatAppearBehindItsCursor(t *testing.T) {
	t.Parallel()
	l, all, now := newLedger(t, 1), scenes(4), ago(0)
	l.catalyst.DeployAt(now, all[0])
	l.run()
	l.mustPublish(all[0])
	for i, late := range []time.Duration{0, time.Second, 19 * time.Minute} {
		l.catalyst.DeployAt(now-late.Milliseconds(), all[i+1])
		l.mustPublish(all[:i+2]...)
	}
}

func TestLedgerIsNotMisledByBadRowsOrAFutureTime(t *testing.T) {
	t.Parallel()
	l, all := newLedger(t, 1), scenes(5)
	l.catalyst.SnapshotOfText("\ufeff"+all[0].SnapshotLine()+"{\r\n"+strings.Replace(all[0].SnapshotLine(), all[0].ID, "../x", 1)+all[1].SnapshotLine(), all[:2]...)
	l.catalyst.DeployRow(ago(time.Minute), "x", `{"entityId":"../x"}`)
	l.catalyst.DeployAt(ago(-5*time.Hour), all[2])
	l.catalyst.DeployAt(ago(-100*time.Hour), all[4])
	l.run()
	l.mustPublish(all[:3]...)
	l.catalyst.Deploy(all[3])
	l.mustPublish(all[:4]...)
	if log := l.log(); !strings.Contains(log, "invalid line") || !strings.Contains(log, "invalid pointer change") {
		t.Errorf("the bad rows are not logged:\n%s", log)
	}
}

func TestLedgerReadsASnapshotThatWasRebuiltForALateEntity(t *testing.T) {
	t.Parallel()
	l, all := newLedger(t, 1), scenes(3)
	first := l.catalyst.Snapshot(all[1:]...)
	l.run(quickSnapshotCheck)
	l.mustPublish(all[1:]...)
	l.catalyst.ReplaceSnapshot(first, all...)
	l.mustPublish(all...)
}

func TestLedgerListsAgainWhenASnapshotIsNotReadyGoneOrCutOff(t *testing.T) {
	t.Parallel()
	l, all := newLedger(t, 1), standin.NewEntities(0, 50, 0, 0)
	first := l.catalyst.Snapshot(all[1:]...)
	var lists, downloads atomic.Int64
	var second atomic.Value
	l.catalyst.Intercept(func(r *http.Request) (fault standin.CatalystFault) {
		switch hash, _ := second.Load().(string); {
		case strings.HasSuffix(r.URL.Path, "/snapshots") && lists.Add(1) == 1:
			fault.Status = http.StatusServiceUnavailable
		case strings.HasSuffix(r.URL.Path, first):
			second.Store(l.catalyst.ReplaceSnapshot(first, all...))
		case hash != "" && strings.HasSuffix(r.URL.Path, hash):
			fault.CutOff = downloads.Add(1) == 1
		}
		return fault
	})
	l.run()
	if l.mustPublish(all...); downloads.Load() != 2 {
		t.Errorf("the snapshot was asked for %d times", downloads.Load())
	}
}

func TestLedgerResumesAtItsCursorAfterALongStop(t *testing.T) {
	t.Parallel()
	l, all, cursor := newLedger(t, 1), scenes(3), ago(72*time.Hour)
	read := l.catalyst.Snapshot(all[0])
	l.catalyst.DeployAt(cursor, all[1])
	l.run()
	l.mustPublish(all[:2]...)
	l.kill()

	// The newest snapshot ends long after a deployment that it does not list, since that was overwritten.
	overwritten, newest := all[2], scene(3).At(time.Now().Add(-time.Hour))
	l.catalyst.DeployAt(ago(48*time.Hour), overwritten)
	l.catalyst.Snapshot(newest)
	l.catalyst.Intercept(func(r *http.Request) standin.CatalystFault {
		if from, err := strconv.ParseInt(r.URL.Query().Get("from"), 10, 64); err == nil && from < cursor-20*60_000 {
			t.Errorf("the feed is replayed from %d, with the cursor at %d", from, cursor)
		}
		return standin.CatalystFault{}
	})
	l.start()
	if l.mustPublish(append(all, newest)...); l.catalyst.Requests(read) != 1 || l.catalyst.Requests(all[1].ID) != 1 {
		t.Error("what was done before the stop was downloaded again")
	}
}
