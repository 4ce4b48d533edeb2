package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/db/dbtest"
	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

func TestLedgerShowsAFailingTopicAndDoesNotRepeatTheOther(t *testing.T) {
	t.Parallel()
	dbtest.EachURL(t, func(t *testing.T, databaseURL string) {
		t.Parallel()
		l, e := newLedger(t, 1), scene(0)
		l.sns.DeleteTopic(l.deployment)
		l.catalyst.Deploy(e)
		l.run("PG_COMPONENT_PSQL_CONNECTION_STRING=" + databaseURL)
		for range 2 {
			l.awaitDestination("deployment", func(d destination) bool { return d.Paused && d.Waiting == 1 && d.Error != "" })
			l.awaitDestination("event", func(d destination) bool { return !d.Paused && d.Waiting == 0 })
			l.restart()
		}
		if row := l.awaitRow(e.ID, "publishing", ""); len(row.Deliveries) != 2 || row.Deliveries[0].State == row.Deliveries[1].State {
			t.Errorf("the deliveries are %+v", row.Deliveries)
		}
		if stranded := decode[[]ledgerRow](t, get(t, l.url+"/api/deployments?state=stranded")); len(stranded) != 1 {
			t.Errorf("the stranded are %+v", stranded)
		}
		l.sns.CreateTopic("deployment")
		l.mustPublish(e)
	})
}

func TestLedgerHoldsDeploymentsUntilATopicIsSet(t *testing.T) {
	t.Parallel()
	l, e := newLedger(t, 1), scene(0)
	l.catalyst.Deploy(e)
	l.run("SNS_ARN=", "EVENTS_SNS_ARN=")
	l.awaitRow(e.ID, "held", "topic")
	l.catalyst.Forget(e.Hashes()...)
	l.restart("SNS_ARN="+l.deployment, "EVENTS_SNS_ARN="+l.event)
	l.mustPublish(e)
}

func TestLedgerRetriesFromItsTableWithoutTheFeed(t *testing.T) {
	t.Parallel()
	l, all, down := newLedger(t, 1), scenes(2), standin.CatalystFault{Status: http.StatusBadGateway}
	l.catalyst.Snapshot(all[0])
	l.catalyst.Deploy(all[1])
	mendFirst, mendSecond := l.catalyst.Break(all[0].ID, down), l.catalyst.Break(all[1].Content[1], down)
	l.run()
	l.awaitRow(all[0].ID, "waiting", "502")
	l.awaitRow(all[1].ID, "waiting", "502")
	l.kill()
	l.catalyst.Break("/snapshots", down)
	l.catalyst.Break("/pointer-changes", down)
	mendFirst()
	mendSecond()
	l.start()
	l.mustPublish(all...)
}

func TestLedgersAgeFilterDropsNothingThatHasARow(t *testing.T) {
	t.Parallel()
	l := newLedger(t, 1)
	old, sending, fetching := scene(0).At(time.Now().Add(-2*time.Hour)), scene(1).At(time.Now().Add(-time.Hour/2)), scene(2).At(time.Now().Add(-time.Hour/2))
	l.spoilSNS(func(string) standin.SNSFault {
		return standin.SNSFault{Code: "AuthorizationError", Status: http.StatusForbidden}
	})
	mend := l.catalyst.Break(fetching.ID, standin.CatalystFault{Status: http.StatusBadGateway})
	l.catalyst.Deploy(old, sending, fetching)
	l.run("ENTITY_MAX_AGE_IN_SECONDS=3600")
	l.awaitRow(sending.ID, "publishing", "")
	l.stop()
	l.spoilSNS(nil)
	mend()
	l.restart("ENTITY_MAX_AGE_IN_SECONDS=60") // as if they had aged
	l.mustPublish(sending, fetching)
}

func TestLedgersRepeatIsDeduplicatedButItsReplayIsNot(t *testing.T) {
	t.Parallel()
	l, e := newLedger(t, 1), scene(0)
	l.deployment, l.event = l.sns.CreateTopic("deployment.fifo"), l.sns.CreateTopic("event.fifo")
	var answering atomic.Bool
	l.spoilSNS(func(string) standin.SNSFault { return standin.SNSFault{LoseReply: !answering.Load()} })
	l.catalyst.Deploy(e)
	l.run("SNS_ARN="+l.deployment, "EVENTS_SNS_ARN="+l.event)
	testenv.Eventually(t, func() string {
		return testenv.Unless(l.sns.Count(l.deployment)+l.sns.Count(l.event) == 2, "nothing was sent")
	})
	l.kill()
	answering.Store(true)
	l.start()
	l.mustPublish(e)
	l.replay(e.ID)
	l.awaitTally(allPublished(1))
	l.mustHaveHeard(e, e)
}

func TestLedgerPublishesOnceWhatManyServersAnnounceTogether(t *testing.T) {
	t.Parallel()
	dbtest.EachURL(t, func(t *testing.T, databaseURL string) {
		t.Parallel()
		l, all := newLedger(t, 3), standin.NewEntities(0, 120, 1, 100)
		l.run("FRESHET_DATABASE_URL="+databaseURL, quickSnapshotCheck)
		for i, c := range l.catalysts {
			c.Snapshot(all[:60+i%2]...)
			c.Deploy(all[40:]...)
		}
		l.awaitTally(allPublished(len(all)))
		mustHoldOnly(t, l.store, all)
		l.stop()
		l.mustHaveHeard(all...)
	})
}

func TestLedgersSecondReplicaRepeatsNothing(t *testing.T) {
	t.Parallel()
	l, database := newLedger(t, 1), "FRESHET_DATABASE_URL="+dbtest.PostgresURL(t)
	l.run(database)
	replica := serve(t, newUpstream(t), append(l.settings, database)...)
	l.catalyst.Deploy(scene(0))
	l.mustPublish(scene(0))
	l.stop()
	l.server = replica
	l.catalyst.Deploy(scene(1))
	l.mustPublish(scene(0), scene(1))
}
