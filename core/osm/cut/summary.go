package cut

import (
	"cmp"
	"context"
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// Summary has the places and ids that some changes mention. Of many selections, it
// quickly tells those that the changes cannot affect.
type Summary struct {
	points []osm.Point // by longitude
	ids    [3]idSet    // of the changed objects and of their members
}

// Summarize reads the changed layers.
func Summarize(ctx context.Context, changed []*layer.Layer) (*Summary, error) {
	c := new(Summary)
	for _, l := range changed {
		for _, kind := range osm.Kinds {
			if err := l.File.Scan(ctx, kind, pbf.Shape, nil, c.read); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(c.points, func(a, b osm.Point) int { return cmp.Compare(a.Lon, b.Lon) })
	for kind := range c.ids {
		c.ids[kind] = c.ids[kind].clone()
	}
	return c, nil
}

func (c *Summary) read(block *osm.Block) func() error {
	var ids [3]idList
	for i, id := range block.IDs {
		ids[block.Kind].add(id)
		if block.Kind != osm.Node {
			block.AnyRef(i, func(kind osm.Kind, ref int64) bool { ids[kind].add(ref); return false })
		}
	}
	points := slices.Clone(block.Points)
	return func() error {
		c.points = append(c.points, points...)
		for kind, list := range ids {
			c.ids[kind].merge(list)
		}
		return nil
	}
}

// MayAffect is false only if an Update with the changes would do nothing.
func (c *Summary) MayAffect(s *Selection) bool {
	for _, box := range s.area.Boxes() {
		i, _ := slices.BinarySearchFunc(c.points, box.Min.Lon, func(p osm.Point, lon int32) int { return cmp.Compare(p.Lon, lon) })
		for ; i < len(c.points) && c.points[i].Lon <= box.Max.Lon; i++ {
			if s.area.Contains(c.points[i]) {
				return true
			}
		}
	}
	for id := range s.ancestors {
		if c.ids[osm.Relation].has(id) {
			return true
		}
	}
	nodes, ways := &c.ids[osm.Node], &c.ids[osm.Way]
	return s.inside[osm.Node].meets(nodes) || s.inside[osm.Way].meets(ways) || s.inside[osm.Relation].meets(&c.ids[osm.Relation]) ||
		s.wayNodes.meets(nodes) || s.members[osm.Node].meets(nodes) || s.members[osm.Way].meets(ways)
}
