package changes

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"freshet/core/extract/internal/turns"
	"freshet/core/fault"
	"freshet/core/osm/change"
)

// Anyone may ask for a list, so these bound what all of them take.
const (
	maxComparing, maxWaiting = 2, 32
	maxKeptBytes             = 256 << 20

	keepList = time.Minute // after it was last asked for
	// A failure is the answer for this long, so that a page that polls learns of it.
	keepFailure = 3 * time.Second
)

var errBusy = fault.New(fault.Unavailable, "too many lists of changes are being made; try again shortly")

// Lists makes the lists that visitors ask for, and keeps them for the pages that follow.
// It is safe for concurrent use.
type Lists struct {
	*Reader
	ctx       context.Context // a list outlives the request that began it
	cpus      *turns.CPUs
	comparing *semaphore.Weighted

	mu   sync.Mutex
	kept map[listKey]*keptList
}

type listKey struct {
	task     int64
	from, to string // the versions' names
}

type keptList struct {
	done   chan struct{}
	cancel context.CancelFunc

	// The mutex of Lists guards these.
	list    *change.List
	err     error
	waiters int
	asked   time.Time
}

// NewLists returns lists that are made until ctx ends.
func NewLists(ctx context.Context, reader *Reader, cpus *turns.CPUs) *Lists {
	return &Lists{Reader: reader, ctx: ctx, cpus: cpus, comparing: semaphore.NewWeighted(maxComparing), kept: map[listKey]*keptList{}}
}

// Get waits for the list of a span, which the caller must not change.
func (l *Lists) Get(ctx context.Context, s Span) (*change.List, error) {
	k, err := l.join(s)
	if err != nil {
		return nil, err
	}
	select {
	case <-k.done:
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	k.waiters, k.asked = k.waiters-1, time.Now()
	if k.list == nil && k.err == nil {
		return nil, ctx.Err()
	}
	return k.list, k.err
}

func (l *Lists) join(s Span) (*keptList, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := listKey{s.Task, s.From.Name, s.To.Name}
	if l.kept[key] == nil {
		if l.unfinished() >= maxWaiting {
			return nil, errBusy
		}
		ctx, cancel := context.WithCancel(l.ctx)
		l.kept[key] = &keptList{done: make(chan struct{}), cancel: cancel}
		go l.make(ctx, s, key, l.kept[key])
	}
	l.kept[key].waiters++
	return l.kept[key], nil
}

func (l *Lists) unfinished() (count int) {
	for _, k := range l.kept {
		if k.list == nil && k.err == nil {
			count++
		}
	}
	return count
}

func (l *Lists) make(ctx context.Context, s Span, key listKey, k *keptList) {
	defer k.cancel()
	list, err := l.compare(ctx, s)
	l.mu.Lock()
	defer l.mu.Unlock()
	k.list, k.err = list, err
	close(k.done)
	l.trim(k)
	if err != nil {
		time.AfterFunc(keepFailure, func() { l.forget(func(other *keptList) bool { return other == k }) })
	}
}

func (l *Lists) compare(ctx context.Context, s Span) (list *change.List, err error) {
	defer fault.Recover(&err)
	if err := l.comparing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.comparing.Release(1)
	turn := l.cpus.For(1)
	defer turn.Release()
	return l.Compare(ctx, s.Task, s.From.Number, s.To.Number, turn.Take)
}

// trim drops the lists that were asked for longest ago, but never the newest.
func (l *Lists) trim(newest *keptList) {
	for {
		var oldest listKey
		var bytes int
		for key, k := range l.kept {
			if k.list != nil && k != newest {
				if bytes == 0 || k.asked.Before(l.kept[oldest].asked) {
					oldest = key
				}
				bytes += 1 + k.list.Footprint
			}
		}
		if bytes <= maxKeptBytes {
			return
		}
		delete(l.kept, oldest)
	}
}

// Expire frees the lists that nobody has asked for lately, and stops making those.
func (l *Lists) Expire(context.Context) error {
	l.forget(func(k *keptList) bool { return k.waiters == 0 && time.Since(k.asked) > keepList })
	return nil
}

func (l *Lists) forget(matches func(*keptList) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, k := range l.kept {
		if matches(k) {
			k.cancel()
			delete(l.kept, key)
		}
	}
}
