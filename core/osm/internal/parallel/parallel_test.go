package parallel

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// uneven makes later pieces overtake earlier ones, on synctest's clock.
func uneven(i int) { time.Sleep(time.Duration(i*7%11) * time.Second) }

func TestPiecesFinishInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, n := range []int{0, 1, 2, 500} {
			var got, want []int
			for i := 0; i < n; i += 2 {
				want = append(want, i)
			}
			err := Run(t.Context(), n, func() Work {
				last := -1
				return func(i int) (Finish, error) {
					if uneven(i); i <= last {
						t.Errorf("a worker got %d after %d", i, last)
					}
					if last = i; i%2 == 1 {
						return nil, nil
					}
					return func() error { got = append(got, i); return nil }, nil
				}
			})
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%d pieces: finished %v, %v", n, got, err)
			}
		}
	})
}

func TestWorkersRunAheadOnlySoFar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int64
		stop := errors.New("stop")
		err := Run(t.Context(), 100_000, func() Work {
			return func(int) (Finish, error) {
				started.Add(1)
				return func() error { synctest.Wait(); return stop }, nil
			}
		})
		if want := int64(runtime.GOMAXPROCS(0) * window); !errors.Is(err, stop) || started.Load() != want {
			t.Errorf("%d pieces started, want %d; %v", started.Load(), want, err)
		}
	})
}

func TestTheEarliestErrorWinsOnceAllWorkersStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var busy atomic.Int64
		err := Run(t.Context(), 500, func() Work {
			return func(i int) (Finish, error) {
				busy.Add(1)
				defer busy.Add(-1)
				if uneven(i); i < 3 {
					return nil, nil
				}
				return func() error { t.Errorf("failed piece %d was finished", i); return nil }, fmt.Errorf("piece %d", i)
			}
		})
		if err == nil || err.Error() != "piece 3" || busy.Load() != 0 {
			t.Errorf("got %v with %d workers busy", err, busy.Load())
		}
	})
}

func TestCancellationGivesItsCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("shutting down")
	err := Run(ctx, 100_000, func() Work {
		return func(int) (Finish, error) { cancel(cause); return nil, nil }
	})
	if !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestStepsStopAtTheFirstError(t *testing.T) {
	stop, ran := errors.New("stop"), 0
	step := func(err error) Finish { return func() error { ran++; return err } }
	if err := (Steps{nil, step(nil), step(stop), step(nil)}).Run(); !errors.Is(err, stop) || ran != 2 {
		t.Errorf("%d steps ran, %v", ran, err)
	}
}
