package source

import (
	"context"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/area"
	"freshet/core/osm/cut"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
	"freshet/core/osm/replication"
)

// fold does for a local source what Geofabrik does for a region: it applies the
// changes and cuts the result again, or else the copy would grow into a planet.
// The operator's own file is never written to.
func (l *Library) fold(ctx context.Context, r record, extractBounds func() (osm.Box, error)) error {
	if len(l.runner.Nodes()) > 1 {
		// The leader may own no extract, and so have nothing else to move its overlay.
		if _, err := l.Follow(ctx, Local, time.Now().Add(-time.Minute)); err != nil {
			return err
		}
	}
	standing, err := l.Stand(ctx, Local)
	if err != nil || layer.Objects(standing.Layers[1:]) < l.cfg.FoldAfter {
		return err
	}
	bounds, err := extractBounds()
	if err != nil {
		return err
	}
	// A copy's nodes reach past its box, which would grow with every fold.
	old := standing.Layers[0]
	if r.generation == 0 {
		bounds = bounds.Union(old.Bounds)
	}
	if box := old.File.Header.Bounds; box != (osm.Box{}) {
		bounds = bounds.Union(box)
	}

	r.planet = replication.State{Sequence: standing.Sequence, Time: standing.Time}
	data := layer.Files(standing.Layers)
	return l.rewrite(ctx, r, old.File.Size(), pbf.Header{Bounds: bounds, Time: standing.Time}, func(out *pbf.Writer) error {
		if isPlanet(bounds) {
			return data.Flatten(ctx, out, false)
		}
		return cut.Cut(ctx, data, cut.Order{Selection: cut.NewSelection(area.FromBox(bounds), cut.Smart), Out: out})
	})
}

func isPlanet(box osm.Box) bool {
	return int64(box.Max.Lon)-int64(box.Min.Lon) > 350*osm.Degree && int64(box.Max.Lat)-int64(box.Min.Lat) > 150*osm.Degree
}
