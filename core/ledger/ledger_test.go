package ledger

import (
	"bytes"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/core/catalyst"
	"freshet/core/cluster/clustertest"
	"freshet/core/db"
	"freshet/core/db/dbtest"
	"freshet/core/demo/standin"
	"freshet/core/fault"
	"freshet/core/store"
	"freshet/core/testenv"
)

func TestEachEntityIsPublishedOnceHoweverOftenAnnounced(t *testing.T) {
	each(t, func(r *rig) {
		large, profile := standin.NewEntity(1, "emote", 1, 3*inMemory), standin.NewEntity(2, "profile", 1, 10)
		for _, server := range []*standin.Catalyst{r.a, r.b} {
			server.Snapshot(large, profile)
			server.Deploy(profile, scene(3))
		}
		r.start()
		r.expect(3, 0, 0, 2, 3)
		files := must(r.contents().begin(r.Context(), "test"))
		defer files.Close()
		body, _, err := files.Open(r.Context(), r.contents().path(large.Content[0]))
		if must(0, err); catalyst.Verify(large.Content[0], body) != nil || body.Close() != nil {
			r.Error("the large file is damaged")
		}
		if d := r.detail(large); !slices.Equal(d.Servers, r.config.Servers) || len(d.Deliveries) != 2 || d.Pointers[0] != large.Pointer() {
			r.Errorf("detail: %+v", d)
		}
		if counts := must(r.Throughput(r.Context(), 2)); counts[0]+counts[1] != 3 {
			r.Errorf("throughput: %v", counts)
		}
	})
}

func TestWithNoTopicDeploymentsAreHeldUntilThereIsOne(t *testing.T) {
	each(t, func(r *rig) {
		r.config.Topics = nil
		r.a.Deploy(scene(1), standin.NewEntity(2, "profile", 0, 0))
		r.start()
		r.awaitState(Held, 2)
		if got := must(r.List(r.Context(), Filter{State: "HELD"}, db.Page{Limit: 9})); len(got) != 2 {
			r.Errorf("%d are held", len(got))
		}
		r.a.Break("/", standin.CatalystFault{Status: http.StatusBadGateway})
		r.config.Topics = []string{DeploymentTopic}
		r.start()
		r.expect(2, 0, 0, 1, 0)
		testenv.Eventually(r, func() string {
			all := fmt.Sprint(must(r.Catalysts(r.Context())))
			return testenv.Unless(strings.Contains(all, "502"), "the catalysts are %s", all)
		})
	})
}

func TestFilesMayComeFromDifferentServers(t *testing.T) {
	each(t, func(r *rig) {
		e := scene(1)
		r.a.Deploy(e)
		r.b.Hold(e)
		r.a.Forget(e.Content[0])
		r.b.Forget(e.ID, e.Content[1])
		r.start()
		r.expect(1, 0, 0, 1, 1)
	})
}

func TestLostContentIsParkedUntilReplayedOrAnnouncedAgain(t *testing.T) {
	each(t, func(r *rig) {
		one, two, garbled := scene(1), scene(2), scene(3).WithFile([]byte("[]"))
		r.a.Deploy(one, two, garbled, scene(4))
		r.a.Forget(one.Content[0], two.ID)
		r.start()
		r.expect(1, 3, 3, 1, 1)
		if d := r.detail(one); !strings.Contains(d.Reason, one.Content[0]) || len(d.Downloads) != 2 || d.Downloads[0].Attempts != maxRefusals {
			r.Errorf("detail: %+v", d)
		}
		r.b.Deploy(two)
		r.expect(2, 2, 2, 2, 2)
		r.b.Hold(one)
		if n := must(r.ReplayParked(r.Context())); n != 2 {
			r.Errorf("replayed %d", n)
		}
		r.expect(3, 1, 1, 3, 3)
	})
}

func TestReplayRepeatsNothingUnlessAllWasPublished(t *testing.T) {
	each(t, func(r *rig) {
		e := scene(1)
		r.sns.Intercept(standin.SNSHooks{Entry: func(arn string, _ standin.SNSMessage) (fault standin.SNSFault) {
			if arn == r.topics[EventTopic] {
				fault = standin.SNSFault{Code: "InvalidParameter", Text: "Message too long"}
			}
			return fault
		}})
		r.a.Deploy(e)
		r.start()
		r.expect(0, 1, 1, 1, 0)
		r.sns.Intercept(standin.SNSHooks{})
		must(r.ReplaySeen(r.Context(), strings.ToUpper(e.ID), math.MaxInt64))
		r.expect(1, 0, 0, 1, 1)
		r.a.Forget(e.Hashes()...)
		must(r.ReplaySeen(r.Context(), e.ID, math.MaxInt64))
		r.expect(1, 0, 0, 2, 2)
	})
}

func (r *rig) plant(key string, content []byte) {
	v := r.contents()
	files := must(v.begin(r.Context(), "plant"))
	defer files.Close()
	must(0, files.Put(r.Context(), v.path(key), bytes.NewReader(content), store.Info{Size: int64(len(content))}))
	if failed := files.Commit(r.Context()); len(failed) > 0 {
		r.Fatal(failed)
	}
}

func TestOnlyWhatWasStoredBeforeTheLedgerCountsAsProcessed(t *testing.T) {
	each(t, func(r *rig) {
		old, marked, inner := scene(1), scene(2), scene(3)
		r.plant(old.ID, old.File())
		r.plant("stored-snapshot-"+r.a.Snapshot(marked), nil)
		r.a.Hold(inner)
		r.a.Deploy(old, scene(4).WithContent(inner.ID))
		r.start()
		r.expect(1, 0, 0, 1, 1)
		r.a.Deploy(inner)
		r.expect(2, 0, 0, 2, 2)
		r.config.Fallback = false
		r.start()
		r.expect(4, 0, 0, 4, 4)
	})
}

func TestAgeFilterSparesWhatHasARow(t *testing.T) {
	each(t, func(r *rig) {
		admitted := scene(1).At(time.Now().Add(-time.Hour))
		mend := r.a.Break(admitted.ID, standin.CatalystFault{Status: http.StatusTooManyRequests})
		r.a.Deploy(admitted)
		r.start()
		r.expect(0, 1, 0, 0, 0)
		r.config.MaxAge = time.Minute
		r.start()
		r.a.Deploy(scene(2).At(time.Now().Add(-time.Hour)), scene(3).At(time.Now()))
		mend()
		r.expect(2, 0, 0, 2, 2)
	})
}

func TestLateFailureLeavesAFinishedRowAlone(t *testing.T) {
	each(t, func(r *rig) {
		e := scene(1)
		r.a.Deploy(e)
		r.start()
		r.expect(1, 0, 0, 1, 1)
		stale := &recorder{server: r.config.Servers[0], db: r.db, queue: r.queue, outbox: r.outbox, log: r.log}
		late := pendingDeployment{Number: r.detail(e).Number}
		must(0, stale.commit(r.Context(), []outcome{{late, nil, permanentError{http.ErrAbortHandler}}, {late, nil, nil}}))
		if d := r.detail(e); d.State != Published || d.Reason != "" {
			r.Errorf("detail: %+v", d)
		}
	})
}

func TestSearch(t *testing.T) {
	each(t, func(r *rig) {
		emote := standin.NewEntity(3, "emote", 0, 0)
		r.a.Snapshot(scene(1), scene(2), emote)
		r.start()
		r.expect(3, 0, 0, 3, 3)
		for filter, want := range map[Filter]int{
			{}: 3, {State: "published", Type: "Scene"}: 2, {State: "stranded"}: 0, {Before: 3}: 2,
			{Search: strings.ToUpper(emote.Pointer())}: 1, {Search: emote.ID[:20]}: 1, {Search: "%"}: 0, {Search: "\x00\xff"}: 0,
			{Search: emote.ID[:13] + "…" + emote.ID[len(emote.ID)-6:]}: 1, {Search: "BAF..." + emote.ID[30:]}: 1, {Search: emote.ID[:13] + "…000000"}: 0,
		} {
			if got := must(r.List(r.Context(), filter, db.Page{Limit: 9})); len(got) != want {
				r.Errorf("%+v gave %d rows, want %d", filter, len(got), want)
			}
		}
	})
}

func TestUpstreamsTablesAreTakenOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, clustertest.Open(t, dbtest.PostgresURL(t), t.TempDir()))
	done, left, finishedLater, marked := scene(1), scene(2), scene(3), scene(4)
	exec := func(query string, args ...any) { must(r.node.DB.Exec(t.Context(), query, args...)) }
	exec(`CREATE TABLE processed_entities (entity_id text PRIMARY KEY, entity_type text, entity_timestamp bigint, published_at timestamptz, created_at timestamptz DEFAULT now())`)
	exec(`CREATE TABLE processed_snapshots (snapshot_hash text PRIMARY KEY, created_at timestamptz DEFAULT now())`)
	exec(`INSERT INTO processed_entities VALUES ($1, 'scene', 1, now()), ($2, 'scene', 1, NULL), ($3, 'scene', 1, NULL)`, done.ID, left.ID, finishedLater.ID)
	exec(`INSERT INTO processed_snapshots VALUES ($1)`, r.a.Snapshot(marked))
	r.plant(left.ID, left.File())
	r.start()
	r.expect(1, 2, 2, 0, 0)
	if _, err := r.ReplaySeen(t.Context(), left.ID, math.MaxInt64); fault.CodeOf(err) != fault.Conflict {
		t.Errorf("replay with no message: %v", err)
	}
	exec(`UPDATE processed_entities SET published_at = now() WHERE entity_id = $1`, finishedLater.ID)
	r.start()
	r.a.Deploy(done, finishedLater, left)
	r.expect(3, 0, 0, 1, 1)
}
