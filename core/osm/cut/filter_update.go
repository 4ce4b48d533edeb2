package cut

import (
	"context"
	"maps"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// filterUpdate turns the edits of a cut into those of its filtered file. It works
// downwards: an object is in doubt if it was edited, or if the file began or ceased
// to name it somewhere.
type filterUpdate struct {
	*filtered
	selection *Selection
	view      *layer.View
	previous  *pbf.File
	inDoubt   osm.IDs
}

func (s *Selection) filterEdits(ctx context.Context, view *layer.View, previous *pbf.File, edits osm.Batch) (filteredEdits osm.Batch, err error) {
	u := &filterUpdate{filtered: s.filtered, selection: s, view: view, previous: previous}
	for kind, block := range edits {
		u.inDoubt[kind] = slices.Clone(block.IDs)
	}
	u.matchRelations(edits[osm.Relation])
	for _, kind := range slices.Backward(osm.Kinds[:]) {
		if filteredEdits[kind], err = u.decide(ctx, kind); err != nil {
			return filteredEdits, err
		}
	}
	return filteredEdits, nil
}

func (u *filterUpdate) matchRelations(edits *osm.Block) {
	if edits.Len() == 0 {
		return
	}
	matcher, before := u.filter.For(edits), slices.Collect(maps.Keys(u.descendants))
	for i, id := range edits.IDs {
		u.relations.set(id, !edits.Deleted[i] && matcher.Matches(i))
	}
	u.descend(u.selection)
	u.doubt(osm.Relation, before, slices.Collect(maps.Keys(u.descendants)))
}

func (u *filterUpdate) doubt(kind osm.Kind, namedBefore, namedAfter []int64) {
	u.inDoubt[kind] = append(u.inDoubt[kind], inOnlyOne(namedBefore, namedAfter)...)
}

// decide settles the objects of one kind that are in doubt, and returns their edits.
func (u *filterUpdate) decide(ctx context.Context, kind osm.Kind) (*osm.Block, error) {
	ids := osm.Distinct(u.inDoubt[kind])
	held := slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return !u.selection.holds(kind, id) })
	objects, err := u.view.Lookup(ctx, kind, held)
	if err != nil {
		return nil, err
	}
	named, err := u.namedByFile(ctx, kind, objects.IDs)
	if err != nil {
		return nil, err
	}
	kept := u.keep(osm.Spans{objects.All()}, named)
	were := slices.DeleteFunc(ids, func(id int64) bool { return !u.inFile[kind].has(id) })
	before, err := u.namedBefore(ctx, kind, were)
	for member, after := range namedBy(kept) {
		u.doubt(osm.Kind(member), before[member], after.ids())
	}
	return u.replace(kind, were, kept.Gather(kind)), err
}

// replace takes some objects out of the file and puts others in, which may be the same.
func (u *filterUpdate) replace(kind osm.Kind, were []int64, kept *osm.Block) *osm.Block {
	gone := &osm.Block{Kind: kind}
	for _, id := range were {
		u.inFile[kind].set(id, false)
		gone.Add(osm.Head{ID: id, Deleted: true})
	}
	for _, id := range kept.IDs {
		u.inFile[kind].set(id, true)
	}
	return osm.Last(gone, kept).Gather(kind)
}

// namedByFile tells which of the sorted ids some object of the file names. The kinds
// above must have been decided.
func (u *filterUpdate) namedByFile(ctx context.Context, kind osm.Kind, ids []int64) (func(int64) bool, error) {
	if kind == osm.Relation {
		return func(id int64) bool { return u.descendants[id] }, nil
	}
	var named idList
	for _, above := range osm.Kinds[kind+1:] {
		parents, err := u.view.Parents(ctx, above, kind, ids)
		if err != nil {
			return nil, err
		}
		block, err := u.view.Lookup(ctx, above, slices.DeleteFunc(parents, func(id int64) bool { return !u.inFile[above].has(id) }))
		if err != nil {
			return nil, err
		}
		named = append(named, namedBy(osm.Spans{block.All()})[kind]...)
	}
	return (&idSet{words: named.compact()}).has, nil
}

// namedBefore returns what some objects name in the previous file. Reading that spares
// keeping every way's nodes in memory.
func (u *filterUpdate) namedBefore(ctx context.Context, kind osm.Kind, ids []int64) (named [2][]int64, err error) {
	if kind == osm.Node || len(ids) == 0 {
		return named, nil
	}
	wanted := newMultiSet([]idSet{{words: listOf(ids)}})
	err = u.previous.Scan(ctx, kind, pbf.Shape, wanted.wants, func(block *osm.Block) func() error {
		var spans osm.Spans
		block.All().Find(ids, func(i int) { spans.Add(block, i, i+1) })
		members := namedBy(spans)
		return func() error {
			for member, list := range members {
				named[member] = append(named[member], list.ids()...)
			}
			return nil
		}
	})
	return named, err
}
