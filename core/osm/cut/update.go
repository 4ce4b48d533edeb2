package cut

import (
	"context"
	"maps"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// Changes is what an update did to a selection.
type Changes struct {
	// Edits is for pbf.Patch: each object that may have entered or changed as it
	// now is, and a tombstone for each that may have left.
	Edits osm.Batch
	// Crossed has every object that began or ceased to attract its parents.
	Crossed osm.IDs
}

// Update brings the selection up to the view. It must have been current with
// the view less the changed layers; naming more layers costs only time. Only a
// filtered selection needs its previous file.
func (s *Selection) Update(ctx context.Context, view *layer.View, changed []*layer.Layer, previous *pbf.File) (c Changes, err error) {
	u, ancestors := &update{Selection: s, view: view, changed: changed}, s.ancestors
	for _, step := range []func(context.Context) error{u.nodes, u.ways, u.relations, u.borders} {
		if err := step(ctx); err != nil {
			return c, err
		}
	}
	for _, kind := range osm.Kinds {
		if c.Edits[kind], err = u.edits(ctx, kind); err != nil {
			return c, err
		}
	}
	c.Crossed = u.crossed
	for _, id := range u.touched[osm.Relation] {
		if ancestors[id] != s.ancestors[id] {
			c.Crossed[osm.Relation] = append(c.Crossed[osm.Relation], id)
		}
	}
	if s.filtered != nil {
		c.Edits, err = s.filterEdits(ctx, view, previous, c.Edits)
	}
	return c, err
}

// update follows changes upwards, from nodes to ways to relations, to learn what
// is inside, and then downwards, to learn what is held for completeness.
type update struct {
	*Selection
	view    *layer.View
	changed []*layer.Layer

	touched [3][]int64 // whose content or place in the cut may have changed
	crossed [3][]int64 // that came inside or ceased to be, sorted
}

func (u *update) nodes(ctx context.Context) error {
	inArea := func(nodes *osm.Block, i int) bool { return !nodes.Deleted[i] && u.area.Contains(nodes.Points[i]) }
	return u.review(ctx, osm.Node, inArea, func(id int64, nodes *osm.Block, i int) {
		u.place(osm.Node, id, i >= 0 && inArea(nodes, i))
	})
}

func (u *update) ways(ctx context.Context) error {
	reaches := func(ways *osm.Block, i int) bool { return ways.AnyRef(i, u.isInside) }
	return u.review(ctx, osm.Way, reaches, func(id int64, ways *osm.Block, i int) {
		u.place(osm.Way, id, i >= 0 && reaches(ways, i))
	})
}

func (u *update) relations(ctx context.Context) error {
	reaches := func(relations *osm.Block, i int) bool {
		return relations.AnyRef(i, func(kind osm.Kind, id int64) bool {
			return u.isInside(kind, id) || kind == osm.Relation && u.holds(kind, id)
		})
	}
	err := u.review(ctx, osm.Relation, reaches, u.placeRelation)
	if err != nil || len(u.touched[osm.Relation]) == 0 {
		return err
	}
	return u.findAncestors(ctx)
}

// review calls decide for each object that is changed and concerns the cut, or
// that has a member which crossed the edge. A change may be outdated, so decide
// gets the object as the view has it; i is negative if it is gone.
func (u *update) review(ctx context.Context, kind osm.Kind, concerns func(*osm.Block, int) bool, decide func(id int64, block *osm.Block, i int)) error {
	ids, err := u.view.Match(ctx, u.changed, kind, func(block *osm.Block, i int) bool {
		return u.holds(kind, block.IDs[i]) || concerns(block, i)
	})
	if err != nil {
		return err
	}
	for member := range kind {
		parents, err := u.view.Parents(ctx, kind, member, u.crossed[member])
		if err != nil {
			return err
		}
		ids = append(ids, parents...)
	}
	u.touched[kind] = osm.Distinct(u.touched[kind], ids)
	return u.each(ctx, kind, u.touched[kind], decide)
}

// each looks up sorted ids, and calls visit with a negative i for those absent.
func (u *update) each(ctx context.Context, kind osm.Kind, ids []int64, visit func(id int64, block *osm.Block, i int)) error {
	block, err := u.view.Lookup(ctx, kind, ids)
	if err != nil {
		return err
	}
	next := 0
	for _, id := range ids {
		if next < block.Len() && block.IDs[next] == id {
			visit(id, block, next)
			next++
		} else {
			visit(id, block, -1)
		}
	}
	return nil
}

func (u *update) place(kind osm.Kind, id int64, inside bool) {
	if u.inside[kind].set(id, inside) {
		u.crossed[kind] = append(u.crossed[kind], id)
	}
}

func (u *update) placeRelation(id int64, relations *osm.Block, i int) {
	inside := i >= 0 && relations.AnyRef(i, u.isInside)
	u.place(osm.Relation, id, inside)
	u.noteChildren(id, relations, i)

	var after members
	if inside {
		after = u.toComplete(relations, i)
	}
	for kind, before := range u.setMembers(id, after) {
		u.touch(osm.Kind(kind), before, after[kind])
	}
}

func (u *update) noteChildren(id int64, relations *osm.Block, i int) {
	var children []int64
	if i >= 0 {
		children = membersOfKind(relations, i, osm.Relation)
	}
	setOrDelete(u.children, id, children, len(children) > 0)
}

// touch marks the ids that only one of two lists has, so that editing the tags
// of a huge multipolygon does not look up all its members.
func (u *update) touch(kind osm.Kind, before, after []int64) {
	u.touched[kind] = append(u.touched[kind], inOnlyOne(before, after)...)
}

func inOnlyOne(before, after []int64) (ids []int64) {
	if slices.Equal(before, after) {
		return nil
	}
	lists := [...][]int64{osm.Distinct(before), osm.Distinct(after)}
	for n, list := range lists {
		for _, id := range list {
			if _, both := slices.BinarySearch(lists[1-n], id); !both {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// findAncestors climbs afresh, since counting reasons would keep a cycle of
// relations alive. Only relations new to the cut have parents it does not know.
func (u *update) findAncestors(ctx context.Context) error {
	crossed, known := u.crossed[osm.Relation], newParentMap(u.children)
	wasHeld := func(id int64) bool {
		_, changedSides := slices.BinarySearch(crossed, id)
		return u.ancestors[id] || u.inside[osm.Relation].has(id) != changedSides
	}
	front := slices.DeleteFunc(osm.Distinct(crossed, u.insideOf(known)), func(id int64) bool { return !u.inside[osm.Relation].has(id) })
	ancestors, err := u.climb(front, func(ids []int64) ([]int64, error) {
		if err := u.meetParents(ctx, slices.DeleteFunc(osm.Distinct(ids), wasHeld), known); err != nil {
			return nil, err
		}
		return known.parentsOf(ids)
	})
	if err != nil {
		return err
	}
	u.touch(osm.Relation, slices.Collect(maps.Keys(u.ancestors)), slices.Collect(maps.Keys(ancestors)))
	u.ancestors = ancestors
	maps.DeleteFunc(u.children, func(id int64, _ []int64) bool { return !u.holds(osm.Relation, id) })
	return nil
}

func (u *update) meetParents(ctx context.Context, ids []int64, known parentMap) error {
	parents, err := u.view.Parents(ctx, osm.Relation, osm.Relation, ids)
	if err != nil {
		return err
	}
	parents = slices.DeleteFunc(parents, func(id int64) bool { return u.children[id] != nil })
	return u.each(ctx, osm.Relation, parents, func(id int64, relations *osm.Block, i int) {
		u.noteChildren(id, relations, i)
		known.add(id, u.children[id])
	})
}

func (u *update) borders(ctx context.Context) error {
	u.touched[osm.Way] = osm.Distinct(u.touched[osm.Way])
	return u.each(ctx, osm.Way, u.touched[osm.Way], func(id int64, ways *osm.Block, i int) {
		var nodes []int64
		if i >= 0 && u.holds(osm.Way, id) {
			nodes = u.borderOf(ways, i)
		}
		u.touch(osm.Node, u.setBorder(id, nodes), nodes)
	})
}

func (u *update) edits(ctx context.Context, kind osm.Kind) (*osm.Block, error) {
	var spans osm.Spans
	gone := &osm.Block{Kind: kind}
	err := u.each(ctx, kind, osm.Distinct(u.touched[kind]), func(id int64, block *osm.Block, i int) {
		if kind != osm.Relation {
			setOrDelete(u.missing[kind], id, true, i < 0 && u.completes(kind, id))
		}
		if i >= 0 && u.holds(kind, id) {
			spans.Add(block, i, i+1)
			return
		}
		gone.Add(osm.Head{ID: id, Deleted: true})
		spans.Add(gone, gone.Len()-1, gone.Len())
	})
	return spans.Gather(kind), err
}

// EdgeIsIn reports whether a view has all that the cut holds at its edge. When a source
// takes the place of the changes above it, it has every node within its outline, but it
// may lack others that only the changes had, and their ways and relations.
func (s *Selection) EdgeIsIn(ctx context.Context, view *layer.View) (bool, error) {
	edge := [...]idSet{{}, {}, s.attracting(osm.Relation)}
	edge[osm.Node].addAll(s.wayNodes.idSet)
	addKeys(&edge[osm.Way], s.borders)
	for kind, missing := range s.missing {
		edge[kind].addAll(s.members[kind].idSet)
		for id := range missing {
			edge[kind].set(id, false)
		}
	}
	for _, kind := range osm.Kinds {
		ids := edge[kind].sorted()
		if found, err := view.Lookup(ctx, kind, ids); err != nil || found.Len() < len(ids) {
			return false, err
		}
	}
	return true, nil
}
