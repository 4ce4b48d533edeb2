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
	"freshet/core/db"
	"freshet/core/retry"
)

const (
	maxSnapshot   = 32 << 30
	bytesPerClaim = 8 << 20

	// A message names every server that lists its snapshot, so at the start a
	// follower waits this long for the others' lists.
	listWait = 2 * time.Second
	// A follower leaves a snapshot to another that has made progress on it so recently.
	snapshotLease = 15 * time.Second
)

var errLeased = errors.New("another server's copy of the snapshot is being read")

func (f *follower) checkSnapshots(ctx context.Context) error {
	if time.Now().Before(f.snapshotPace.due) {
		return nil
	}
	err := f.readSnapshots(ctx)
	if !f.firstRound.Swap(true) || f.snapshotPace.failures > 0 {
		f.polls.Wake()
	}
	if f.snapshotPace.due = time.Now().Add(f.cfg.SnapshotCheck); errors.Is(err, errLeased) {
		f.snapshotPace.due, err = time.Now().Add(2*f.cfg.Backoff), nil
	}
	return f.report(ctx, &f.snapshotPace, "snapshots_error", err)
}

// readSnapshots reads every snapshot that is not marked, even one that only
// replaces marked ones: it may have been rebuilt for an entity that came late.
func (f *follower) readSnapshots(ctx context.Context) (trouble error) {
	list, err := f.list(ctx)
	if err != nil {
		return err
	}
	var leased error
	for some := range slices.Chunk(list, perQuery) {
		hashes, err := f.unprocessed(ctx, some)
		if err != nil {
			return err
		}
		for _, hash := range hashes {
			if err := f.readSnapshot(ctx, hash); errors.Is(err, errLeased) {
				leased = err
			} else if err != nil {
				trouble = cmp.Or(trouble, fmt.Errorf("snapshot %s: %w", hash, err))
			}
		}
	}
	return cmp.Or(trouble, leased)
}

// list also sets a new server's cursor, to where its snapshots end.
func (f *follower) list(ctx context.Context) ([]catalyst.Snapshot, error) {
	list, invalid, err := f.client.Snapshots(ctx, f.server)
	if f.listed.Store(&list); err != nil {
		return nil, err
	}
	for _, problem := range invalid {
		f.log.Warn("skipping an invalid snapshot entry", "server", f.server, "error", problem)
	}
	var end int64
	for _, snapshot := range list {
		end = max(end, snapshot.End)
	}
	_, err = f.db.Exec(ctx, `UPDATE catalysts SET cursor_time = $2 WHERE url = $1 AND cursor_time IS NULL`, f.server, end)
	return list, err
}

// unprocessed asks the table once, and the store only about what the table does
// not know. Before it had tables, upstream marked a snapshot with an empty object.
func (s *Service) unprocessed(ctx context.Context, list []catalyst.Snapshot) (hashes []string, err error) {
	for _, snapshot := range list {
		hashes = append(hashes, snapshot.Hash)
	}
	rows := oneOf("hash", hashes)
	marked, err := db.All[string](ctx, s.db, `SELECT hash FROM ledger_snapshots WHERE `+rows.where, rows.args...)
	isMarked := func(hash string) bool { return slices.Contains(marked, hash) }
	if hashes = slices.DeleteFunc(hashes, isMarked); err != nil || !s.cfg.Fallback {
		return hashes, err
	}
	marked, err = s.vault.holding(ctx, "stored-snapshot-", hashes, nil)
	return slices.DeleteFunc(hashes, isMarked), err
}

// readSnapshot verifies the whole file before it reads a line.
func (f *follower) readSnapshot(ctx context.Context, hash string) error {
	if !f.snapshots.take(hash, f) {
		return errLeased
	}
	defer f.snapshots.release(hash, f)
	if marks, err := db.One[int](ctx, f.db, `SELECT COUNT(*) FROM ledger_snapshots WHERE hash = $1`, hash); err != nil || marks > 0 {
		return err
	}
	if err := f.space.checkIdle(); err != nil {
		return err
	}
	file, err := f.scratch()
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := f.client.Download(ctx, f.server, hash, maxSnapshot, checkedWriter{f.space, file.Write})
	if err != nil {
		return err
	}
	return f.claimSnapshot(ctx, hash, io.NewSectionReader(file, 0, size))
}

// claimSnapshot marks the snapshot with its last rows. Its invalid lines would be
// the same at every reading, so they do not hold that up.
func (f *follower) claimSnapshot(ctx context.Context, hash string, file io.Reader) error {
	from := f.originOf(ctx, hash)
	var some []catalyst.Deployment
	var size, invalid int
	err := catalyst.ReadSnapshot(file, func(d catalyst.Deployment) error {
		if some, size = append(some, d), size+len(d.Raw); len(some) < perQuery && size < bytesPerClaim {
			return nil
		}
		defer func() { some, size = some[:0], 0 }()
		if !f.snapshots.take(hash, f) {
			return errLeased
		}
		if err := f.space.checkIdle(); err != nil {
			return err
		}
		return f.claim(ctx, from, some, nil)
	}, func(line int, err error) {
		if invalid++; invalid <= 10 {
			f.log.Warn("skipping an invalid line of a snapshot", "snapshot", hash, "line", line, "error", err)
		}
	})
	if err != nil {
		return err
	}
	return f.claim(ctx, from, some, func(tx *db.Tx) error {
		tx.AfterCommit(func() { f.log.Info("snapshot read", "server", f.server, "snapshot", hash, "invalidLines", invalid) })
		_, err := tx.Exec(ctx, `INSERT INTO ledger_snapshots (hash, created_at) VALUES ($1, $2) ON CONFLICT DO NOTHING`, hash, time.Now())
		return err
	})
}

// originOf has two servers fetch, so that a slow one holds nothing up. The rest
// are asked if those fail.
func (f *follower) originOf(ctx context.Context, hash string) origin {
	from := origin{snapshot: hash, fetchers: []string{f.server}}
	for _, other := range f.followers {
		for other.listed.Load() == nil && time.Since(f.runner.Node.LeadingSince()) < listWait && retry.Sleep(ctx, 10*time.Millisecond) {
			continue
		}
		if list := other.listed.Load(); list != nil && slices.ContainsFunc(*list, func(s catalyst.Snapshot) bool { return s.Hash == hash }) {
			if from.servers = append(from.servers, other.server); other != f && len(from.fetchers) < 2 {
				from.fetchers = append(from.fetchers, other.server)
			}
		}
	}
	return from
}

// leases keeps servers that list the same snapshot from all reading it. It only
// saves work: a second reading would do no harm.
type leases struct {
	mu   sync.Mutex
	held map[string]lease
}

type lease struct {
	holder *follower
	until  time.Time
}

// take also renews.
func (l *leases) take(hash string, f *follower) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if current := l.held[hash]; current.holder != f && time.Now().Before(current.until) {
		return false
	}
	if l.held == nil {
		l.held = map[string]lease{}
	}
	l.held[hash] = lease{f, time.Now().Add(snapshotLease)}
	return true
}

func (l *leases) release(hash string, f *follower) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held[hash].holder == f {
		delete(l.held, hash)
	}
}
