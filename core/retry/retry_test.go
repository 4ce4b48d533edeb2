package retry

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

var seconds = Backoff{time.Second, 30 * time.Second}

func TestTheWaitDoublesUpToTheLongest(t *testing.T) {
	for failures, want := range map[int]time.Duration{1: 1, 2: 2, 5: 16, 6: 30, 1 << 30: 30} {
		if got := seconds.After(failures); got != want*time.Second {
			t.Errorf("After(%d) = %v, want %d s", failures, got, want)
		}
	}
}

func TestOnlyATransientErrorIsTriedAgain(t *testing.T) {
	for cause, want := range map[error]time.Duration{io.EOF: 3 * time.Second, io.ErrClosedPipe: 0, nil: 0} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := seconds.Do(t.Context(), 3, func(err error) bool { return errors.Is(err, io.EOF) }, func() error { return cause })
			if !errors.Is(err, cause) || time.Since(began) != want {
				t.Errorf("%v gave %v after %v, want it after %v", cause, err, time.Since(began), want)
			}
		})
	}
}
