package cut

import "freshet/core/osm"

const axisCells = 4096

// locator rules out most areas for a point with two lookups, so that a pass for
// many areas costs little more than a pass for one.
type locator struct{ lon, lat axis }

// axis lists, for each stretch of a coordinate, the areas that reach into it.
type axis struct {
	origin int64
	shift  uint
	cells  [axisCells]mask
}

func newLocator(selections []*Selection) *locator {
	bounds := osm.NoBox
	for _, s := range selections {
		for _, box := range s.area.Boxes() {
			bounds = bounds.Union(box)
		}
	}
	l := new(locator)
	l.lon.span(bounds.Min.Lon, bounds.Max.Lon)
	l.lat.span(bounds.Min.Lat, bounds.Max.Lat)
	for n, s := range selections {
		for _, box := range s.area.Boxes() {
			l.lon.mark(box.Min.Lon, box.Max.Lon, n)
			l.lat.mark(box.Min.Lat, box.Max.Lat, n)
		}
	}
	return l
}

func (l *locator) candidates(p osm.Point) mask { return l.lon.at(p.Lon) & l.lat.at(p.Lat) }

func (a *axis) span(low, high int32) {
	for a.origin = int64(low); (int64(high)-a.origin)>>a.shift >= axisCells; {
		a.shift++
	}
}

func (a *axis) cell(coordinate int32) uint64 {
	return uint64(int64(coordinate)-a.origin) >> (a.shift & 63)
}

func (a *axis) mark(low, high int32, area int) {
	for cell := a.cell(low); cell <= a.cell(high); cell++ {
		a.cells[cell] |= 1 << area
	}
}

func (a *axis) at(coordinate int32) mask {
	if cell := a.cell(coordinate); cell < axisCells {
		return a.cells[cell]
	}
	return 0
}
