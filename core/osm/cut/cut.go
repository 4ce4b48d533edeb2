package cut

import (
	"context"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/internal/parallel"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// Sink takes a cut's blocks in file order, and may keep them. A pbf.Writer is one.
type Sink interface {
	Add(*osm.Block) error
}

// Output is a new selection, and where its objects go.
type Output struct {
	Selection *Selection
	Out       Sink // which the caller closes
}

// Cut fills up to PerPass selections and writes their objects, sharing every
// pass over the data between them.
func Cut(ctx context.Context, data layer.Stack, outputs ...Output) error {
	return (&pass{data: data}).cut(ctx, outputs)
}

// FromLayers is Cut that reads only what the areas hold, if the sources have small blocks.
func FromLayers(ctx context.Context, layers []*layer.Layer, outputs ...Output) error {
	return (&pass{data: layer.Files(layers), finder: layer.NewFinder(layers)}).cut(ctx, outputs)
}

func (p *pass) cut(ctx context.Context, outputs []Output) error {
	for _, output := range outputs {
		p.selections = append(p.selections, output.Selection)
	}
	if err := p.fill(ctx); err != nil {
		return err
	}
	narrow, err := p.applyFilters(ctx)
	if err != nil {
		return err
	}
	for _, kind := range osm.Kinds {
		err := p.gather(ctx, kind, pbf.Whole, func(n int, spans osm.Spans) func() error {
			kept, record := narrow(n, spans)
			block := kept.Gather(kind)
			return func() error { record(); return outputs[n].Out.Add(block) }
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Restore fills a new selection from the file that an equal one wrote. A cut
// holds all that was inside, so cutting it again selects the same.
func (s *Selection) Restore(ctx context.Context, file *pbf.File) error {
	p := &pass{data: layer.Stack{file}, selections: []*Selection{s}}
	if err := p.fill(ctx); err != nil {
		return err
	}
	ignore := func(int, osm.Spans) func() error { return nil }
	if err := p.gather(ctx, osm.Node, pbf.IDs, ignore); err != nil || s.members[osm.Way].size() == 0 {
		return err
	}
	return p.gather(ctx, osm.Way, pbf.IDs, ignore)
}

// Keep has a new selection hold every object of a file too, wherever it is by now.
// Such a selection can be cut, but not updated.
func (s *Selection) Keep(ctx context.Context, file *pbf.File) error {
	for _, kind := range osm.Kinds {
		err := file.Scan(ctx, kind, pbf.IDs, nil, func(block *osm.Block) func() error {
			var found idList
			for _, id := range block.IDs {
				found.add(id)
			}
			return func() error { s.kept[kind].merge(found); return nil }
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Edited returns, for each of up to PerPass filled selections, the objects of the
// changes that attract their parents into it.
func Edited(ctx context.Context, changes layer.Stack, selections ...*Selection) ([]osm.IDs, error) {
	p, edited := &pass{selections: selections}, make([]osm.IDs, len(selections))
	if len(changes) == 0 {
		return edited, nil
	}
	for _, kind := range osm.Kinds {
		attracting := p.combine(func(s *Selection) idSet { return s.attracting(kind) })
		err := changes.Scan(ctx, kind, pbf.IDs, attracting.wants, func(spans osm.Spans) func() error {
			found := make([][]int64, len(selections))
			for n, selected := range p.divide(spans, attracting) {
				for _, span := range selected {
					found[n] = append(found[n], span.IDs()...)
				}
			}
			return func() error {
				for n, ids := range found {
					edited[n][kind] = append(edited[n][kind], ids...)
				}
				return nil
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return edited, nil
}

// gather visits each selection's objects of one kind, and so learns which
// are missing.
func (p *pass) gather(ctx context.Context, kind osm.Kind, columns pbf.Columns, visit func(n int, spans osm.Spans) func() error) error {
	held := p.combine(func(s *Selection) idSet { return s.held(kind) })
	sought, met := p.completing(kind), idSet{}
	err := p.data.Scan(ctx, kind, columns, held.wants, func(spans osm.Spans) func() error {
		var found idList
		for _, span := range spans {
			span.Find(sought, func(i int) { found.add(span.Block.IDs[i]) })
		}
		finishes := parallel.Steps{func() error { met.merge(found); return nil }}
		for n, selected := range p.divide(spans, held) {
			if len(selected) > 0 {
				finishes = append(finishes, visit(n, selected))
			}
		}
		return finishes.Run
	})
	p.noteMissing(kind, slices.DeleteFunc(sought, met.has))
	return err
}

// divide returns, for each selection, the objects that it holds.
func (p *pass) divide(spans osm.Spans, held *multiSet) []osm.Spans {
	selected, probe := make([]osm.Spans, len(p.selections)), held.probe()
	for _, span := range spans {
		from, current := span.From, mask(0)
		flush := func(to int) {
			for n := range current.each() {
				selected[n].Add(span.Block, from, to)
			}
		}
		for i, id := range span.IDs() {
			if holders := probe.holders(id); holders != current {
				flush(span.From + i)
				from, current = span.From+i, holders
			}
		}
		flush(span.To)
	}
	return selected
}

// completing returns the ids that some selection needs for completeness.
func (p *pass) completing(kind osm.Kind) []int64 {
	var ids []int64
	for _, s := range p.selections {
		if kind != osm.Relation {
			ids = append(ids, s.members[kind].sorted()...)
		}
		if kind == osm.Node {
			ids = append(ids, s.wayNodes.sorted()...)
		}
	}
	return osm.Distinct(ids)
}

func (p *pass) noteMissing(kind osm.Kind, absent []int64) {
	for _, s := range p.selections {
		for _, id := range absent {
			setOrDelete(s.missing[kind], id, true, s.completes(kind, id))
		}
	}
}
