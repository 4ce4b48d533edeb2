package cut

import (
	"context"

	"freshet/core/osm"
	"freshet/core/osm/internal/parallel"
	"freshet/core/osm/pbf"
)

// filterPass works downwards, from relations to ways, to learn what the files of a
// pass's filtered selections hold. Their nodes are chosen as they are written.
type filterPass struct {
	*pass
	named [][2]idList // by selection: the nodes and ways that its file names so far
}

// narrower returns the part of some objects of a selection that its file holds, and
// what must then run in order.
type narrower func(n int, spans osm.Spans) (osm.Spans, func())

// applyFilters comes between filling and writing.
func (p *pass) applyFilters(ctx context.Context) (narrower, error) {
	f := filterPass{p, make([][2]idList, len(p.selections))}
	if err := f.matchRelations(ctx); err != nil {
		return nil, err
	}
	for _, kind := range []osm.Kind{osm.Relation, osm.Way} {
		if err := f.choose(ctx, kind); err != nil {
			return nil, err
		}
	}
	chosen := [...]*multiSet{f.namedSet(osm.Node), f.chosenSet(osm.Way), f.chosenSet(osm.Relation)}
	return func(n int, spans osm.Spans) (osm.Spans, func()) {
		file, kind := p.selections[n].filtered, spans[0].Block.Kind
		if file == nil {
			return spans, func() {}
		}
		kept := file.keep(spans, chosen[kind].of(n))
		ids := idsOf(kept)
		return kept, func() { file.inFile[kind].merge(ids) }
	}, nil
}

func (f filterPass) matchRelations(ctx context.Context) error {
	err := f.scanHeld(ctx, osm.Relation, func(n int, spans osm.Spans) func() {
		file := f.selections[n].filtered
		ids := idsOf(file.keep(spans, noneNamed))
		return func() { file.relations.merge(ids) }
	})
	for _, s := range f.selections {
		if s.filtered != nil {
			s.filtered.descend(s)
		}
	}
	return err
}

// choose finds the relations or the ways of each file, and notes what they name.
func (f filterPass) choose(ctx context.Context, kind osm.Kind) error {
	named := f.namedSet(kind)
	return f.scanHeld(ctx, kind, func(n int, spans osm.Spans) func() {
		file := f.selections[n].filtered
		kept := file.keep(spans, named.of(n))
		ids, members := idsOf(kept), namedBy(kept)
		return func() {
			file.inFile[kind].merge(ids)
			for member, list := range members {
				f.named[n][member] = append(f.named[n][member], list...)
			}
		}
	})
}

// namedSet is complete once the kinds above have been chosen.
func (f filterPass) namedSet(kind osm.Kind) *multiSet {
	sets := make([]idSet, len(f.selections))
	for n, s := range f.selections {
		if kind != osm.Relation {
			sets[n].words = f.named[n][kind].compact()
		} else if s.filtered != nil {
			addKeys(&sets[n], s.filtered.descendants)
		}
	}
	return newMultiSet(sets)
}

func (f filterPass) chosenSet(kind osm.Kind) *multiSet {
	return f.combineFiltered(func(s *Selection) idSet { return s.filtered.inFile[kind] })
}

func (f filterPass) combineFiltered(set func(*Selection) idSet) *multiSet {
	return f.combine(func(s *Selection) idSet {
		if s.filtered == nil {
			return idSet{}
		}
		return set(s)
	})
}

// scanHeld visits the objects of each filtered selection, and reads nothing if there is none.
func (f filterPass) scanHeld(ctx context.Context, kind osm.Kind, visit func(n int, spans osm.Spans) (inOrder func())) error {
	held := f.combineFiltered(func(s *Selection) idSet { return s.held(kind) })
	return f.data.Scan(ctx, kind, pbf.Shape|pbf.Tags, held.wants, func(spans osm.Spans) func() error {
		var finishes parallel.Steps
		for n, selected := range f.divide(spans, held) {
			if len(selected) > 0 {
				finish := visit(n, selected)
				finishes = append(finishes, func() error { finish(); return nil })
			}
		}
		return finishes.Run
	})
}
