package replication

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"freshet/core/fault"
)

func TestShortcutTakesHoursAroundWholeDays(t *testing.T) {
	minutes := every(time.Minute, 0, 10*1440)
	feeds := map[string]*model{"minute": minutes, "hour": every(time.Hour, 0, 240), "day": every(day, 0, 10)}
	// From 20:21 on day 2 to 01:30 on day 5.
	steps, end, err := newSite(t).serve(feeds).Shortcut(t.Context(), minutes.state(2*1440+1221), minutes.state(5*1440+90))
	var got []string
	for _, step := range steps {
		got = append(got, fmt.Sprint(path.Base(step.Feed.String()), step.Sequence))
	}
	want := []string{"hour69", "hour70", "hour71", "hour72", "hour73", "day4", "day5", "hour120", "hour121"}
	if err != nil || !slices.Equal(got, want) || end != minutes.state(5*1440+44) {
		t.Errorf("got %v up to %v, %v", got, end, err)
	}
}

func TestNoShortcut(t *testing.T) {
	s, minutes := newSite(t), every(time.Minute, 0, 10*1440)
	all := map[string]*model{"minute": minutes, "hour": every(time.Hour, 0, 240), "day": every(day, 0, 10)}
	from := minutes.state(1440)
	check := func(name string, feed *Feed, to int64, mostRequests int) {
		steps, end, err := feed.Shortcut(t.Context(), from, minutes.state(to))
		if steps != nil || end != from || err != nil || s.count() > mostRequests {
			t.Errorf("%s: got %v up to %v, %v in %d requests", name, steps, end, err, s.count())
		}
	}
	check("near", s.serve(all), 1440+100, 0)
	check("another name", NewFeed(s.client, s.url+"hour"), 9*1440, 0)
	check("no siblings", s.serve(map[string]*model{"minute": minutes}), 9*1440, 3)

	all["hour"].status = http.StatusTooManyRequests
	if _, _, err := s.serve(all).Shortcut(t.Context(), from, minutes.state(9*1440)); fault.CodeOf(err) != fault.Unavailable {
		t.Errorf("a failing sibling: %v", err)
	}
}

// The siblings here may be absent, stalled or pruned, and their diffs may end
// some minutes before or after their timestamps.
func TestShortcutLeavesNoGap(t *testing.T) {
	s, minutes, taken := newSite(t), planet(0, 8000), 0
	rapid.Check(t, func(rt *rapid.T) {
		feeds, skew := map[string]*model{"minute": minutes}, map[string]time.Duration{}
		for _, name := range []string{"hour", "day"} {
			interval := map[string]time.Duration{"hour": time.Hour, "day": day}[name]
			newest := int64(minutes.time(minutes.head).Sub(epoch) / interval)
			a, b := rapid.Int64Range(0, newest).Draw(rt, "a"), rapid.Int64Range(0, newest).Draw(rt, "b")
			feeds[name] = []*model{every(interval, 0, newest), every(interval, min(a, b), max(a, b)), nil}[rapid.IntRange(0, 2).Draw(rt, name)]
			skew[name] = time.Duration(rapid.IntRange(-7, 7).Draw(rt, "skew")) * time.Minute
		}
		from := minutes.state(rapid.Int64Range(0, minutes.head).Draw(rt, "from"))
		to := minutes.state(minutes.head - rapid.Int64Range(0, minutes.head-from.Sequence).Draw(rt, "short"))
		steps, end, err := s.serve(feeds).Shortcut(t.Context(), from, to)
		if err != nil || end.Sequence > to.Sequence || (end == from) != (steps == nil) {
			rt.Fatalf("got %d steps up to %v, %v", len(steps), end, err)
		}
		var spans [][2]time.Time
		for i, step := range steps {
			name := path.Base(step.Feed.String())
			m := feeds[name]
			if !m.has(step.Sequence) || m.time(step.Sequence).After(to.Time) || slices.Index(steps, step) != i {
				rt.Fatalf("%s %d is missing, too late or repeated", name, step.Sequence)
			}
			spans = append(spans, [2]time.Time{m.time(step.Sequence - 1).Add(skew[name]), m.time(step.Sequence).Add(skew[name])})
		}
		for n := from.Sequence + 1; n <= end.Sequence; n++ {
			at := minutes.time(n)
			if !slices.ContainsFunc(spans, func(span [2]time.Time) bool { return at.After(span[0]) && !at.After(span[1]) }) {
				rt.Fatalf("minute %d at %s is in none of %v", n, at, spans)
			}
		}
		taken += min(len(steps), 1)
	})
	if taken == 0 {
		t.Error("no case had a shortcut")
	}
}
