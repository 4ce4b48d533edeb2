package change

import (
	"context"
	"slices"
	"unsafe"

	"freshet/core/osm"
	"freshet/core/osm/feature"
)

// shapesPerPause is a few milliseconds of assembling.
const shapesPerPause = 1000

// Compare lists the changes that lead from the state before a step to this one.
func (s *State) Compare(ctx context.Context, step Step) (*List, error) {
	list := &List{Footprint: step.Before.Footprint()}
	var reshaped []int64 // objects of the last kind whose geometry may differ
	for _, kind := range osm.Kinds {
		ids := osm.Distinct(step.Before[kind].IDs, step.Parents.IDs(kind))
		after, err := s.lookup(ctx, kind, ids)
		if err != nil {
			return nil, err
		}
		parents := parentsIn(after, reshaped)
		list.Footprint, reshaped = list.Footprint+after.Footprint(), nil
		for _, id := range ids {
			c := Change{Kind: kind, ID: id, Old: find(id, step.Before[kind], after), New: find(id, after)}
			membersMoved := has(parents, id)
			if membersMoved || !sameMembers(c.Old, c.New) {
				reshaped = append(reshaped, id)
			}
			if (membersMoved || !same(c.Old, c.New)) && (kind != osm.Node || c.Old.hasTags() || c.New.hasTags()) {
				c.Action = step.actionOf(&c)
				list.Changes = append(list.Changes, c)
			}
		}
	}
	if err := s.addShapes(ctx, step, list); err != nil {
		return nil, err
	}
	list.Changes = slices.DeleteFunc(list.Changes, func(c Change) bool {
		return c.Kind == osm.Relation && same(c.Old, c.New) && c.Old.Shape.Equal(c.New.Shape)
	})
	addThemes(list.Changes)
	list.Totals = total(list.Changes)
	return list, nil
}

// find returns an object as the first of the sorted blocks that knows of it has it.
func find(id int64, blocks ...*osm.Block) Object {
	for _, block := range blocks {
		if i, found := slices.BinarySearch(block.IDs, id); found && block.Deleted[i] {
			break
		} else if found {
			return Object{Block: block, Index: i}
		}
	}
	return Object{}
}

func same(a, b Object) bool {
	if !a.Exists() || !b.Exists() {
		return a.Exists() == b.Exists()
	}
	return a.Block.Same(a.Index, b.Block, b.Index)
}

// sameMembers compares the positions of nodes, and the members of others.
func sameMembers(a, b Object) bool {
	switch {
	case !a.Exists() || !b.Exists():
		return a.Exists() == b.Exists()
	case a.Block.Kind == osm.Node:
		return a.Block.Points[a.Index] == b.Block.Points[b.Index]
	}
	return slices.Equal(a.Block.RefsOf(a.Index), b.Block.RefsOf(b.Index))
}

func (step *Step) actionOf(c *Change) Action {
	switch {
	case c.Old.Exists() && c.New.Exists():
		return Modified
	case c.New.Exists() && step.Created.Has(c.Kind, c.ID):
		return Created
	case c.New.Exists():
		return Entered
	case step.Deleted.Has(c.Kind, c.ID):
		return Deleted
	}
	return Left
}

// addShapes assembles the geometry of both states of each object.
func (s *State) addShapes(ctx context.Context, step Step, list *List) error {
	ways, nodes, err := s.membersOf(ctx, step, list.Changes)
	if err != nil {
		return err
	}
	before := feature.Builder{Members: members{[]*osm.Block{step.Before[osm.Node], nodes}, []*osm.Block{step.Before[osm.Way], ways}}}
	after := feature.Builder{Members: members{[]*osm.Block{nodes}, []*osm.Block{ways}}}
	for i := range list.Changes {
		c := &list.Changes[i]
		if i%shapesPerPause == 0 || c.Kind == osm.Relation {
			if err := s.pause(ctx); err != nil {
				return err
			}
		}
		list.Footprint += int(unsafe.Sizeof(*c)) + c.Old.assemble(&before) + c.New.assemble(&after)
	}
	return nil
}

// assemble returns the bytes that the geometry takes.
func (o *Object) assemble(b *feature.Builder) int {
	if o.Exists() {
		o.Shape = b.Shape(o.Block, o.Index)
	}
	if o.Shape == nil {
		return 0
	}
	o.bounds = o.Shape.Bounds()
	return int(unsafe.Sizeof(*o.Shape)) + len(o.Shape.Points)*int(unsafe.Sizeof(osm.Point{}))
}

// membersOf returns, as they are now, the ways and nodes that either state of the changes is made of.
func (s *State) membersOf(ctx context.Context, step Step, changes []Change) (ways, nodes *osm.Block, err error) {
	var ids osm.IDs
	for _, c := range changes {
		for _, o := range []Object{c.Old, c.New} {
			if o.Exists() && c.Kind != osm.Node {
				ids[c.Kind-1] = append(ids[c.Kind-1], shapeMembers(o.Block, o.Index)...)
			}
		}
	}
	wayIDs := osm.Distinct(ids[osm.Way])
	if ways, err = s.lookup(ctx, osm.Way, wayIDs); err != nil {
		return nil, nil, err
	}
	formerWays := pick(step.Before[osm.Way], wayIDs).Gather(osm.Way)
	nodes, err = s.lookup(ctx, osm.Node, osm.Distinct(ids[osm.Node], ways.Refs, formerWays.Refs))
	return ways, nodes, err
}

// members is feature.Members over lists of blocks for find.
type members struct{ nodes, ways []*osm.Block }

func (m members) Node(id int64) (osm.Point, bool) {
	if o := find(id, m.nodes...); o.Exists() {
		return o.Block.Points[o.Index], true
	}
	return osm.Point{}, false
}

func (m members) Way(id int64) ([]int64, bool) {
	if o := find(id, m.ways...); o.Exists() {
		return o.Block.RefsOf(o.Index), true
	}
	return nil, false
}

// shapeMembers returns what an object's geometry is made of: a way's nodes, or an area's ways.
func shapeMembers(block *osm.Block, i int) (ids []int64) {
	if block.Kind == osm.Way {
		return block.RefsOf(i)
	} else if block.Kind == osm.Node || !feature.IsArea(block, i) {
		return nil
	}
	members, kinds, _ := block.MembersOf(i)
	for n, id := range members {
		if kinds[n] == osm.Way {
			ids = append(ids, id)
		}
	}
	return ids
}
