package cut

import (
	"context"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// wantNodes returns the nodes to read for the areas. Like the others here, it wants all
// if the pass has no finder.
func (p *pass) wantNodes(ctx context.Context, locator *locator) (pbf.Want, error) {
	if p.finder == nil {
		return nil, nil
	}
	var boxes []osm.Box
	for _, s := range p.selections {
		boxes = append(boxes, s.area.Boxes()...)
	}
	return p.finder.Nodes(ctx, boxes, func(nodes *osm.Block, i int) bool { return locator.candidates(nodes.Points[i]) != 0 })
}

// wantParents returns the ways or relations to read for what is inside so far.
func (p *pass) wantParents(ctx context.Context, of osm.Kind) (pbf.Want, error) {
	if p.finder == nil {
		return nil, nil
	}
	var members osm.IDs
	for kind := range of {
		for _, e := range p.inside[kind].entries {
			members[kind] = append(members[kind], e.key<<wordShift)
		}
	}
	return p.finder.Parents(ctx, of, members, func(block *osm.Block, i int) bool {
		return block.AnyRef(i, func(kind osm.Kind, id int64) bool { return kind < of && p.inside[kind].wants(id, id) })
	})
}

// readAncestors adds the children of every relation above those that are inside.
func (p *pass) readAncestors(ctx context.Context, children map[int64][]int64) error {
	met := idSet{}
	for _, s := range p.selections {
		met.addAll(s.inside[osm.Relation])
	}
	for front := met.sorted(); len(front) > 0; {
		var next []int64
		isParent := func(block *osm.Block, i int) bool {
			return block.AnyRef(i, func(kind osm.Kind, id int64) bool {
				_, named := slices.BinarySearch(front, id)
				return named && kind == osm.Relation
			})
		}
		want, err := p.finder.Parents(ctx, osm.Relation, osm.IDs{osm.Relation: front}, isParent)
		if err != nil {
			return err
		}
		err = p.scan(ctx, osm.Relation, pbf.Shape, want, func(span osm.Span, found *findings) {
			for i := span.From; i < span.To; i++ {
				if isParent(span.Block, i) {
					id, ids := span.Block.IDs[i], membersOfKind(span.Block, i, osm.Relation)
					found.later = append(found.later, func() {
						children[id] = ids
						if met.set(id, true) {
							next = append(next, id)
						}
					})
				}
			}
		})
		if err != nil {
			return err
		}
		front = next
	}
	return nil
}
