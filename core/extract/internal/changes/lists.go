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
	list  *change.List
	err   error
	users int // who wait for the list, or read it
	asked time.Time
}

// NewLists returns lists that are made until ctx ends.
func NewLists(ctx context.Context, reader *Reader, cpus *turns.CPUs) *Lists {
	return &Lists{Reader: reader, ctx: ctx, cpus: cpus, comparing: semaphore.NewWeighted(maxComparing), kept: map[listKey]*keptList{}}
}

// Use waits for the list of a span, and lends it to a function that must not change it.
func (l *Lists) Use(ctx context.Context, s Span, use func(*change.List) error) error {
	k, err := l.join(s)
	if err != nil {
		return err
	}
	defer l.leave(k)
	select {
	case <-k.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if k.err != nil {
		return k.err
	}
	return use(k.list)
}

// InTurn runs some brief work on a list when a CPU is to spare. The work must not wait for a client.
func (l *Lists) InTurn(ctx context.Context, work func() error) error {
	return l.cpus.Run(ctx, work)
}

func (l *Lists) join(s Span) (*keptList, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := listKey{s.Task, s.From.Name, s.To.Name}
	if l.kept[key] == nil {
		if !l.makeRoom() {
			return nil, errBusy
		}
		ctx, cancel := context.WithCancel(l.ctx)
		l.kept[key] = &keptList{done: make(chan struct{}), cancel: cancel}
		go l.make(ctx, s, l.kept[key])
	}
	l.kept[key].users++
	return l.kept[key], nil
}

func (l *Lists) leave(k *keptList) {
	l.mu.Lock()
	defer l.mu.Unlock()
	k.users, k.asked = k.users-1, time.Now()
}

// makeRoom reports whether another list may be made. One that nobody waits for gives up its place in the queue.
func (l *Lists) makeRoom() bool {
	var unfinished, bytesInUse int
	for _, k := range l.kept {
		if k.isUnfinished() {
			unfinished++
		} else if k.users > 0 {
			bytesInUse += k.footprint()
		}
	}
	return bytesInUse <= maxKeptBytes && (unfinished < maxWaiting || l.dropOldest((*keptList).isUnfinished))
}

func (k *keptList) isUnfinished() bool { return k.list == nil && k.err == nil }

func (k *keptList) footprint() int {
	if k.list == nil {
		return 0
	}
	return k.list.Footprint
}

// dropOldest drops the matching list that has been without users longest, if there is one.
func (l *Lists) dropOldest(matches func(*keptList) bool) bool {
	var oldest listKey
	for key, k := range l.kept {
		if k.users == 0 && matches(k) && (l.kept[oldest] == nil || k.asked.Before(l.kept[oldest].asked)) {
			oldest = key
		}
	}
	if l.kept[oldest] == nil {
		return false
	}
	l.kept[oldest].cancel()
	delete(l.kept, oldest)
	return true
}

func (l *Lists) make(ctx context.Context, s Span, k *keptList) {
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
		bytes := -newest.footprint()
		for _, k := range l.kept {
			bytes += k.footprint()
		}
		if bytes <= maxKeptBytes || !l.dropOldest(func(k *keptList) bool { return k.list != nil && k != newest }) {
			return
		}
	}
}

// Expire frees the lists that nobody has asked for lately, and stops making those.
func (l *Lists) Expire(context.Context) error {
	l.forget(func(k *keptList) bool { return k.users == 0 && time.Since(k.asked) > keepList })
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
