package jobs

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"freshet/core/cluster/clustertest"
)

func TestTickSchedule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		origin := time.Now()
		var starts []int
		r := &Runner{log: slog.New(slog.DiscardHandler)}
		tick := r.Every("test", time.Minute, func(context.Context) error {
			starts = append(starts, int(time.Since(origin).Seconds()))
			time.Sleep(10 * time.Second)
			return nil
		})
		time.AfterFunc(75*time.Second, tick.Wake) // two calls during the second run
		time.AfterFunc(76*time.Second, tick.Wake)
		time.AfterFunc(100*time.Second, tick.Wake) // and one while idle
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Second)
		defer cancel()
		tick.loop(ctx)
		if want := []int{0, 70, 80, 100, 170}; !slices.Equal(starts, want) {
			t.Errorf("runs began at %v s, want %v", starts, want)
		}
	})
}

func TestTickOutlivesErrorsAndPanics(t *testing.T) {
	r, log := newRunner(t, clustertest.Open(t, "", t.TempDir()))
	runs := 0
	tick := r.Every("sweep", time.Hour, func(context.Context) error {
		if runs++; runs == 1 {
			panic("bug")
		}
		return errors.New("no broom")
	})
	start(t, r)
	wantLog(t, log, `tick=sweep error="internal error: bug`)
	tick.Wake()
	wantLog(t, log, `tick=sweep error="no broom"`)
}

func TestATickThatPanicsBacksOffThoughItIsWoken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		origin := time.Now()
		var starts []int64
		var tick *Tick
		tick = (&Runner{log: slog.New(slog.DiscardHandler)}).Every("test", time.Second, func(context.Context) error {
			if starts = append(starts, time.Since(origin).Milliseconds()); len(starts) <= 3 {
				tick.Wake()
				panic("bug")
			}
			return nil
		})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		tick.loop(ctx)
		if want := []int64{0, 500, 1500, 3500, 4500}; !slices.Equal(starts, want) {
			t.Errorf("runs began at %v ms, want %v", starts, want)
		}
	})
}
