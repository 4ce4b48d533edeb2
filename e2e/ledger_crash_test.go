package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"freshet/core/db/dbtest"
	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

const waves, waveSize = 4, 30

// Each wave of deployments meets a kill or an outage, at a seeded request to a
// catalyst, a topic or the store. FRESHET_TEST_SEEDS sets the number of runs.
func TestLedgerLosesNothingToKillsAndOutages(t *testing.T) {
	t.Parallel()
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv("FRESHET_TEST_SEEDS"), "4"))
	check(t, err)
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := newSaboteur(t, seed)
			var all []*entity
			for wave := range waves {
				all = s.sendWave(wave, all)
			}
			s.awaitTally(allPublished(len(all)))
			mustHoldOnly(t, s.store, all)
			s.stop()
			mustList(t, "the event topic's entities", slices.Compact(s.heard(s.event)), idsOf(all))
			mustList(t, "the deployment topic's entities", slices.Compact(s.heard(s.deployment)), idsOf(convertible(all)))
			mustList(t, "the scratch files", s.files("download-*", "*.tmp"), nil)
			t.Logf("%s; %d repeats", strings.Join(s.history, ", "), len(s.heard(s.event))+len(s.heard(s.deployment))-len(all)-len(convertible(all)))
		})
	}
}

// saboteur stands between a ledger and all that it talks to.
type saboteur struct {
	*ledger
	random  *rand.Rand
	history []string

	mu     sync.Mutex
	strike strike
}

// strike is what happens at one request to one part, and for a while after.
type strike struct {
	part    string
	after   int // requests
	outage  time.Duration
	variant int
	began   time.Time
}

// newSaboteur takes each pair of database and store in turn.
func newSaboteur(t *testing.T, seed int) *saboteur {
	s := &saboteur{random: rand.New(rand.NewPCG(5, uint64(seed)))}
	var b minioBucket
	if seed%2 == 1 {
		b = newBucket(t) // outlasts the hooks that read it
	}
	if s.ledger = newLedger(t, 2); seed%2 == 1 {
		s.useBucket(b, b.urlThrough(s.beforeBucket(b.proxy())))
	}
	if seed%4 >= 2 {
		s.settings = append(s.settings, "FRESHET_DATABASE_URL="+dbtest.PostgresURL(t))
	}
	for _, c := range s.catalysts {
		c.Intercept(s.beforeCatalyst)
	}
	s.spoilSNS(s.beforeSNS)
	s.run(quickSnapshotCheck)
	return s
}

// meet counts a request, and returns the variant of its fault if it has one.
func (s *saboteur) meet(part string, counts bool) (variant int, spoilt bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.strike.part != part {
		return 0, false
	}
	if counts {
		if s.strike.after--; s.strike.after == -1 {
			s.strike.began = time.Now()
		}
	}
	return s.strike.variant, time.Since(s.strike.began) < s.strike.outage
}

func (s *saboteur) beforeCatalyst(r *http.Request) standin.CatalystFault {
	faults := []standin.CatalystFault{{Status: 500}, {Status: 404}, {Status: 429}, {CutOff: true}, {Corrupt: true}}
	isFile := strings.Contains(r.URL.Path, "/contents/")
	// Nothing could tell that a row of a list was changed on its way.
	if variant, spoilt := s.meet("catalyst", isFile); spoilt && (isFile || !faults[variant%len(faults)].Corrupt) {
		return faults[variant%len(faults)]
	}
	return standin.CatalystFault{}
}

func (s *saboteur) beforeSNS(string) standin.SNSFault {
	faults := []standin.SNSFault{{Code: "InternalError", Status: 500}, {Code: "Throttled", Status: 429}, {Code: "NotFound", Status: 404}, {LoseReply: true}}
	if variant, spoilt := s.meet("topic", true); spoilt {
		return faults[variant%len(faults)]
	}
	return standin.SNSFault{}
}

func (s *saboteur) beforeBucket(bucket http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch variant, spoilt := s.meet("store", true); {
		case !spoilt:
			bucket.ServeHTTP(w, r)
		case variant%3 == 0:
			refuseS3(w, http.StatusForbidden, "AccessDenied")
		case variant%3 == 1:
			refuseS3(w, http.StatusServiceUnavailable, "SlowDown")
		default:
			panic(http.ErrAbortHandler)
		}
	})
}

// sendWave returns once the wave has met its strike, without waiting for recovery.
func (s *saboteur) sendWave(n int, before []*entity) (all []*entity) {
	wave := standin.NewEntities(n*waveSize, waveSize, 2, 2000)
	for i := 1; i < len(wave); i += 3 {
		wave[i] = wave[i].WithContent(wave[i-1].Content[0])
	}
	all = slices.Concat(before, wave)
	plan := s.arm()
	folder, isFolder := s.store.(contentFolder)
	switch onDisk := isFolder && plan.part == "store"; {
	case onDisk && plan.outage > 0:
		s.blockFolder(folder, wave)
	case onDisk:
		s.announce(wave)
		testenv.Eventually(s.tb, func() string {
			return testenv.Unless(len(s.files("content/*/.*")) > 0 || s.tally() == allPublished(len(all)), "nothing is being written")
		})
	default:
		s.announce(wave)
		testenv.Eventually(s.tb, func() string { return testenv.Unless(s.struck(), "the %s gets too few requests", plan.part) })
	}
	if time.Sleep(plan.outage); plan.outage == 0 {
		time.Sleep(time.Duration(plan.variant%2*plan.variant) * 50 * time.Microsecond)
		s.kill()
		s.start()
	}
	return all
}

// arm picks a request that a wave is sure to make. A strike with no outage is a kill.
func (s *saboteur) arm() strike {
	part := []string{"catalyst", "topic", "store"}[s.random.IntN(3)]
	requests := map[string]int{"catalyst": 3 * waveSize, "topic": waveSize / 10 * 3 / 2, "store": 6 * waveSize}[part]
	plan, what := strike{part: part, after: s.random.IntN(requests), variant: s.random.IntN(60)}, "kill"
	if s.random.IntN(2) == 0 {
		plan.outage, what = time.Duration(1+s.random.IntN(400))*time.Millisecond, "outage"
	}
	s.history = append(s.history, what+" at the "+part)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.strike = plan
	return plan
}

func (s *saboteur) struck() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.strike.began.IsZero()
}

func (s *saboteur) announce(wave []*entity) {
	for _, c := range s.catalysts {
		if s.random.IntN(3) == 0 {
			c.Snapshot(wave...)
		} else {
			c.Deploy(wave...)
		}
	}
}

// blockFolder puts a file where one of a deployment's folders belongs, until the ledger has met it.
func (s *saboteur) blockFolder(folder contentFolder, wave []*entity) {
	check(s.tb, os.MkdirAll(folder.dir, 0o755))
	for _, i := range s.random.Perm(len(wave)) {
		obstacle := filepath.Join(folder.dir, filepath.Dir(folder.place(wave[i].Content[1])))
		if file, err := os.OpenFile(obstacle, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			check(s.tb, file.Close())
			s.announce(wave)
			s.awaitRow(wave[i].ID, "waiting", wave[i].Content[1])
			check(s.tb, os.Remove(obstacle))
			return
		}
	}
	s.tb.Fatal("every folder is there already")
}
