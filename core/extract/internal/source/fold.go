package source

import (
	"cmp"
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
func (m *Mover) fold(ctx context.Context, r record, extractBounds func() (osm.Box, error)) error {
	if len(m.node.Members()) > 1 {
		// The leader may own no extract, and so have nothing else to move its overlay.
		if _, err := m.follower.Follow(ctx, Local, time.Now().Add(-time.Minute), time.Time{}); err != nil {
			return err
		}
	}
	snapshot, err := m.reader.Snapshot(ctx, Local)
	if err != nil || layer.Objects(snapshot.Layers[1:]) < m.foldAfter {
		return err
	}
	bounds, err := extractBounds()
	if err != nil {
		return err
	}
	// A copy's nodes reach past its box, which would grow with every fold.
	old := snapshot.Layers[0]
	if facts := r.localFacts(); r.Generation == 0 || facts.Unfolded {
		facts.Unfolded = false
		r.Facts = facts.String()
		bounds = bounds.Union(old.Bounds)
	}
	if box := old.File.Header.Bounds; box != (osm.Box{}) {
		bounds = bounds.Union(box)
	}

	r.Planet = replication.State{Sequence: snapshot.Sequence, Time: snapshot.Time}
	header := pbf.Header{Bounds: bounds, Time: snapshot.Time, BlockObjects: cmp.Or(old.File.Header.BlockObjects, blockObjects(old.File.Size()))}
	data := layer.Files(snapshot.Layers)
	return m.installer.rewrite(ctx, &r, preparedGrowth*old.File.Size(), header, func(out *pbf.Writer) error {
		if isPlanet(bounds) && isPlanet(r.localFacts().outline(old)) {
			return data.Flatten(ctx, out, false)
		}
		selection := cut.NewSelection(area.FromBox(bounds), cut.CompleteBoundaries)
		if err := selection.Keep(ctx, old.File); err != nil {
			return err
		}
		if err := cut.Cut(ctx, data, cut.Output{Selection: selection, Out: out}); err != nil {
			return err
		}
		return m.noteArrivals(ctx, &r, snapshot, selection)
	})
}

// noteArrivals records which objects of a folded copy came without their parents.
// Once the changes are dropped, nothing else could tell.
func (m *Mover) noteArrivals(ctx context.Context, r *record, snapshot *Snapshot, selection *cut.Selection) error {
	finder := m.reader.GapFinder(ctx, snapshot)
	suspects, err := finder.Suspects(ctx, selection)
	if err != nil {
		return err
	}
	gaps, err := finder.Find(ctx, selection, suspects[0])
	facts := r.localFacts()
	facts.Outline, facts.Arrivals = facts.outline(snapshot.Layers[0]), gaps.Arrivals
	r.Facts = facts.String()
	return err
}

func isPlanet(box osm.Box) bool {
	return int64(box.Max.Lon)-int64(box.Min.Lon) > 350*osm.Degree && int64(box.Max.Lat)-int64(box.Min.Lat) > 150*osm.Degree
}
