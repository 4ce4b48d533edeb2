package geofabrik

import (
	"slices"

	"freshet/core/osm"
)

// isWide reports whether a region only gathers smaller ones, as a continent, a
// country with subregions or "dach" does. What it alone holds is open sea, slivers
// between their outlines, and a few islands.
func (x *Index) isWide(r *Region) bool {
	r.wideOnce.Do(func() {
		smaller := slices.DeleteFunc(slices.Clone(x.regions), func(other *Region) bool {
			return other.outline == nil || other.size >= r.size || !other.outline.Near(r.outline)
		})
		isChild := func(other *Region) bool { return other.Parent == r.ID }
		r.wide = count(smaller, isChild) > 1 || r.outline.Share(func(p osm.Point) bool { return holder(smaller, p) != nil }) > 0.6
	})
	return r.wide
}

func count(regions []*Region, match func(*Region) bool) (n int) {
	for _, r := range regions {
		if match(r) {
			n++
		}
	}
	return n
}

// holder returns the first of the regions that holds a point, or nil.
func holder(regions []*Region, p osm.Point) *Region {
	if i := slices.IndexFunc(regions, func(r *Region) bool { return r.holds(p) }); i >= 0 {
		return regions[i]
	}
	return nil
}
