package source

import (
	"context"

	"freshet/core/osm"
	"freshet/core/osm/area"
	"freshet/core/osm/cut"
	"freshet/core/osm/gap"
	"freshet/core/osm/geofabrik"
	"freshet/core/osm/layer"
)

// GapFinder finds what cuts of a snapshot lack, and the regions that may have it.
type GapFinder struct {
	gap.Data
	changes layer.Stack

	index   *geofabrik.Index // nil for a local source, or while it cannot be had
	regions []*geofabrik.Region
	outline *area.Area // of a local source that is not the planet
}

// GapFinder returns the finder for a snapshot that has layers.
func (rd *Reader) GapFinder(ctx context.Context, s *Snapshot) *GapFinder {
	f := &GapFinder{Data: gap.Data{View: rd.View(s), Created: s.created}, changes: layer.Files(s.changeLayers())}
	for i, r := range s.records {
		source := gap.Source{Layers: s.sources[i]}
		if r.ID == local {
			facts := r.localFacts()
			if box := facts.outline(source.Layers[0]); !isPlanet(box) {
				f.outline, source.Contains, source.Arrivals = area.FromBox(box), box.Contains, facts.Arrivals
			}
		} else {
			f.index = rd.regions.lastKnown(ctx)
			source.Contains = f.addRegion(r.ID)
		}
		f.Sources = append(f.Sources, source)
	}
	return f
}

// addRegion returns the test for a region's outline. Without an outline nothing counts
// as inside, which may report a gap where there is none but never hides one.
func (f *GapFinder) addRegion(id string) func(osm.Point) bool {
	if f.index != nil {
		if region, listed := f.index.Region(id); listed {
			f.regions = append(f.regions, region)
			if outline, err := region.Area(); err == nil {
				return outline.Contains
			}
		}
	}
	return func(osm.Point) bool { return false }
}

// Suspects returns, for each fresh selection, the objects that may be arrivals.
func (f *GapFinder) Suspects(ctx context.Context, selections ...*cut.Selection) ([]osm.IDs, error) {
	suspects, err := cut.Edited(ctx, f.changes, selections...)
	for i := range suspects {
		for _, source := range f.Sources {
			suspects[i] = suspects[i].Union(source.Arrivals)
		}
	}
	return suspects, err
}

// Neighbours returns the ids of the regions that may close the gaps, nearest first.
func (f *GapFinder) Neighbours(ctx context.Context, gaps gap.Gaps) (ids []string, err error) {
	if f.index == nil || gaps.None() {
		return nil, nil
	}
	places, err := f.Places(ctx, gaps)
	if len(places) == 0 {
		return nil, err
	}
	for _, region := range f.index.Neighbours(places, f.regions) {
		ids = append(ids, region.ID)
	}
	return ids, nil
}

// Uncovered returns a point of an area that is outside every source, or nil.
func (f *GapFinder) Uncovered(a *area.Area) *osm.Point {
	if len(f.regions) == len(f.Sources) {
		return geofabrik.Uncovered(a, f.regions)
	}
	if f.outline != nil {
		for p := range a.Samples([]*area.Area{f.outline}) {
			if !f.outline.Contains(p) {
				return &p
			}
		}
	}
	return nil
}
