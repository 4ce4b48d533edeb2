package gis

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/turns"
)

func specOf(task int64, number int) Spec {
	return Spec{Task: task, Version: artifact.Version{Name: fmt.Sprintf("%d-T%d", number, task)}, digest: "d"}
}

func untilCancelled(ctx context.Context, _ *job) (*File, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func mustJoin(t *testing.T, q *queue, spec Spec, own bool) *job {
	t.Helper()
	j, err := q.join(spec, own)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestAFullQueueRefusesOnlyVisitorsWhoWantAnotherFile(t *testing.T) {
	q := newQueue(untilCancelled)
	defer q.cancel(func(*job) bool { return true }, errStopping)
	for task, want := range []error{errTaskBusy, errTaskBusy, errBusy} {
		for n := 0; n < maxJobsOfTask && task < maxJobs/maxJobsOfTask; n++ {
			mustJoin(t, q, specOf(int64(task), n), false)
		}
		if _, err := q.join(specOf(int64(task), maxJobs), false); !errors.Is(err, want) {
			t.Errorf("task %d got %v, want %v", task, err, want)
		}
	}
	if j := mustJoin(t, q, specOf(0, 0), false); j.waiters != 2 {
		t.Errorf("a file that is on its way has %d waiters", j.waiters)
	}
	mustJoin(t, q, specOf(0, maxJobs), true)
}

func TestAJobIsDroppedOnceNobodyAsksForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(untilCancelled)
		first := mustJoin(t, q, specOf(1, 1), false)
		for range 3 {
			q.leave(first)
			time.Sleep(grace * 2 / 3)
			if mustJoin(t, q, specOf(1, 1), false) != first {
				t.Fatal("the job of a page that polls was dropped")
			}
		}
		time.Sleep(time.Hour)
		q.leave(first)
		left := time.Now()
		if err := first.wait(t.Context()); !errors.Is(err, errDropped) || time.Since(left) != grace || len(q.jobs) != 0 {
			t.Errorf("after %v: %v, and %d jobs", time.Since(left), err, len(q.jobs))
		}
	})
}

func TestAFailureIsRememberedBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int64
		q := newQueue(func(context.Context, *job) (*File, error) { return nil, fmt.Errorf("try %d", tries.Add(1)) })
		for _, want := range []string{"try 1", "try 1", "try 2"} {
			j := mustJoin(t, q, specOf(1, 1), false)
			if err := j.wait(t.Context()); fmt.Sprint(err) != want {
				t.Errorf("got %v, want %s", err, want)
			}
			q.leave(j)
			time.Sleep(keepFailure * 2 / 3)
		}
	})
}

func TestTheServersOwnFileWaitsForOneVisitorsAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(func(ctx context.Context, j *job) (*File, error) {
			return j.whenNext(ctx, func() (*File, error) { time.Sleep(time.Minute); return nil, nil })
		})
		var jobs []*job
		for n := range 9 {
			jobs = append(jobs, mustJoin(t, q, specOf(1, n), false))
			synctest.Wait()
		}
		for _, n := range []int{9, 8} { // a new file, and one that a visitor has asked for
			began := time.Now()
			check(t, mustJoin(t, q, specOf(1, n), true).wait(t.Context()))
			if took := time.Since(began); took > 2*time.Minute {
				t.Errorf("file %d took %v", n, took)
			}
		}
		for _, j := range jobs {
			check(t, j.wait(t.Context()))
		}
	})
}

func TestASmallExportTakesTurnsWithALargeOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, cpus := newQueue(nil), turns.Spare()
		var running atomic.Int64
		q.work = func(ctx context.Context, j *job) (*File, error) {
			if err := j.subqueue.slot.Acquire(ctx, 1); err != nil {
				return nil, err
			}
			defer j.subqueue.slot.Release(1)
			mine := cpus.For(cpus.Count)
			defer mine.Release()
			for range j.spec.Version.Size >> 20 {
				if _ = mine.Take(ctx); running.Add(1) > 1 {
					t.Error("two exports use the CPUs at once")
				}
				time.Sleep(turns.Length)
				running.Add(-1)
			}
			return nil, ctx.Err()
		}
		large, small, began := specOf(1, 1), specOf(2, 1), time.Now()
		large.Version.Size, small.Version.Size = 1<<30, 5<<20
		slow := mustJoin(t, q, large, false)
		synctest.Wait()
		if err := mustJoin(t, q, small, false).wait(t.Context()); err != nil || time.Since(began) > 10*turns.Length {
			t.Errorf("the small one took %v: %v", time.Since(began), err)
		}
		if err := slow.wait(t.Context()); err != nil {
			t.Error(err)
		}
	})
}
