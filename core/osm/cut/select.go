package cut

import (
	"context"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// PerPass is the most selections that can share the passes over the data.
const PerPass = 64

// pass reads the data for several selections at once.
type pass struct {
	data       layer.Stack
	finder     *layer.Finder // nil to read all of the data
	selections []*Selection
	inside     [2]*multiSet
}

// fill finds what each selection holds.
func (p *pass) fill(ctx context.Context) error {
	for _, step := range []func(context.Context) error{p.nodes, p.ways, p.relations, p.memberWays} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) combine(set func(*Selection) idSet) *multiSet {
	sets := make([]idSet, len(p.selections))
	for n, s := range p.selections {
		sets[n] = set(s)
	}
	return newMultiSet(sets)
}

// findings is what one visit adds to the selections. Visits overlap, so they
// change nothing until their turn.
type findings struct {
	inside []idList // by selection
	later  []func()
}

func (p *pass) scan(ctx context.Context, kind osm.Kind, columns pbf.Columns, want pbf.Want, look func(osm.Span, *findings)) error {
	return p.data.Scan(ctx, kind, columns, want, func(spans osm.Spans) func() error {
		found := &findings{inside: make([]idList, len(p.selections))}
		for _, span := range spans {
			look(span, found)
		}
		return func() error {
			for n, s := range p.selections {
				s.inside[kind].merge(found.inside[n])
			}
			for _, record := range found.later {
				record()
			}
			return nil
		}
	})
}

func (p *pass) nodes(ctx context.Context) error {
	locator := newLocator(p.selections)
	want, err := p.wantNodes(ctx, locator)
	if err != nil {
		return err
	}
	err = p.scan(ctx, osm.Node, pbf.Shape, want, func(span osm.Span, found *findings) {
		ids := span.IDs()
		for i, point := range span.Block.Points[span.From:span.To] {
			for n := range locator.candidates(point).each() {
				if p.selections[n].area.Contains(point) {
					found.inside[n].add(ids[i])
				}
			}
		}
	})
	p.inside[osm.Node] = p.combine(func(s *Selection) idSet { return s.inside[osm.Node] })
	return err
}

func (p *pass) ways(ctx context.Context) error {
	want, err := p.wantParents(ctx, osm.Way)
	if err != nil {
		return err
	}
	err = p.scan(ctx, osm.Way, pbf.Shape, want, func(span osm.Span, found *findings) {
		nodes := p.inside[osm.Node].probe()
		for i := span.From; i < span.To; i++ {
			some, all := mask(0), ^mask(0)
			for _, ref := range span.Block.RefsOf(i) {
				holders := nodes.holders(ref)
				some, all = some|holders, all&holders
			}
			for n := range some.each() {
				found.inside[n].add(span.Block.IDs[i])
			}
			for n := range (some &^ all).each() {
				found.border(p.selections[n], span.Block, i)
			}
		}
	})
	p.inside[osm.Way] = p.combine(func(s *Selection) idSet { return s.inside[osm.Way] })
	return err
}

func (f *findings) border(s *Selection, ways *osm.Block, i int) {
	id, nodes := ways.IDs[i], s.borderOf(ways, i)
	f.later = append(f.later, func() { s.setBorder(id, nodes) })
}

func (s *Selection) borderOf(ways *osm.Block, i int) []int64 {
	return slices.DeleteFunc(osm.Distinct(ways.RefsOf(i)), s.inside[osm.Node].has)
}

func (p *pass) relations(ctx context.Context) error {
	children := map[int64][]int64{}
	want, err := p.wantParents(ctx, osm.Relation)
	if err != nil {
		return err
	}
	err = p.scan(ctx, osm.Relation, pbf.Shape|pbf.Tags, want, func(span osm.Span, found *findings) {
		for i := span.From; i < span.To; i++ {
			id := span.Block.IDs[i]
			if ids := membersOfKind(span.Block, i, osm.Relation); len(ids) > 0 && (want == nil || want(id, id)) {
				found.later = append(found.later, func() { children[id] = ids })
			}
			for n := range p.holdersOfMembers(span.Block, i).each() {
				found.inside[n].add(id)
				s := p.selections[n]
				members := s.toComplete(span.Block, i)
				found.later = append(found.later, func() { s.setMembers(id, members) })
			}
		}
	})
	if err == nil && p.finder != nil {
		err = p.readAncestors(ctx, children)
	}
	if err != nil {
		return err
	}
	parents := newParentMap(children)
	for _, s := range p.selections {
		if s.ancestors, err = s.climb(s.insideOf(parents), parents.parentsOf); err != nil {
			return err
		}
		for id, ids := range children {
			setOrDelete(s.children, id, ids, s.holds(osm.Relation, id))
		}
	}
	return nil
}

func (p *pass) holdersOfMembers(relations *osm.Block, i int) (holders mask) {
	probes := [...]probe{p.inside[osm.Node].probe(), p.inside[osm.Way].probe()}
	ids, kinds, _ := relations.MembersOf(i)
	for n, id := range ids {
		if kinds[n] != osm.Relation {
			holders |= probes[kinds[n]].holders(id)
		}
	}
	return holders
}

// insideOf returns the relations that are inside and have a known parent.
func (s *Selection) insideOf(f parentMap) []int64 {
	var ids []int64
	for id := range f {
		if s.inside[osm.Relation].has(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// memberWays finds the nodes of the ways that only multipolygons bring along.
func (p *pass) memberWays(ctx context.Context) error {
	wanted := p.combine(func(s *Selection) idSet {
		ways := idSet{}
		for _, id := range s.members[osm.Way].sorted() {
			ways.set(id, !s.inside[osm.Way].has(id))
		}
		return ways
	})
	return p.scan(ctx, osm.Way, pbf.Shape, wanted.wants, func(span osm.Span, found *findings) {
		ways := wanted.probe()
		for i := span.From; i < span.To; i++ {
			for n := range ways.holders(span.Block.IDs[i]).each() {
				found.border(p.selections[n], span.Block, i)
			}
		}
	})
}
