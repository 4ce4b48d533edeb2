package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"freshet/core/catalyst"
	"freshet/core/cluster"
	"freshet/core/db"
	"freshet/core/retry"
)

const (
	maxSnapshot    = 32 << 30
	bytesPerCommit = 8 << 20

	// A message names every server that lists its snapshot, so at the start a
	// follower waits this long for the others' lists.
	listWait = 2 * time.Second
	// A follower leaves a snapshot to another that has made progress on it so recently.
	snapshotLease = 15 * time.Second
)

var errLeased = errors.New("another server's copy of the snapshot is being read")

func (f *follower) checkSnapshots(ctx context.Context) error {
	if time.Now().Before(f.snapshotSchedule.due) {
		return nil
	}
	err := f.readSnapshots(ctx)
	if !f.snapshotsTried.Swap(true) || f.snapshotSchedule.failures > 0 {
		f.pollTick.Wake() // the cursor may only now have been set
	}
	wait := f.snapshotInterval
	if errors.Is(err, errLeased) {
		wait, err = 2*f.backoff.First, nil
	}
	f.snapshotSchedule.due = time.Now().Add(wait)
	return f.report(ctx, &f.snapshotSchedule, "snapshots_error", err)
}

// readSnapshots reads every snapshot that is not marked, even one that only
// replaces marked ones: it may have been rebuilt for an entity that came late.
func (f *follower) readSnapshots(ctx context.Context) error {
	list, err := f.list(ctx)
	if err != nil {
		return err
	}
	var failed, leased error
	for some := range slices.Chunk(list, perQuery) {
		hashes, err := f.intake.unreadSnapshots(ctx, some)
		if err != nil {
			return err
		}
		for _, hash := range hashes {
			if err := f.readSnapshot(ctx, hash); errors.Is(err, errLeased) {
				leased = err
			} else if err != nil {
				failed = cmp.Or(failed, fmt.Errorf("snapshot %s: %w", hash, err))
			}
		}
	}
	return cmp.Or(failed, leased)
}

// list also sets a new server's cursor, to where its snapshots end.
func (f *follower) list(ctx context.Context) ([]catalyst.Snapshot, error) {
	list, invalid, err := f.client.Snapshots(ctx, f.server)
	f.shared.lists.Store(f.server, list)
	if err != nil {
		return nil, err
	}
	for _, err := range invalid {
		f.log.Warn("skipping an invalid snapshot entry", "error", err)
	}
	var end int64
	for _, snapshot := range list {
		end = max(end, snapshot.End)
	}
	_, err = f.db.Exec(ctx, `UPDATE catalysts SET cursor_time = $2 WHERE url = $1 AND cursor_time IS NULL`, f.server, end)
	return list, err
}

// readSnapshot verifies the whole file before it reads a line.
func (f *follower) readSnapshot(ctx context.Context, hash string) error {
	if !f.shared.takeLease(hash, f.server) {
		return errLeased
	}
	defer f.shared.endLease(hash, f.server)
	if marks, err := db.One[int](ctx, f.db, `SELECT COUNT(*) FROM ledger_snapshots WHERE hash = $1`, hash); err != nil || marks > 0 {
		return err
	}
	if err := f.space.checkIdle(); err != nil {
		return err
	}
	file := &spill{space: f.space}
	defer file.close()
	if _, err := f.client.Download(ctx, f.server, hash, maxSnapshot, file); err != nil {
		return err
	}
	return f.admitSnapshot(ctx, hash, file.reader())
}

// admitSnapshot marks the snapshot with its last rows. Its invalid lines would be
// the same at every reading, so they do not hold that up.
func (f *follower) admitSnapshot(ctx context.Context, hash string, file io.Reader) error {
	from := f.shared.originOf(ctx, hash, f.server)
	var some []catalyst.Deployment
	var size, invalid int
	err := catalyst.ReadSnapshot(file, func(d catalyst.Deployment) error {
		some, size = append(some, d), size+len(d.Raw)
		if len(some) < perQuery && size < bytesPerCommit {
			return nil
		}
		defer func() { some, size = some[:0], 0 }()
		if !f.shared.takeLease(hash, f.server) {
			return errLeased
		}
		if err := f.space.checkIdle(); err != nil {
			return err
		}
		return f.intake.admit(ctx, from, some, nil)
	}, func(line int, err error) {
		invalid++
		if invalid <= 10 {
			f.log.Warn("skipping an invalid line of a snapshot", "snapshot", hash, "line", line, "error", err)
		}
	})
	if err != nil {
		return err
	}
	return f.intake.admit(ctx, from, some, func(tx *db.Tx) error {
		tx.AfterCommit(func() { f.log.Info("snapshot read", "snapshot", hash, "invalidLines", invalid) })
		_, err := tx.Exec(ctx, `INSERT INTO ledger_snapshots (hash, created_at) VALUES ($1, $2) ON CONFLICT DO NOTHING`, hash, time.Now())
		return err
	})
}

// sharedSnapshots is what the followers know of one another's snapshots.
type sharedSnapshots struct {
	servers []string
	node    *cluster.Node
	lists   sync.Map // the latest []catalyst.Snapshot of each server that has been asked

	mu     sync.Mutex
	leases map[string]lease // by hash
}

// originOf has two servers download, so that a slow one holds nothing up. The rest
// are asked if those fail.
func (s *sharedSnapshots) originOf(ctx context.Context, hash, readFrom string) origin {
	from := origin{snapshot: hash, downloadFrom: []string{readFrom}}
	for _, server := range s.servers {
		if slices.ContainsFunc(s.awaitList(ctx, server), func(listed catalyst.Snapshot) bool { return listed.Hash == hash }) {
			from.servers = append(from.servers, server)
			if server != readFrom && len(from.downloadFrom) < 2 {
				from.downloadFrom = append(from.downloadFrom, server)
			}
		}
	}
	return from
}

func (s *sharedSnapshots) awaitList(ctx context.Context, server string) []catalyst.Snapshot {
	for {
		if list, asked := s.lists.Load(server); asked {
			return list.([]catalyst.Snapshot)
		}
		if time.Since(s.node.LeadingSince()) >= listWait || !retry.Sleep(ctx, 10*time.Millisecond) {
			return nil
		}
	}
}

// lease keeps servers that list the same snapshot from all reading it. It only
// saves work: a second reading would do no harm.
type lease struct {
	server string
	until  time.Time
}

// takeLease also renews one.
func (s *sharedSnapshots) takeLease(hash, server string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := s.leases[hash]; current.server != server && time.Now().Before(current.until) {
		return false
	}
	s.leases[hash] = lease{server, time.Now().Add(snapshotLease)}
	return true
}

func (s *sharedSnapshots) endLease(hash, server string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leases[hash].server == server {
		delete(s.leases, hash)
	}
}
