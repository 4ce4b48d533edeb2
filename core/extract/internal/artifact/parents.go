package artifact

import (
	"context"

	"freshet/core/osm"
	"freshet/core/osm/change"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// touched notes the nodes and ways that a version changes, to find the objects whose shapes may change with
// them. The data that the file was cut from has an index of those, and the file has none.
type touched struct{ ids osm.IDs }

func (t *touched) add(c pbf.Change) {
	if block, i := c.Object(); block.Kind != osm.Relation && t.ids.Len() <= change.MaxObjects {
		t.ids[block.Kind] = append(t.ids[block.Kind], block.IDs[i])
	}
}

// parents returns a change.Step's. It returns none if the changes are too many to be listed.
func (t *touched) parents(ctx context.Context, data *layer.View) (parents osm.IDRanges, err error) {
	if count := t.ids.Len(); count == 0 || count > change.MaxObjects {
		return parents, nil
	}
	var ids osm.IDs
	if ids[osm.Way], err = data.Parents(ctx, osm.Way, osm.Node, t.ids[osm.Node]); err == nil {
		ids[osm.Relation], err = data.Parents(ctx, osm.Relation, osm.Way, osm.Distinct(ids[osm.Way], t.ids[osm.Way]))
	}
	for _, kind := range osm.Kinds {
		for _, id := range ids[kind] {
			parents.Add(kind, id)
		}
	}
	return parents, err
}
