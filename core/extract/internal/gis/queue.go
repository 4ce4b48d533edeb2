package gis

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"freshet/core/fault"
)

const (
	// Anyone may ask for a file, so only so many may wait to be made on a node.
	maxJobs, maxJobsOfTask = 64, 32
	// An extract up to this size has its files made beside a larger one's, not behind it.
	smallBytes = 16 << 20
	// A job outlives its last waiter by this long, so that a page can poll and a client can ask again.
	grace = 10 * time.Second
	// A failure is the answer for this long, so that a page that polls learns of it.
	keepFailure = 3 * time.Second
)

var (
	errBusy     = fault.New(fault.Unavailable, "too many GIS files are waiting to be made; try again shortly")
	errTaskBusy = fault.New(fault.TooMany, "too many GIS files of this task are waiting to be made; try again shortly")
	errDropped  = fault.New(fault.Unavailable, "nobody was waiting for the file any longer; try again")
	errStopping = fault.New(fault.Unavailable, "the server is stopping; try again shortly")
)

// subqueue makes one file at a time. Visitors' files go in the order of asking, and alternate
// with the server's own, so that no number of visitors holds an announcement up for long.
type subqueue struct {
	slot *semaphore.Weighted

	// One job of each kind may hold the slot or wait for it.
	own     *semaphore.Weighted
	visitor chan struct{}
}

func newSubqueue() subqueue {
	return subqueue{semaphore.NewWeighted(1), semaphore.NewWeighted(1), make(chan struct{}, 1)}
}

// job is the making of one file, which all who ask for it share.
type job struct {
	spec     Spec
	subqueue subqueue
	own      chan struct{} // closed once the server itself needs the file
	cancel   context.CancelCauseFunc
	done     chan struct{}
	started  atomic.Bool

	// The queue's mutex guards these.
	waiters int
	left    time.Time // when the last waiter did
	ended   bool
	file    *File // held until the waiters have opened it too
	err     error
}

func (j *job) isOwn() bool {
	select {
	case <-j.own:
		return true
	default:
		return false
	}
}

// whenNext runs work once it is the job's turn in its subqueue.
func (j *job) whenNext(ctx context.Context, work func() (*File, error)) (*File, error) {
	select {
	case j.subqueue.visitor <- struct{}{}:
		defer func() { <-j.subqueue.visitor }()
	case <-j.own:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := j.subqueue.slot.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer j.subqueue.slot.Release(1)
	return work()
}

func (j *job) wait(ctx context.Context) error {
	select {
	case <-j.done:
		return j.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// queue holds this node's jobs. It is in memory, since a job matters only to those who wait for it.
type queue struct {
	work         func(context.Context, *job) (*File, error)
	small, large subqueue

	mu     sync.Mutex
	jobs   map[string]*job // by the file's tag
	totals Totals
}

func newQueue(work func(context.Context, *job) (*File, error)) *queue {
	return &queue{work: work, small: newSubqueue(), large: newSubqueue(), jobs: map[string]*job{}}
}

func (q *queue) subqueueOf(spec Spec) subqueue {
	if spec.Version.Size <= smallBytes {
		return q.small
	}
	return q.large
}

// run ends the jobs when the node stops working, and waits for them.
func (q *queue) run(ctx context.Context) error {
	<-ctx.Done()
	for _, j := range q.cancel(func(*job) bool { return true }, errStopping) {
		<-j.done
	}
	return nil
}

// cancel ends the matching jobs, and returns them.
func (q *queue) cancel(matches func(*job) bool, cause error) (cancelled []*job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.jobs {
		if matches(j) {
			j.cancel(cause)
			cancelled = append(cancelled, j)
		}
	}
	return cancelled
}

// join adds a waiter to a file's job, which it starts if need be. Leave it afterwards.
func (q *queue) join(spec Spec, own bool) (*job, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	j := q.jobs[spec.Tag()]
	if j == nil {
		if err := q.checkRoom(spec.Task); err != nil && !own {
			q.totals.Refused++
			return nil, err
		}
		j = q.start(spec)
	}
	if own && !j.isOwn() {
		close(j.own)
	}
	j.waiters++
	return j, nil
}

func (q *queue) checkRoom(task int64) error {
	ofTask := 0
	for _, j := range q.jobs {
		if j.spec.Task == task {
			ofTask++
		}
	}
	switch {
	case ofTask >= maxJobsOfTask:
		return errTaskBusy
	case len(q.jobs) >= maxJobs:
		return errBusy
	}
	return nil
}

func (q *queue) start(spec Spec) *job {
	ctx, cancel := context.WithCancelCause(context.Background())
	j := &job{spec: spec, subqueue: q.subqueueOf(spec), own: make(chan struct{}), cancel: cancel, done: make(chan struct{})}
	q.jobs[spec.Tag()] = j
	go func() {
		defer cancel(nil)
		file, err := q.work(ctx, j)
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		q.end(j, file, err, ctx.Err() != nil)
	}()
	return j
}

func (q *queue) end(j *job, file *File, err error, cancelled bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	j.ended, j.file, j.err = true, file, err
	close(j.done)
	j.releaseIfUnwatched()
	if err == nil || cancelled {
		q.forget(j)
		return
	}
	q.totals.Failed++
	q.after(keepFailure, func() { q.forget(j) })
}

func (q *queue) leave(j *job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	j.waiters--
	j.left = time.Now()
	j.releaseIfUnwatched()
	if j.waiters == 0 && !j.ended {
		q.after(grace, func() { q.dropIfUnwatched(j) })
	}
}

func (j *job) releaseIfUnwatched() {
	if j.waiters == 0 && j.file != nil {
		_, j.file = j.file.Close(), nil // only read from
	}
}

func (q *queue) dropIfUnwatched(j *job) {
	if j.waiters == 0 && !j.ended && time.Since(j.left) >= grace && q.jobs[j.spec.Tag()] == j {
		q.totals.Dropped++
		q.forget(j)
		j.cancel(errDropped)
	}
}

func (q *queue) forget(j *job) {
	if q.jobs[j.spec.Tag()] == j {
		delete(q.jobs, j.spec.Tag())
	}
}

// after runs a function later, with the mutex held.
func (q *queue) after(wait time.Duration, locked func()) {
	time.AfterFunc(wait, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		locked()
	})
}
