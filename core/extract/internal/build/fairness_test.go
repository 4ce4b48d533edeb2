package build

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"freshet/core/extract/internal/catalog"
)

func TestAUserWhoseWorkNeverEndsLeavesASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, stuck := newSlots(2), make(chan struct{})
		of := func(owner int64, count int) []catalog.Extract {
			return slices.Repeat([]catalog.Extract{{Spec: catalog.Spec{OwnerID: owner}}}, count)
		}
		go s.each(t.Context(), of(1, 3), func(int) { <-stuck })
		synctest.Wait()
		done := make(chan int, 20)
		go s.each(t.Context(), append(of(1, 10), of(2, 2)...), func(i int) { done <- i })
		if synctest.Wait(); len(done) != 2 || <-done != 10 || <-done != 11 {
			t.Error("the other user's extracts are not those that were done")
		}
		close(stuck)
		if synctest.Wait(); len(done) != 10 {
			t.Errorf("%d of the first user's followed", len(done))
		}
	})
}

func TestAUserQueuesOneCutAtATime(t *testing.T) {
	owned := &ownedRounds{3, map[ownerStage]map[string]bool{}}
	for _, step := range []struct {
		owner int64
		stage catalog.Stage
		round string
		want  bool
	}{
		{1, catalog.BuildStage, "a", true},
		{1, catalog.BuildStage, "a", true},
		{1, catalog.BuildStage, "b", false},
		{2, catalog.BuildStage, "b", true},
		{1, catalog.UpdateStage, "c", true},
		{1, catalog.UpdateStage, "d", true},
		{1, catalog.UpdateStage, "e", false},
		{0, catalog.BuildStage, "f", true},
		{0, catalog.BuildStage, "g", true},
	} {
		if owned.join(ownerStage{step.owner, step.stage}, step.round) != step.want {
			t.Errorf("wrong at %+v", step)
		}
	}
}

func TestNoEditGetsRoundTheShortestInterval(t *testing.T) {
	now := time.Now()
	for e, want := range map[waiting]bool{
		{MinInterval: time.Hour, CaughtUp: now}:                              true,
		{MinInterval: time.Hour, CaughtUp: now.Add(-55 * time.Minute)}:       false,
		{MinInterval: time.Hour, CaughtUp: now, Uncut: true}:                 false,
		{MinInterval: time.Hour, CaughtUp: now, Asked: now.Add(time.Second)}: false,
		{MinInterval: -time.Second, CaughtUp: now}:                           false,
	} {
		if e.isTooSoon() != want {
			t.Errorf("%+v should be too soon: %v", e, want)
		}
	}
}
