package feed_test

import (
	"errors"
	"slices"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/feed"
	"freshet/core/osm/model"
)

func TestAnyRunMergedByVersionAndTimeEndsWithTheFile(t *testing.T) {
	for seed := range uint64(8) {
		h, returns := randomHistory(t, seed, 14), 0
		for _, laterWinsTie := range []bool{false, true} {
			mustLead := func(what string, client model.World, first, to int) model.World {
				client = mergeByVersion(client, slices.Concat(h.entries[first:to+1]...), laterWinsTie)
				if d := difference(client, h.files[to]); d != "" {
					t.Fatalf("seed %d, %s with diffs %d to %d: %s", seed, what, first, to, d)
				}
				return client
			}
			follower := h.files[0]
			for from := range h.files {
				follower = mustLead("a follower", follower, from, from)
				returns += len(follower.Changes(h.files[from]))
				for to := from; to < len(h.files); to++ {
					mustLead("a download", h.files[from], from+1, to)
					mustLead("a follower", follower, from+1, to)
					mustLead("a replay", h.files[from], from/2, to)
				}
			}
		}
		if returns == 0 {
			t.Errorf("with seed %d nothing left and returned", seed)
		}
	}
}

func world(objects ...model.Object) model.World {
	w := model.World{}
	for _, o := range objects {
		w[o.Key()] = o
	}
	return w
}

func TestTheVersionAndTimeOfADelete(t *testing.T) {
	const now = startTime + 1
	node := func(version int32, time int64, deleted bool) model.Object {
		return model.Object{Head: osm.Head{ID: 1, Version: version, Time: time, Deleted: deleted}}
	}
	old, future := node(2, 100, false), node(2, now+50, false)
	complete := feed.Step{Complete: func(osm.Point) bool { return true }}
	for name, c := range map[string]struct {
		step      feed.Step
		old, want model.Object
		data      model.World
	}{
		"deleted on the planet":            {old: old, data: world(node(4, 200, true)), want: node(4, 200, true)},
		"left unedited":                    {old: old, data: world(old), want: node(2, now, true)},
		"moved out":                        {old: old, data: world(node(3, 200, false)), want: node(2, now, true)},
		"left, dated in the future":        {old: future, data: world(future), want: node(2, now+51, true)},
		"gone from a source that has all":  {step: complete, old: old, want: node(3, now, true)},
		"gone from a source that may lack": {old: old, want: node(2, now, true)},
	} {
		h := newHistory(t, world(c.old))
		h.check(h.publish(c.step, c.data, nil))
		if got := h.entries[1]; len(got) != 1 || got[0].Head != c.want.Head {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want.Head)
		}
	}
}

func TestNoDiffLeadsToAnOlderVersion(t *testing.T) {
	older, newer := world(model.Object{Head: osm.Head{ID: 1, Version: 1}}), world(model.Object{Head: osm.Head{ID: 1, Version: 2}})
	h := newHistory(t, newer)
	if err := h.publish(feed.Step{Recut: true}, older, older); !errors.Is(err, feed.ErrOlderVersion) {
		t.Errorf("in place of the newer: %v", err)
	}
	h.check(h.publish(feed.Step{}, newer, nil))
	if err := h.publish(feed.Step{Recut: true}, older, older); !errors.Is(err, feed.ErrOlderVersion) {
		t.Errorf("after the newer left: %v", err)
	}
}

func TestARelationThatLosesAWayIsRepeated(t *testing.T) {
	object := func(kind osm.Kind, id int64, member model.Key) model.Object {
		return model.Object{Kind: kind, Head: osm.Head{ID: id, Version: 1, Time: 100}, Members: []model.Member{{Key: member}}}
	}
	lost, kept := object(osm.Way, 1, model.Key{ID: 1}), object(osm.Way, 2, model.Key{ID: 1})
	loser, other := object(osm.Relation, 1, lost.Key()), object(osm.Relation, 2, kept.Key())
	all := world(lost, kept, loser, other)
	h := newHistory(t, all)
	h.check(h.publish(feed.Step{}, all, world(kept, loser, other)))
	if got := h.entries[1]; len(got) != 2 || world(got[1]).Difference(world(loser)) != "" {
		t.Errorf("got %+v, want the way's delete and %+v", got, loser)
	}
}
