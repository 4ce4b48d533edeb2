package extract_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/change"
	"freshet/core/osm/feature"
	"freshet/core/osm/model"
	"freshet/core/osm/tile"
)

// worldMembers is feature.Members for a model.
type worldMembers model.World

func (w worldMembers) Node(id int64) (osm.Point, bool) {
	o, found := w[model.Key{Kind: osm.Node, ID: id}]
	return o.Point, found
}

func (w worldMembers) Way(id int64) (nodes []int64, found bool) {
	o, found := w[model.Key{Kind: osm.Way, ID: id}]
	for _, member := range o.Members {
		nodes = append(nodes, member.ID)
	}
	return nodes, found
}

// stateIn spells out all of an object that a change of it could be of, and its shape alone.
func stateIn(world model.World, key model.Key) (state string, shape *feature.Geometry) {
	o, exists := world[key]
	if !exists {
		return "", nil
	}
	state, shape = fmt.Sprint(o.Version, o.Time, o.Point.Lon, o.Point.Lat, o.Tags, o.Members), (&feature.Builder{Members: worldMembers(world)}).Shape(model.Batch(o)[o.Kind], 0)
	for i := 0; i < len(o.Members) && o.Kind == osm.Way; i++ {
		p, found := worldMembers(world).Node(o.Members[i].ID)
		state += fmt.Sprint(p.Lon, p.Lat, found)
	}
	return state, shape
}

func (r *rig) changes(id, from, to int64) (list *change.List) {
	span := must(r.Changes.Resolve(r.Context(), id, extract.ChangesRequest{From: from, To: to}))
	r.check(r.Changes.Use(r.Context(), span, func(lent *change.List) error { list = lent; return nil }))
	return list
}

// expectChanges holds a list against a comparison of every object of two files.
func (r *rig) expectChanges(list *change.List, before, after model.World) {
	r.Helper()
	everything, rest := maps.Clone(before), list.Changes
	maps.Copy(everything, after)
	for _, o := range everything.Sorted() {
		key := o.Key()
		oldState, oldShape := stateIn(before, key)
		newState, newShape := stateIn(after, key)
		if oldState == newState && oldShape.Equal(newShape) || o.Kind == osm.Node && len(before[key].Tags)+len(after[key].Tags) == 0 {
			continue
		}
		if len(rest) == 0 || rest[0].Kind != o.Kind || rest[0].ID != o.ID {
			r.Fatalf("%v is not next in the list, but %+v", key, rest[:min(1, len(rest))])
		}
		if c := rest[0]; !c.Old.Shape.Equal(oldShape) || !c.New.Shape.Equal(newShape) || len(c.Old.Tags()) != len(before[key].Tags) || len(c.New.Tags()) != len(after[key].Tags) {
			r.Fatalf("%v is listed as %+v", key, c)
		}
		rest = rest[1:]
	}
	if len(rest) > 0 {
		r.Fatalf("%+v has not changed", rest[0])
	}
}

func actionOf(key model.Key, before, after, planetBefore, planetAfter model.World) change.Action {
	has := func(w model.World) bool { _, found := w[key]; return found }
	switch {
	case has(before) && has(after):
		return change.Modified
	case has(after) && has(planetBefore):
		return change.Entered
	case has(after):
		return change.Created
	case has(planetAfter):
		return change.Left
	}
	return change.Deleted
}

func TestChangesAndTheirTotalsEqualThoseOfTheModel(t *testing.T) {
	eachInLand(t, func(r *rig) {
		id := r.add("1,1,7,7")
		files, sum, actions := []model.World{nil, r.read(id)}, change.Totals{}, map[change.Action]bool{}
		for last := int64(2); last <= 7; last++ {
			planet := maps.Clone(r.editor.World)
			r.edit(25)
			r.update(id)
			files = append(files, r.read(id))
			list := r.changes(id, last-1, last)
			for _, c := range list.Changes {
				if want := actionOf(model.Key{Kind: c.Kind, ID: c.ID}, files[last-1], files[last], planet, r.editor.World); c.Action != want {
					r.Errorf("in version %d, %s %d has %s, want %s", last, c.Kind, c.ID, c.Action, want)
				}
				actions[c.Action] = true
			}
			addTotals(sum, list.Totals)
		}
		r.start() // forgets the lists, which were all made from the newest file
		for from := range int64(7) {
			for to := from + 1; to <= 7; to += 2 {
				r.expectChanges(r.changes(id, from+1, to), files[from+1], files[to])
			}
		}
		var stored change.Totals
		r.until("the totals", func() bool {
			stored = must(r.Totals.Sum(r.Context(), id, 1, 7))
			return stored != nil
		})
		if !maps.Equal(stored, sum) || len(actions) != 5 {
			r.Errorf("the totals are %+v, want %+v, of the actions %v", stored, sum, actions)
		}
	})
}

func TestASpanIsOfVersionsThatAreKept(t *testing.T) {
	r := largeRig(t, 150)
	r.planet.AddRegion("land", land)
	r.start()
	id, start := r.add(town), r.planet.Head().Time
	for range 3 {
		r.edit(40)
		r.update(id)
	}
	for request, want := range map[extract.ChangesRequest]string{
		{}:                                   "3 4 false",
		{To: 1}:                              "1 1 false",
		{To: 3}:                              "2 3 false",
		{From: 2}:                            "2 4 false",
		{Since: start.Add(90 * time.Second)}: "2 4 false",
		{Since: start.Add(-time.Second)}:     "1 4 true",
		{Since: start.Add(time.Hour)}:        "4 4 false",
		{From: 3, To: 2}:                     "must not be before version 3",
		{From: 9}:                            "has no version 9",
		{From: 1, Since: start}:              "cannot be given with from",
	} {
		span, err := r.Changes.Resolve(t.Context(), id, request)
		if got := fmt.Sprint(span.From.Number, span.To.Number, span.Shortened); err == nil && got != want || err != nil && !strings.Contains(fault.Message(err), want) {
			t.Errorf("%+v gives %s, %v; want %s", request, got, err, want)
		}
	}
}

func (r *rig) tiles(id int64) (all [][]byte) {
	for _, zoom := range []int{0, 6, 9, 14} {
		for _, o := range r.editor.World.Sorted()[:40] {
			r.check(r.Tiles.Render(r.Context(), id, r.get(id).Current.Number, tile.At(zoom, o.Point), func(data []byte, _ extract.Version) { all = append(all, data) }))
		}
	}
	return all
}

func TestTilesThatFollowedTheChangesEqualFreshOnes(t *testing.T) {
	r := largeRig(t, 150)
	r.planet.AddRegion("land", land)
	r.start()
	id := r.add("1,1,9,9")
	first := r.tiles(id)
	for n := range 4 {
		r.edit(30)
		if r.update(id); n != 2 { // so that one patch spans two versions
			r.tiles(id)
		}
	}
	followed := r.tiles(id)
	r.Tiles.Remove(id)
	if fresh := r.tiles(id); !slices.EqualFunc(followed, fresh, bytes.Equal) || slices.EqualFunc(first, fresh, bytes.Equal) {
		t.Error("the tiles differ from fresh ones, or have not changed")
	}
}

func addTotals(sum, more change.Totals) {
	for theme, b := range more {
		a := sum[theme]
		sum[theme] = change.Total{
			Added: a.Added + b.Added, Changed: a.Changed + b.Changed, Removed: a.Removed + b.Removed, Entered: a.Entered + b.Entered, Left: a.Left + b.Left,
			MetresAdded: a.MetresAdded + b.MetresAdded, MetresRemoved: a.MetresRemoved + b.MetresRemoved,
		}
	}
}
