package e2e

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

func TestLedgerOutlastsARefusalOfAnyFile(t *testing.T) {
	t.Parallel()
	l, all := newLedger(t, 1), scenes(4)
	refused := map[string]int{
		all[0].ID: http.StatusForbidden, all[1].ID: http.StatusTooManyRequests,
		all[2].Content[1]: http.StatusForbidden, all[3].Content[0]: http.StatusTooManyRequests,
	}
	l.catalyst.Intercept(func(r *http.Request) standin.CatalystFault {
		return standin.CatalystFault{Status: refused[path.Base(r.URL.Path)]}
	})
	l.catalyst.Snapshot(all[0], all[2])
	l.catalyst.Deploy(all[1], all[3])
	l.run()
	for tries := 1; tries <= 10; tries++ { // far more than would park a file that is not found
		for hash := range refused {
			testenv.Eventually(t, func() string {
				return testenv.Unless(l.catalyst.Requests(hash) >= tries, "%s is not asked for again", hash)
			})
		}
		l.awaitTally(tally{Total: 4, Stranded: 4})
		l.restart() // which cuts the pause short
	}
	l.catalyst.Intercept(nil)
	l.restart()
	l.mustPublish(all...)
}

func TestLedgerGetsFromAnyServerWhatTheAnnouncerLacks(t *testing.T) {
	t.Parallel()
	l, all := newLedger(t, 2), scenes(4)
	announcer, other := l.catalysts[0], l.catalysts[1]
	announcer.Deploy(all...)
	other.Hold(all...)
	announcer.Forget(all[0].ID, all[1].Content[0])
	other.Forget(all[1].Content[1]) // so neither has all of it
	announcer.Break(all[2].Content[0], standin.CatalystFault{Corrupt: true})
	announcer.Break(all[3].Content[0], standin.CatalystFault{CutOff: true})
	l.run()
	l.mustPublish(all...)
	mustHoldOnly(t, l.store, all)
}

func TestLedgerParksWhatCannotBeSentAndGoesOn(t *testing.T) {
	t.Parallel()
	l, good := newLedger(t, 2), standin.NewEntities(100, 600, 0, 0)
	gone, corrupt := scene(0), scene(1)
	unparsable, huge := scene(2).WithFile([]byte(`{"content":null}`)), scene(3).WithMetadata(`"`+strings.Repeat("é", 150_000)+`"`)
	l.catalyst.Snapshot(gone, unparsable)
	l.catalyst.Deploy(corrupt, huge)
	l.catalyst.Deploy(good...)
	l.catalyst.Forget(gone.Content[0])
	l.catalyst.Break(corrupt.Content[0], standin.CatalystFault{Corrupt: true})
	l.run()
	l.awaitTally(tally{Total: 604, Published: 600, Stranded: 4, Parked: 4})
	for e, reason := range map[*entity]string{gone: "no server has", corrupt: "no server has", unparsable: "content", huge: "bytes"} {
		l.awaitRow(e.ID, "parked", reason)
	}
	if _, err := l.store.read(corrupt.Content[0]); err == nil {
		t.Error("a file with the wrong hash was stored")
	}
	l.mustHaveHeard(good...)

	l.restart()
	l.catalyst.Hold(gone)
	l.replay(gone.ID)
	l.catalysts[1].Deploy(corrupt)
	l.awaitTally(tally{Total: 604, Published: 602, Stranded: 2, Parked: 2})
	l.mustHaveHeard(append(good, gone, corrupt)...)
}

func TestLedgerIsNotHeldUpByOneServer(t *testing.T) {
	t.Parallel()
	l, all := newLedger(t, 4), scenes(103)
	silent, broken, slow, healthy := l.catalysts[0], l.catalysts[1], l.catalysts[2], l.catalysts[3]
	silent.Deploy(all[0])
	broken.Deploy(all[1])
	slow.Deploy(all[3:]...)
	mends := []func(){
		silent.Break("/", standin.CatalystFault{Stall: true}),
		broken.Break("/", standin.CatalystFault{Status: http.StatusInternalServerError}),
	}
	mustStillWait := holdBack(t, slow, all[3:]...)
	l.run()
	l.awaitCatalystError(broken, "500")
	l.awaitTally(tally{Total: 100, Stranded: 100})
	healthy.Deploy(all[2])
	l.awaitRow(all[2].ID, "published", "")
	mustStillWait()
	for _, mend := range mends {
		mend()
	}
	l.mustPublish(all...)
	l.awaitCatalystError(broken, "")
}

func TestLedgerIsNotHeldUpByOneEntityOrASlowTopic(t *testing.T) {
	t.Parallel()
	l, all, answer := newLedger(t, 1), scenes(3), make(chan struct{})
	release := sync.OnceFunc(func() { close(answer) })
	defer release()
	l.spoilSNS(func(arn string) standin.SNSFault {
		if arn == l.deployment {
			<-answer
		}
		return standin.SNSFault{}
	})
	mustStillWait := holdBack(t, l.catalyst, all[0])
	l.catalyst.Deploy(all[0])
	l.run()
	for _, e := range all[1:] {
		l.catalyst.Deploy(e)
		testenv.Eventually(t, func() string { return testenv.Unless(slices.Contains(l.heard(l.event), e.ID), "the other topic waits") })
	}
	mustStillWait()
	release()
	l.mustPublish(all...)
}

// holdBack leaves the entities' downloads unanswered. What it returns answers them,
// and fails the test if one had to time out before the test could get so far.
func holdBack(t *testing.T, c contentServer, entities ...*entity) (mustStillWait func()) {
	var timedOut atomic.Bool
	ids, released := idsOf(entities), make(chan struct{})
	c.Intercept(func(r *http.Request) standin.CatalystFault {
		if slices.Contains(ids, path.Base(r.URL.Path)) {
			select {
			case <-released:
			case <-r.Context().Done():
				timedOut.Store(true)
			}
		}
		return standin.CatalystFault{}
	})
	return func() {
		if close(released); timedOut.Load() {
			t.Error("other work waited until a stalled download had timed out")
		}
	}
}
