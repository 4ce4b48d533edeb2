package e2e

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

type entity = standin.Entity

// contentServer is a hosted catalyst.
type contentServer struct {
	*standin.Catalyst
	url string
}

// ledger is a server, the catalysts that it follows and its two topics. Whatever
// the test, a message whose files are not yet stored fails it.
type ledger struct {
	*server // nil until run
	tb      testing.TB

	catalysts         []contentServer
	catalyst          contentServer // the first
	sns               *standin.SNS
	deployment, event string // the topics' ARNs
	store             contentStore
	settings          []string
	dir               string
}

// newLedger starts no server yet. Each catalyst has one empty snapshot.
func newLedger(tb testing.TB, catalysts int) *ledger {
	l := &ledger{tb: tb, sns: standin.NewSNS(), dir: filepath.Join(tb.TempDir(), "data")}
	l.store = contentFolder{tb, filepath.Join(l.dir, "content")}
	l.deployment, l.event = l.sns.CreateTopic("deployment"), l.sns.CreateTopic("event")
	var urls []string
	for range catalysts {
		c := standin.NewCatalyst()
		c.Snapshot()
		urls = append(urls, hostHandler(tb, c)+standin.CatalystPath)
		l.catalysts = append(l.catalysts, contentServer{c, urls[len(urls)-1]})
	}
	l.catalyst = l.catalysts[0]
	l.spoilSNS(nil)
	l.settings = []string{
		"FRESHET_DATA_DIR=" + l.dir, "FRESHET_LEDGER_POLL=100ms", "AWS_REGION=us-east-1", "CONTENT_SERVER_URLS=" + strings.Join(urls, ","),
		"SNS_ENDPOINT=" + hostHandler(tb, l.sns), "SNS_ARN=" + l.deployment, "EVENTS_SNS_ARN=" + l.event,
	}
	return l
}

func (l *ledger) run(settings ...string) {
	l.tb.Helper()
	l.server = serve(l.tb, newUpstream(l.tb), slices.Concat(l.settings, settings)...)
	l.dataDir = l.dir
}

func (l *ledger) restart(settings ...string) {
	l.tb.Helper()
	l.stop()
	l.env = append(l.env, settings...)
	l.start()
}

// spoilSNS has fault, unless it is nil, choose what goes wrong with each request.
func (l *ledger) spoilSNS(fault func(arn string) standin.SNSFault) {
	l.sns.Intercept(standin.SNSHooks{Request: func(arn string, messages []standin.SNSMessage) (f standin.SNSFault) {
		for _, m := range messages {
			if err := hasAllFiles(l.store, subjectOf(m.Body)); err != nil {
				l.tb.Errorf("a message was sent before its files were stored: %v", err)
			}
		}
		if fault != nil {
			f = fault(arn)
		}
		return f
	}})
}

func subjectOf(body string) string {
	var message struct{ Entity struct{ EntityID string } }
	_ = json.Unmarshal([]byte(body), &message) // no entity has the id ""
	return message.Entity.EntityID
}

type tally struct{ Total, Published, Stranded, Parked int }

func allPublished(n int) tally { return tally{Total: n, Published: n} }

func (s *server) tally() tally {
	return decode[tally](s.tb, get(s.tb, s.url+"/api/deployments/summary"))
}

func (s *server) awaitTally(want tally) {
	s.tb.Helper()
	testenv.Eventually(s.tb, func() string {
		got := s.tally()
		return testenv.Unless(got == want, "the ledger is at %+v; want %+v", got, want)
	})
}

// ledgerRow has the fields of the API's deployment that the tests look at.
type ledgerRow struct {
	EntityID, EntityType, State, Reason string
	PublishedAt                         *string
	Deliveries                          []struct{ Destination, State string }
}

// awaitRow waits for a state, and for a text in the reason.
func (l *ledger) awaitRow(id, state, reason string) (row ledgerRow) {
	l.tb.Helper()
	testenv.Eventually(l.tb, func() string {
		r, err := send(l.tb.Context(), http.MethodGet, l.url+"/api/deployments/"+id, nil)
		if check(l.tb, err); r.status == http.StatusOK {
			row = decode[ledgerRow](l.tb, r.body)
		}
		return testenv.Unless(row.State == state && strings.Contains(row.Reason, reason), "want %s with %q; got %d %s", state, reason, r.status, r.body)
	})
	if (row.PublishedAt != nil) != (state == "published") {
		l.tb.Errorf("a %s row has the time of publishing %v", state, row.PublishedAt)
	}
	return row
}

func (l *ledger) replay(id string) {
	call(l.tb, http.MethodPost, l.url+"/api/deployments/"+id+"/replay", nil)
}

// awaitCatalystError waits for a server to report an error with the text, or none for "".
func (l *ledger) awaitCatalystError(c contentServer, text string) {
	l.tb.Helper()
	type status struct{ URL, Error string }
	testenv.Eventually(l.tb, func() string {
		all := decode[[]status](l.tb, get(l.tb, l.url+"/api/catalysts"))
		return testenv.Unless(slices.ContainsFunc(all, func(s status) bool {
			return s.URL == c.url && strings.Contains(s.Error, text) && (text != "" || s.Error == "")
		}), "want %q from %s; got %+v", text, c.url, all)
	})
}

type destination struct {
	Name, Error string
	Paused      bool
	Waiting     int
}

func (l *ledger) awaitDestination(name string, is func(destination) bool) {
	l.tb.Helper()
	testenv.Eventually(l.tb, func() string {
		all := decode[[]destination](l.tb, get(l.tb, l.url+"/api/destinations"))
		return testenv.Unless(slices.ContainsFunc(all, func(d destination) bool { return d.Name == name && is(d) }), "waiting for %s among %+v", name, all)
	})
}

// heard returns the entities that a topic's subscribers were told of, sorted and with repeats.
func (l *ledger) heard(arn string) (ids []string) {
	for _, m := range l.sns.Messages(arn) {
		ids = append(ids, subjectOf(m.Body))
	}
	slices.Sort(ids)
	return ids
}

// mustHaveHeard fails unless each topic got one message for each of its entities, and no other.
func (l *ledger) mustHaveHeard(entities ...*entity) {
	l.tb.Helper()
	mustList(l.tb, "the event topic's entities", l.heard(l.event), idsOf(entities))
	mustList(l.tb, "the deployment topic's entities", l.heard(l.deployment), idsOf(convertible(entities)))
}

// mustPublish waits until the ledger is these entities, each published once.
func (l *ledger) mustPublish(entities ...*entity) {
	l.tb.Helper()
	l.awaitTally(allPublished(len(entities)))
	l.mustHaveHeard(entities...)
}

func idsOf(entities []*entity) (ids []string) {
	for _, e := range entities {
		ids = append(ids, e.ID)
	}
	slices.Sort(ids)
	return ids
}

// convertible returns the entities that go to the deployment topic.
func convertible(entities []*entity) []*entity {
	return slices.DeleteFunc(slices.Clone(entities), func(e *entity) bool { return e.Type != "scene" && e.Type != "wearable" && e.Type != "emote" })
}

func scene(n int) *entity { return standin.NewEntity(n, "scene", 2, 100) }

func scenes(count int) (all []*entity) {
	for n := range count {
		all = append(all, scene(n))
	}
	return all
}
