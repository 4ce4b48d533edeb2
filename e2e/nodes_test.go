package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

const clusterURL = "http://localhost:9"

// cluster is three nodes with extracts, syncs and deployments all under way.
type cluster struct {
	*testing.T
	nodes    []*server
	postgres *postgres
	world    oracle
	planet   *feed
	ledger   *ledger
	model    tree
	synced   string

	tasks    []task
	diffs    int
	syncs    []syncJob
	entities []*entity
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{T: t, nodes: make([]*server, 3), postgres: ownPostgres(t), world: smallWorld(t), ledger: newLedger(t, 2), synced: t.TempDir()}
	up, inbox := c.world.host(t), t.TempDir()
	c.planet, c.model = up.planet, writeModel(t, inbox, 2000)
	settings := slices.Concat(c.ledger.settings, []string{
		"FRESHET_DATABASE_URL=" + c.postgres.url, "FRESHET_PUBLIC_URL=" + clusterURL,
		"FRESHET_STORES=inbox=" + folderURL(inbox) + ",synced=" + folderURL(c.synced),
	})
	freshet(t)
	var starts sync.WaitGroup
	for i := range c.nodes {
		starts.Go(func() { c.nodes[i] = serve(t, up, settings...) })
	}
	if starts.Wait(); t.Failed() {
		t.FailNow()
	}
	c.awaitNodes(c.nodes[0], 3)
	for _, o := range orders {
		c.tasks = append(c.tasks, decode[task](t, c.nodes[0].mustPost(200, "/api/tasks", object{
			"name": o.name(), "coverage": shapes[o.shape].poly(), "strategy": o.strategy, "updateInterval": 1,
		})))
	}
	return c
}

func (c *cluster) awaitNodes(asked *server, count int) {
	c.Helper()
	testenv.Eventually(c, func() string {
		nodes := decode[[]object](c, get(c, asked.url+"/api/nodes"))
		return testenv.Unless(len(nodes) == count, "want %d nodes, have %v", count, nodes)
	})
}

// stir gives the nodes work of each kind, and returns once one is in the middle of a sync.
func (c *cluster) stir(s *server, stage string) {
	c.diffs = min(c.diffs+4, c.world.Diffs)
	c.planet.moveHead(c.world.sequence(c.diffs))
	fresh := standin.NewEntities(len(c.entities), 200, 2, 100)
	for _, catalyst := range c.ledger.catalysts {
		catalyst.Deploy(fresh...)
	}
	job := s.startSync(object{"path": "m", "destinationPath": fmt.Sprint(len(c.syncs), "/m"), "batchNumber": 20})
	c.entities, c.syncs = append(c.entities, fresh...), append(c.syncs, job)
	s.awaitSync(job, stage, func(j syncJob) bool { return stage == "listing" || j.CompletedTasks > 0 })
}

// settle waits until one node tells of all the work as done.
func (c *cluster) settle(s *server) {
	c.Helper()
	s.reach(c.world.sequence(c.diffs), c.tasks)
	mustCount(c, s.awaitStatus(c.syncs[len(c.syncs)-1], "Completed"), c.model.copied(20))
	s.awaitTally(allPublished(len(c.entities)))
}

func (c *cluster) mustBeExact() {
	for i, o := range orders {
		s, t := c.nodes[i%len(c.nodes)], c.tasks[i]
		t.URL = s.url + strings.TrimPrefix(t.URL, clusterURL)
		s.mustServe(t, c.world.want(c, o, c.diffs))
	}
	for n, job := range c.syncs {
		mustCount(c, c.nodes[0].awaitStatus(job, "Completed"), c.model.copied(20))
		readTree(c, filepath.Join(c.synced, strconv.Itoa(n))).mustEqual(c, c.model)
	}
	c.nodes[0].awaitTally(allPublished(len(c.entities)))
	mustList(c, "the event topic's entities", slices.Compact(c.ledger.heard(c.ledger.event)), idsOf(c.entities))
	mustList(c, "the deployment topic's entities", slices.Compact(c.ledger.heard(c.ledger.deployment)), idsOf(convertible(c.entities)))
	c.Logf("%d messages for %d entities", c.ledger.sns.Count(c.ledger.event), len(c.entities))
}

// strike does a harm to a node at work, and has another see the work through.
func (c *cluster) strike(harm string, victim, witness *server, stage string) {
	c.stir(victim, stage)
	began, mend := time.Now(), func() {}
	switch harm {
	case "kill":
		victim.kill()
		mend = victim.start
	case "freeze":
		check(c, victim.process.Signal(syscall.SIGSTOP))
		mend = func() { check(c, victim.process.Signal(syscall.SIGCONT)) }
		c.Cleanup(func() { _ = victim.process.Signal(syscall.SIGCONT) }) // or a failed test could not stop it
	case "restart Postgres":
		c.postgres.control("restart", "--mode", "immediate")
		testenv.Eventually(c, func() string {
			r, err := send(c.Context(), "GET", witness.url+"/healthz", nil)
			return testenv.Unless(err == nil && r.status == 200, "not ready: %s", r.body)
		})
		time.Sleep(2 * time.Second) // idle connections are tried before use only after a second
	}
	if harm != "restart Postgres" {
		c.awaitNodes(witness, 2)
		c.Logf("%s: given up after %.1f s", harm, time.Since(began).Seconds())
	}
	c.settle(witness)
	c.Logf("%s while %s: all done after %.1f s", harm, stage, time.Since(began).Seconds())
	mend()
	c.awaitNodes(witness, 3)
	c.awaitNodes(victim, 3)
}

// FRESHET_TEST_STRIKES adds seeded ones to the three that every run has.
func TestThreeNodesLoseNothing(t *testing.T) {
	t.Parallel()
	c, random := newCluster(t), rand.New(rand.NewPCG(7, 0))
	c.nodes[0].settle(c.tasks)
	strikes, err := strconv.Atoi(cmp.Or(os.Getenv("FRESHET_TEST_STRIKES"), "3"))
	check(t, err)
	for n := range strikes {
		victim, stage := c.leader(), []string{"copying", "listing"}[n%2]
		if n >= 3 {
			victim = random.IntN(3)
		}
		c.strike([]string{"freeze", "kill", "restart Postgres"}[n%3], c.nodes[victim], c.nodes[(victim+1)%3], stage)
	}
	c.mustBeExact()
}

var seated = regexp.MustCompile(`msg=listening .* seat=(\d+)`)

func (c *cluster) leader() int {
	seat := decode[[]struct{ Seat int }](c, get(c, c.nodes[0].url+"/api/nodes"))[0].Seat
	return slices.IndexFunc(c.nodes, func(s *server) bool {
		starts := seated.FindAllStringSubmatch(s.log(), -1)
		return starts[len(starts)-1][1] == strconv.Itoa(seat)
	})
}
