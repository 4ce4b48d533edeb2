package submission

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/db/dbtest"
)

func TestRepeatsGetTheResultOfTheFirstEvenIfItsCallerLeft(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		var runs atomic.Int64
		var repeats sync.WaitGroup
		count := func(ctx context.Context) (string, error) { return strconv.FormatInt(runs.Add(1), 10), ctx.Err() }
		first, leave := context.WithCancel(t.Context())
		defer leave()
		_, err := NewStore(database).Once(first, "form", func(ctx context.Context) (string, error) {
			leave()
			for range 8 {
				repeats.Go(func() {
					if result, err := NewStore(database).Once(t.Context(), "form", count); result != "1" || err != nil {
						t.Errorf("a repeat gave %q, %v", result, err)
					}
				})
			}
			return count(ctx)
		})
		if repeats.Wait(); err != nil || runs.Load() != 1 {
			t.Errorf("%d runs, %v", runs.Load(), err)
		}
	})
}

func TestAFailedActionMayBeTriedAgainAndAnInterruptedOneMayNot(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, store, refusal := t.Context(), NewStore(database), errors.New("refused")
		succeed := func(context.Context) (string, error) { return "done", nil }
		if _, err := store.Once(ctx, "form", func(context.Context) (string, error) { return "", refusal }); !errors.Is(err, refusal) {
			t.Errorf("the failure gave %v", err)
		}
		if result, err := store.Once(ctx, "form", succeed); result != "done" || err != nil {
			t.Errorf("the second try gave %q, %v", result, err)
		}
		for _, test := range []struct {
			age  time.Duration
			want error
		}{{maxAction + time.Second, errInterrupted}, {remembered + time.Second, nil}} {
			if _, err := database.Exec(ctx, `UPDATE submissions SET result = '', created_at = $1`, time.Now().Add(-test.age)); err != nil {
				t.Fatal(err)
			}
			if _, err := store.Once(ctx, "form", succeed); !errors.Is(err, test.want) {
				t.Errorf("%v after a crash: %v", test.age, err)
			}
		}
	})
}
