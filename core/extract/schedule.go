package extract

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"freshet/core/db"
	"freshet/core/extract/internal/source"
	"freshet/core/jobs"
)

const dispatchEvery = 200 * time.Millisecond

// stage is what a round does. Each has its own queue, so that a download of
// hours or a cut of minutes holds up no update.
type stage string

const (
	planning stage = "plan"
	fetching stage = "fetch"
	building stage = "build"
	updating stage = "update"
)

// claim is the token that a round's extracts carry, and its job's argument.
type claim string

// active is the condition under which an extract is worked on. $1 is the time.
const active = `NOT paused AND (expirationDate IS NULL OR expirationDate > $1)`

func (s *Service) schedule(runner *jobs.Runner) {
	register := func(name stage, workers int, work func(*round, context.Context)) *jobs.Kind[claim] {
		return jobs.Register(runner, jobs.Spec{Name: "extract_" + string(name), Workers: workers, Local: true}, func(ctx context.Context, c claim) error {
			return s.runRound(ctx, c, work)
		})
	}
	s.stages = map[stage]*jobs.Kind[claim]{
		planning: register(planning, 1, (*round).plan),
		fetching: register(fetching, 1, (*round).fetch),
		building: register(building, s.cfg.Workers/2, (*round).build),
		updating: register(updating, s.cfg.Workers+1, (*round).update), // one may be waiting for the feed
	}
	s.dispatcher = runner.Every("extract dispatch", dispatchEvery, func(ctx context.Context) error {
		return errors.Join(s.cancelOrphans(ctx), s.freeRevoked(ctx), s.dispatch(ctx))
	})
	runner.OnLeader("extract sources", min(s.cfg.SourceCheck, sourcesEvery), s.moveSources)
	s.neighbours = runner.OnLeader("extract neighbours", neighboursEvery, s.addNeighbours)
	s.tidy = runner.Every("extract tidy", tidyEvery, s.tidySources)
	runner.Every("extract prune", max(time.Second, min(s.cfg.KeepDiffs/10, pruneEvery)), s.prune)
	runner.OnLeader("extract sweep", 24*time.Hour, s.sweep)
	runner.OnLeader("extract reencode", reencodeEvery, reencoder{s, map[string]bool{}}.reencodeAll)
}

// nextRun falls on a coarse grid, so that extracts meet in the same rounds.
func nextRun(interval time.Duration) time.Time {
	interval = max(interval, time.Second)
	return time.Now().Add(interval).Truncate(interval / 10)
}

// group is the extracts that can share a round.
type group struct {
	stage   stage
	sources source.Set
}

// dispatch starts a round for each group of extracts that are due.
func (s *Service) dispatch(ctx context.Context) error {
	due, err := db.AllFunc(ctx, s.db, s.scanExtract,
		selectExtracts+` WHERE claim = '' AND `+active+` AND (next_run_at IS NULL OR next_run_at <= $1) ORDER BY t.id`, time.Now())
	if err != nil || len(due) == 0 {
		return err
	}
	groups, err := s.group(ctx, due)
	if err != nil || len(groups) == 0 {
		return err
	}
	return s.db.Tx(ctx, func(tx *db.Tx) error {
		for g, ids := range groups {
			if err := s.startRound(ctx, tx, g, ids); err != nil {
				return err
			}
		}
		return nil
	})
}

// group holds back new extracts while others of their sources are being fetched
// or cut, so that all that arrive meanwhile share the next round's passes.
func (s *Service) group(ctx context.Context, due []Extract) (map[group][]int64, error) {
	busy := map[group]bool{}
	_, err := db.AllFunc(ctx, s.db, func(row db.Scanner) (id int64, err error) {
		var g group
		if err = row.Scan(&id, &g.stage, &g.sources); s.isOurs(id, g.stage) {
			busy[g] = true
		}
		return id, err
	}, `SELECT id, stage, sources FROM tasks WHERE stage IN ($1, $2)`, fetching, building)
	if err != nil {
		return nil, err
	}
	groups, onDisk := map[group][]int64{}, map[source.Set]bool{}
	for _, e := range due {
		if _, known := onDisk[e.sources]; !known {
			if onDisk[e.sources], err = s.sources.Ready(ctx, e.sources); err != nil {
				return nil, err
			}
		}
		if g := (group{e.nextStage(onDisk[e.sources]), e.sources}); !busy[g] && s.isOurs(e.ID, g.stage) {
			groups[g] = append(groups[g], e.ID)
		}
	}
	return groups, nil
}

func (s *Service) isOurs(id int64, next stage) bool {
	if next == fetching {
		return s.runner.Node.Leads()
	}
	return s.runner.Node.Owns(id)
}

func (e Extract) nextStage(sourcesOnDisk bool) stage {
	switch {
	case e.sources == "":
		return planning
	case !sourcesOnDisk:
		return fetching
	case !e.HasFile() || e.basis == "":
		return building
	}
	return updating
}

func (s *Service) startRound(ctx context.Context, tx *db.Tx, g group, ids []int64) error {
	token, now := claim(rand.Text()), time.Now()
	for _, id := range ids {
		_, err := tx.Exec(ctx, `
			UPDATE tasks SET claim = $3, stage = $4, revoked = FALSE, next_run_at = NULL, fetched = 0, fetch_size = 0
			WHERE id = $2 AND claim = '' AND sources = $5 AND `+active, now, id, token, g.stage, g.sources)
		if err != nil {
			return err
		}
	}
	return s.stages[g.stage].Enqueue(ctx, tx, token)
}

// cancelOrphans stops the rounds whose extracts have all been deleted or changed.
func (s *Service) cancelOrphans(ctx context.Context) error {
	running := map[claim]context.CancelFunc{}
	for token, cancel := range s.rounds.Range {
		running[token.(claim)] = cancel.(context.CancelFunc)
	}
	if len(running) == 0 {
		return nil
	}
	wanted, err := db.All[claim](ctx, s.db, `SELECT DISTINCT claim FROM tasks WHERE claim <> '' AND NOT revoked AND `+active, time.Now())
	for token, cancel := range running {
		if err == nil && !slices.Contains(wanted, token) {
			cancel()
		}
	}
	return err
}

// freeRevoked lets a changed extract leave a round that is doing nothing to its
// file: one that only fetches, or has not begun and so will pass it over.
func (s *Service) freeRevoked(ctx context.Context) error {
	type held struct {
		id    int64
		claim claim
		stage stage
	}
	revoked, err := db.AllFunc(ctx, s.db, func(row db.Scanner) (h held, err error) {
		err = row.Scan(&h.id, &h.claim, &h.stage)
		return h, err
	}, `SELECT id, claim, stage FROM tasks WHERE revoked AND claim <> ''`)
	for _, h := range revoked {
		if _, running := s.rounds.Load(h.claim); err == nil && (!running || h.stage == fetching) {
			_, err = s.db.Exec(ctx, `UPDATE tasks SET claim = '', stage = '' WHERE id = $1 AND claim = $2`, h.id, h.claim)
		}
	}
	return err
}
