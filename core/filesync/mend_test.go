package filesync

import (
	"context"
	"errors"
	"strings"
	"testing"

	"freshet/core/filesync/internal/syncjob"
)

// finish runs a sync to its end with no background work.
func (r *rig) finish(request Request, want Status) {
	r.Helper()
	j := r.start(request)
	must(0, r.planner.Plan(r.Context(), syncjob.Ref{Sync: j.Number}))
	must(0, r.worker.run(r.Context(), workerID{j.Number, "only"}))
	if j = must(r.Get(r.Context(), j.ID)); j.Status != want {
		r.Fatalf("%+v is %s: %s", request, j.Status, j.Reason)
	}
}

func (r *rig) expectUnmended(after any, want int) {
	r.Helper()
	if got := len(must(r.Unmended(r.Context()))); got != want {
		r.Errorf("after %+v, %d failures are left, want %d", after, got, want)
	}
}

func TestAFailureLastsUntilItsFilesAreCopied(t *testing.T) {
	each(t, func(r *rig) {
		for _, path := range []string{"m/good", "m/bad1", "m/sub/bad2", "m2/other"} {
			r.write(path, "abc")
		}
		r.onPut = func(_ context.Context, path string) error {
			if strings.Contains(path, "bad") {
				return errors.New("refused")
			}
			return nil
		}
		r.finish(Request{Path: "m"}, Failed)
		r.onPut = failing("", nil)
		for _, request := range []Request{
			{Path: "m", Paths: []string{"good"}},
			{Path: "m", Include: []string{"good"}},
			{Path: ".", Exclude: []string{"bad*"}},
			{Path: "m", DryRun: true},
			{Path: "m", DestinationPath: "elsewhere"},
			{Path: "m2", DestinationPath: "m"},
			{Path: "m/sub"}, // one of the two
		} {
			r.finish(request, Completed)
			r.expectUnmended(request, 1)
		}
		r.finish(Request{Path: "m", Paths: []string{"m/bad1"}}, Completed)
		r.expectUnmended("the other file", 0)
	})
}

func TestEveryFailureCountsUntilASyncCoversIt(t *testing.T) {
	each(t, func(r *rig) {
		for range 12 {
			r.finish(Request{Path: "late"}, Failed)
		}
		r.fill("late", 2)
		r.finish(Request{Path: "late", Include: []string{"000"}}, Completed)
		r.expectUnmended("a narrower sync", 12)
		r.finish(Request{Path: "."}, Completed)
		r.expectUnmended("a wider sync", 0)
		for range 9 {
			r.finish(Request{Path: "late", DryRun: true}, Completed)
		}
		r.expectUnmended("later syncs", 0)
	})
}
