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
// The copy keeps all that the file before it held, wherever that has moved, and the
// operator's own file is never written to.
func (l *Library) fold(ctx context.Context, r record, extractBounds func() (osm.Box, error)) error {
	if len(l.runner.Node.Members()) > 1 {
		// The leader may own no extract, and so have nothing else to move its overlay.
		if _, err := l.Follow(ctx, Local, time.Now().Add(-time.Minute), time.Time{}); err != nil {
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
	return l.rewrite(ctx, &r, old.File.Size(), pbf.Header{Bounds: bounds, Time: standing.Time}, func(out *pbf.Writer) error {
		if isPlanet(bounds) && isPlanet(r.localFacts().outline(old)) {
			return data.Flatten(ctx, out, false)
		}
		selection := cut.NewSelection(area.FromBox(bounds), cut.Smart)
		if err := selection.Keep(ctx, old.File); err != nil {
			return err
		}
		if err := cut.Cut(ctx, data, cut.Order{Selection: selection, Out: out}); err != nil {
			return err
		}
		return l.noteArrivals(ctx, &r, standing, selection)
	})
}

// noteArrivals records which objects of a folded copy came without their parents.
// Once the changes are dropped, nothing else could tell.
func (l *Library) noteArrivals(ctx context.Context, r *record, standing *Standing, selection *cut.Selection) error {
	finder := l.GapFinder(ctx, standing)
	suspects, err := finder.Suspects(ctx, selection)
	if err != nil {
		return err
	}
	gaps, err := finder.Find(ctx, selection, suspects[0])
	facts := r.localFacts()
	facts.Outline, facts.Arrivals = facts.outline(standing.Layers[0]), gaps.Arrivals
	r.facts = facts.String()
	return err
}

func isPlanet(box osm.Box) bool {
	return int64(box.Max.Lon)-int64(box.Min.Lon) > 350*osm.Degree && int64(box.Max.Lat)-int64(box.Min.Lat) > 150*osm.Degree
}
