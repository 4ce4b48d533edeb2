package geofabrik

import (
	"cmp"
	"math"
	"slices"

	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/area"
)

const maxSources = 8

// seam is the longitude at which a point nearer the antimeridian is tried as
// well, because outlines such as New Zealand's stop just short of it.
const seam = 179.975 * osm.Degree

// Sources returns the regions whose extracts together hold all of a, by ID.
//
// That is the smallest region that covers a, unless up to eight others cover it
// with a small part of that size. Sea counts as much as land, since the index
// does not tell them apart. If no choice covers a, the error is a fault.Invalid.
func (x *Index) Sources(a *area.Area) ([]*Region, error) {
	var near []*Region
	for _, r := range x.regions {
		if r.outline == nil || !r.outline.Near(a) {
			continue
		}
		if r.outline.Resembles(a) { // the index has fewer digits than the .poly files
			return []*Region{r}, nil
		}
		near = append(near, r)
	}
	slices.SortStableFunc(near, func(a, b *Region) int { return cmp.Compare(a.size, b.size) })
	needs, err := needsOf(a, near)
	if err != nil {
		return nil, err
	}
	c := cover{bestCost: math.Inf(1), passed: map[*Region]bool{}}
	if c.search(needs, nil, 0); c.best == nil {
		return nil, fault.New(fault.Invalid, "the area needs more than %d Geofabrik regions: %s", maxSources, remedy)
	}
	slices.SortFunc(c.best, func(a, b *Region) int { return cmp.Compare(a.ID, b.ID) })
	return c.best, nil
}

const remedy = "make it smaller, or point the osm-source setting at a file that covers it"

// need is the regions that hold some piece of an area, smallest first. One of
// them must be a source.
type need []*Region

func needsOf(a *area.Area, regions []*Region) (needs []need, err error) {
	outlines := make([]*area.Area, len(regions))
	for n, r := range regions {
		outlines[n] = r.outline
	}
	var holders need
	for p := range a.Samples(outlines) {
		holders = holders[:0]
		for _, r := range regions {
			if r.holds(p) {
				holders = append(holders, r)
			}
		}
		if len(holders) == 0 {
			return nil, fault.New(fault.Invalid, "no Geofabrik region covers the area at longitude %.4f, latitude %.4f: %s",
				float64(p.Lon)/osm.Degree, float64(p.Lat)/osm.Degree, remedy)
		}
		if !slices.ContainsFunc(needs, holders.metBy) {
			needs = slices.DeleteFunc(needs, func(n need) bool { return n.metBy(holders) })
			needs = append(needs, slices.Clone(holders))
		}
	}
	return needs, nil
}

// metBy reports whether every choice that meets other meets n too.
func (n need) metBy(other need) bool {
	return !slices.ContainsFunc(other, func(r *Region) bool { return !slices.Contains(n, r) })
}

func (r *Region) holds(p osm.Point) bool {
	inland := osm.Point{Lon: min(max(p.Lon, -seam), seam), Lat: p.Lat}
	return r.outline.Contains(p) || inland != p && r.outline.Contains(inland)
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
