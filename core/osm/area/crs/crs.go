// Package crs converts positions from the coordinate systems that areas commonly
// come in to WGS 84, and refuses the others by name.
//
// It shifts no datum, so it takes only those that lie within a few metres of WGS 84.
package crs

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"freshet/core/fault"
)

// System converts an easting and a northing to a longitude and a latitude.
type System func(x, y float64) (lon, lat float64)

// Degrees is the system of WGS 84 itself.
func Degrees(x, y float64) (lon, lat float64) { return x, y }

var (
	degreeCodes = []int{
		4326, 4979, // WGS 84
		4258, 4937, 4171, 4619, // ETRS89, RGF93, SWEREF99
		4269, 4152, 4617, 6318, // NAD83
		4674, 4686, // SIRGAS 2000, MAGNA-SIRGAS
		4283, 7844, 4167, // GDA94, GDA2020, NZGD2000
		4612, 6668, 4490, 4737, 4755, // JGD2000, JGD2011, CGCS2000, Korea 2000, DGN95
		4148, // Hartebeesthoek94
	}
	webMercatorCodes = []int{3857, 3785, 900913, 102100, 102113}
	utmCodes         = []struct {
		first, last, firstZone int
		south                  bool
	}{
		{32601, 32660, 1, false}, {32701, 32760, 1, true}, // WGS 84
		{25828, 25838, 28, false},                           // ETRS89
		{26901, 26923, 1, false},                            // NAD83
		{31965, 31976, 11, false}, {31977, 31985, 17, true}, // SIRGAS 2000
		{28348, 28358, 48, true}, {7846, 7859, 46, true}, // GDA94, GDA2020
	}
)

// FromCode returns the system with an EPSG code, which PostGIS calls an SRID and Esri a WKID.
func FromCode(code int) (System, error) {
	switch {
	case slices.Contains(degreeCodes, code):
		return Degrees, nil
	case slices.Contains(webMercatorCodes, code):
		return webMercator, nil
	}
	for _, zones := range utmCodes {
		if code >= zones.first && code <= zones.last {
			return utm(zones.firstZone+code-zones.first, zones.south), nil
		}
	}
	return nil, unsupported("EPSG:" + strconv.Itoa(code))
}

var (
	codeName   = regexp.MustCompile(`(?i)(?:^|EPSG.*[:/#]|ESRI.*[:/]) *(\d{1,9})$`)
	degreeName = regexp.MustCompile(`(?i)(CRS:?8[34]h?|^WGS ?84)$`)
)

// FromName returns the system with a name such as "EPSG:3857" or "urn:ogc:def:crs:OGC:1.3:CRS84".
func FromName(name string) (System, error) {
	name = strings.TrimSpace(name)
	if match := codeName.FindStringSubmatch(name); match != nil {
		code, _ := strconv.Atoi(match[1]) // at most nine digits
		return FromCode(code)
	}
	if degreeName.MatchString(name) {
		return Degrees, nil
	}
	return nil, unsupported(name)
}

func unsupported(name string) error {
	return fault.New(fault.Invalid, "the area's coordinate system (crs) is %.100q, which is not supported: "+
		"save it in WGS 84 (EPSG:4326), for example with ogr2ogr -t_srs EPSG:4326", name)
}
