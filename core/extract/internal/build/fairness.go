package build

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"freshet/core/db"
	"freshet/core/extract/internal/catalog"
)

// slots limits the extracts that are patched or published at once. Owners take turns, and no
// user holds them all, so that one's heavy work cannot keep another's waiting.
type slots struct {
	count   int64
	all     *semaphore.Weighted
	byOwner sync.Map // the *semaphore.Weighted of each
}

func newSlots(count int) *slots {
	return &slots{count: int64(count), all: semaphore.NewWeighted(int64(count))}
}

func (s *slots) shareOf(owner int64) *semaphore.Weighted {
	count := s.count
	if owner != 0 {
		count = max(1, count-1)
	}
	share, _ := s.byOwner.LoadOrStore(owner, semaphore.NewWeighted(count))
	return share.(*semaphore.Weighted)
}

// each works on the extracts side by side, until ctx ends.
func (s *slots) each(ctx context.Context, extracts []catalog.Extract, work func(i int)) {
	queues := map[int64][]int{}
	for i, e := range extracts {
		queues[e.OwnerID] = append(queues[e.OwnerID], i)
	}
	var running sync.WaitGroup
	defer running.Wait()
	for owner, queue := range queues {
		share := s.shareOf(owner)
		running.Go(func() {
			for _, i := range queue {
				if share.Acquire(ctx, 1) != nil {
					return
				} else if s.all.Acquire(ctx, 1) != nil {
					share.Release(1)
					return
				}
				running.Go(func() {
					defer share.Release(1)
					defer s.all.Release(1)
					work(i)
				})
			}
		})
	}
}

// ownedRounds notes the rounds that each user's extracts are in, queued or running. A user gets one
// download and one cut at a time and never all updaters, so another's round is always next in a queue.
type ownedRounds struct {
	updaters int
	rounds   map[ownerStage]map[string]bool
}

type ownerStage struct {
	Owner int64
	Stage catalog.Stage
}

// join reports whether an owner's extract may be in a round, and if so notes that it is.
func (o *ownedRounds) join(key ownerStage, round string) bool {
	limit := 1
	if key.Stage == catalog.UpdateStage {
		limit = max(1, o.updaters-1)
	}
	if key.Owner != 0 && key.Stage != catalog.PlanStage && !o.rounds[key][round] && len(o.rounds[key]) >= limit {
		return false
	}
	if o.rounds[key] == nil {
		o.rounds[key] = map[string]bool{}
	}
	o.rounds[key][round] = true
	return true
}

// ownedRounds reads those that this node has begun.
func (d *dispatcher) ownedRounds(ctx context.Context) (*ownedRounds, error) {
	rows, err := db.All[struct {
		ID    int64
		Owner int64
		Stage catalog.Stage
		Claim string
	}](ctx, d.node.DB, `SELECT MIN(id) AS id, owner_id AS owner, stage, claim FROM tasks JOIN task_progress ON task_id = id
		WHERE owner_id <> 0 AND claim <> '' GROUP BY owner_id, stage, claim`)
	owned := &ownedRounds{d.updaters, map[ownerStage]map[string]bool{}}
	for _, row := range rows {
		if d.isOurs(row.ID, row.Stage) {
			owned.join(ownerStage{row.Owner, row.Stage}, row.Claim)
		}
	}
	return owned, err
}
