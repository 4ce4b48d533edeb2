package geofabrik

import (
	"slices"

	"freshet/core/osm"
	"freshet/core/osm/area"
)

// unlistedLands are boxes around the land that has no small region of its own, found
// by holding the index against Natural Earth's coastlines. The index cannot tell
// them from the sea around them. A box does no harm once its land has a region.
var unlistedLands = boxes(
	[4]float64{-70.08, 12.00, -68.17, 12.65},   // Aruba, Curaçao, Bonaire
	[4]float64{-61.95, 10.02, -60.50, 11.38},   // Trinidad and Tobago
	[4]float64{-61.82, 11.97, -59.40, 14.13},   // Grenada to Saint Lucia, Barbados
	[4]float64{-61.51, 15.18, -61.22, 15.65},   // Dominica
	[4]float64{-63.45, 16.66, -61.65, 18.62},   // Montserrat to Anguilla
	[4]float64{-64.79, 18.32, -64.25, 18.77},   // British Virgin Islands
	[4]float64{-72.50, 21.27, -71.10, 21.98},   // Turks and Caicos Islands
	[4]float64{-81.44, 19.24, -79.70, 19.78},   // Cayman Islands
	[4]float64{-75.05, 18.37, -74.98, 18.44},   // Navassa
	[4]float64{-64.91, 32.23, -64.63, 32.41},   // Bermuda
	[4]float64{-56.42, 46.73, -56.12, 47.16},   // Saint Pierre and Miquelon
	[4]float64{-61.36, -52.45, -57.70, -51.00}, // Falkland Islands
	[4]float64{-38.12, -59.50, -26.22, -53.95}, // South Georgia and the South Sandwich Islands
	[4]float64{-16.07, 30.00, -15.83, 30.17},   // Savage Islands
	[4]float64{12.40, 43.89, 12.52, 44.00},     // San Marino
	[4]float64{13.40, 40.77, 13.46, 40.82},     // Ventotene
	[4]float64{3.30, -54.48, 3.51, -54.36},     // Bouvet Island
	[4]float64{39.70, -22.40, 40.42, -21.42},   // Europa Island, Bassas da India
	[4]float64{42.70, -17.10, 42.78, -17.03},   // Juan de Nova
	[4]float64{54.49, -15.91, 54.54, -15.87},   // Tromelin
	[4]float64{50.15, -46.50, 52.35, -45.93},   // Crozet Islands
	[4]float64{68.40, -49.75, 70.60, -48.43},   // Kerguelen Islands
	[4]float64{77.47, -38.76, 77.61, -37.78},   // Saint Paul and Amsterdam
	[4]float64{71.22, -7.46, 72.52, -5.20},     // Chagos Archipelago
	[4]float64{153.92, 24.26, 154.01, 24.34},   // Minamitorishima
)

// boxes takes west, south, east and north in degrees.
func boxes(edges ...[4]float64) (areas []*area.Area) {
	point := func(lon, lat float64) osm.Point {
		return osm.Point{Lon: int32(lon * osm.Degree), Lat: int32(lat * osm.Degree)}
	}
	for _, e := range edges {
		areas = append(areas, area.FromBox(osm.Box{Min: point(e[0], e[1]), Max: point(e[2], e[3])}))
	}
	return areas
}

// isLand reports whether a point is worth a download, given the smallest region
// that holds it.
func (x *Index) isLand(p osm.Point, smallest *Region) bool {
	return !x.isWide(smallest) || slices.ContainsFunc(unlistedLands, func(land *area.Area) bool { return land.Contains(p) })
}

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
