package geofabrik

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/area"
)

const (
	maxSources = 16
	// An area is refused if a larger share of it is in no region at all.
	maxUnlisted = 0.25
	// The sea in an area is covered too if that takes sources at most this much larger.
	seaAllowance = 1.5
)

// seam is the longitude at which a point nearer the antimeridian is tried as
// well, because outlines such as New Zealand's stop just short of it.
const seam = 179.975 * osm.Degree

// Sources returns the regions to cut an area from, by ID.
//
// That is the smallest region that covers its land, unless several others do so
// with a small part of that size. Open sea and the slivers between outlines are
// covered only if that costs little, or if the area has nothing else. If no choice
// will do, the error is a fault.Invalid.
func (x *Index) Sources(a *area.Area) ([]*Region, error) {
	near := x.near(a)
	if i := slices.IndexFunc(near, func(r *Region) bool { return r.outline.Resembles(a) }); i >= 0 {
		return near[i : i+1], nil // the index has fewer digits than the .poly files
	}
	land, all, unlisted := x.needsOf(a, near)
	if len(all) == 0 || unlisted != nil && a.Share(func(p osm.Point) bool { return holder(near, p) == nil }) > maxUnlisted {
		return nil, fault.New(fault.Invalid, "no Geofabrik region covers the area at %s: %s", unlisted, remedy)
	}
	best := cheapestCover(all)
	if small := cheapestCover(land); small != nil && (best == nil || totalSize(best) > seaAllowance*totalSize(small)) {
		best = small
	}
	if best == nil {
		return nil, fault.New(fault.Invalid, "the area needs more than %d Geofabrik regions: %s", maxSources, remedy)
	}
	slices.SortFunc(best, func(a, b *Region) int { return cmp.Compare(a.ID, b.ID) })
	return best, nil
}

// LandOutside returns a point of an area's land that some region holds and none of
// the sources does, or nil.
func (x *Index) LandOutside(a *area.Area, sources []*Region) *osm.Point {
	near := x.near(a)
	for p := range uncovered(a, sources) {
		if r := holder(near, p); r != nil && x.isLand(p, r) {
			return &p
		}
	}
	return nil
}

const remedy = "make it smaller, or point the osm-source setting at a file that covers it"

// near returns the regions that may overlap an area, smallest first.
func (x *Index) near(a *area.Area) []*Region {
	near := slices.DeleteFunc(slices.Clone(x.regions), func(r *Region) bool { return r.outline == nil || !r.outline.Near(a) })
	slices.SortStableFunc(near, func(a, b *Region) int { return cmp.Compare(a.size, b.size) })
	return near
}

// Uncovered returns a point of an area that none of the sources holds, or nil.
func Uncovered(a *area.Area, sources []*Region) *osm.Point {
	for p := range uncovered(a, sources) {
		return &p
	}
	return nil
}

func uncovered(a *area.Area, sources []*Region) iter.Seq[osm.Point] {
	return func(yield func(osm.Point) bool) {
		if slices.ContainsFunc(sources, func(r *Region) bool { return r.outline == nil || r.outline.Resembles(a) }) {
			return
		}
		for p := range a.Samples(outlinesOf(sources)) {
			if holder(sources, p) == nil && !yield(p) {
				return
			}
		}
	}
}

func outlinesOf(regions []*Region) []*area.Area {
	outlines := make([]*area.Area, len(regions))
	for n, r := range regions {
		outlines[n] = r.outline
	}
	return outlines
}

// need is the regions that hold some piece of an area, smallest first. One of
// them must be a source.
type need []*Region

// needsOf returns the needs of an area's land and of all of it, and a point that
// no region holds, if there is one.
func (x *Index) needsOf(a *area.Area, regions []*Region) (land, all []need, unlisted *osm.Point) {
	var holders need
	for p := range a.Samples(slices.Concat(outlinesOf(regions), unlistedLands)) {
		holders = holders[:0]
		for _, r := range regions {
			if r.holds(p) {
				holders = append(holders, r)
			}
		}
		if len(holders) == 0 {
			unlisted = cmp.Or(unlisted, &p)
			continue
		}
		if all = holders.addTo(all); x.isLand(p, holders[0]) {
			land = holders.addTo(land)
		}
	}
	return land, all, unlisted
}

// addTo keeps only the needs that do not follow from another.
func (n need) addTo(needs []need) []need {
	if slices.ContainsFunc(needs, n.metBy) {
		return needs
	}
	return append(slices.DeleteFunc(needs, func(other need) bool { return other.metBy(n) }), slices.Clone(n))
}

// metBy reports whether every choice that meets other meets n too.
func (n need) metBy(other need) bool {
	return !slices.ContainsFunc(other, func(r *Region) bool { return !slices.Contains(n, r) })
}

func (r *Region) holds(p osm.Point) bool {
	inland := osm.Point{Lon: min(max(p.Lon, -seam), seam), Lat: p.Lat}
	return r.outline != nil && (r.outline.Contains(p) || inland != p && r.outline.Contains(inland))
}

// cost weighs a choice by its size. Each further source is one more download to
// follow and one more edge at which data can be missing, so two must be a
// quarter the size of a single one, and eight a seventh.
func cost(size float64, sources int) float64 {
	if sources == 1 {
		return size
	}
	return size * (3 + float64(sources)/2)
}

// cover searches for the cheapest regions that meet every need.
type cover struct {
	best     []*Region
	bestCost float64
	passed   map[*Region]bool // every choice with these was tried in an earlier branch
}

// cheapestCover returns nil if there are no needs, or too many.
func cheapestCover(needs []need) []*Region {
	c := cover{bestCost: math.Inf(1), passed: map[*Region]bool{}}
	c.search(needs, nil, 0)
	return c.best
}

func totalSize(regions []*Region) (size float64) {
	for _, r := range regions {
		size += r.size
	}
	return size
}

func (c *cover) search(needs []need, chosen []*Region, size float64) {
	if len(needs) == 0 {
		c.best, c.bestCost = slices.Clone(chosen), cost(size, len(chosen))
		return
	}
	if len(chosen) == maxSources {
		return
	}
	// The dearest need first, and its largest region first, soon give a cost to beat.
	hardest := slices.MaxFunc(needs, func(a, b need) int { return cmp.Compare(a[0].size, b[0].size) })
	for _, r := range slices.Backward(hardest) {
		if c.passed[r] || cost(size+r.size, len(chosen)+1) >= c.bestCost {
			continue
		}
		left := slices.DeleteFunc(slices.Clone(needs), func(n need) bool { return slices.Contains(n, r) })
		c.search(left, append(chosen, r), size+r.size)
		c.passed[r] = true
		defer delete(c.passed, r)
	}
}
