package pbf

import (
	"slices"

	"freshet/core/osm"
)

// decodeDense appends a group of dense nodes.
func (d *decoder) decodeDense(raw []byte) error {
	parts, err := packed(raw)
	if err != nil {
		return err
	}
	before, ok := d.out.Len(), false
	if d.out.IDs, ok = unpackDeltas(d.out.IDs, parts[1]); !ok {
		return errMalformed
	}
	n := d.out.Len() - before
	if d.columns&Shape != 0 && !d.densePoints(parts[8], parts[9], n) {
		return errLengths
	}
	if d.columns&Meta != 0 {
		if err := d.denseMeta(parts[5], n); err != nil {
			return err
		}
	}
	if d.columns&Tags != 0 {
		return d.denseTags(parts[10], n)
	}
	return nil
}

func (d *decoder) densePoints(lats, lons []byte, n int) bool {
	var ok bool
	if d.numbers, ok = unpackDeltas(d.numbers[:0], lats); !ok || len(d.numbers) != n {
		return false
	}
	if d.numbers, ok = unpackDeltas(d.numbers, lons); !ok || len(d.numbers) != 2*n {
		return false
	}
	points, scale := extend(&d.out.Points, n), d.scale
	lat, lon := d.numbers[:n], d.numbers[n:][:n]
	for i := range points {
		points[i] = osm.Point{Lon: scale.coordinate(scale.lonOffset, lon[i]), Lat: scale.coordinate(scale.latOffset, lat[i])}
	}
	return true
}

func (d *decoder) denseMeta(raw []byte, n int) error {
	parts, err := packed(raw)
	if err != nil {
		return err
	}
	versions, times, deleted := extend(&d.out.Versions, n), extend(&d.out.Times, n), extend(&d.out.Deleted, n)
	// Any of these columns may be absent.
	column := func(field int, unpack func([]int64, []byte) ([]int64, bool)) []int64 {
		var ok bool
		if d.numbers, ok = unpack(d.numbers[:0], parts[field]); !ok || len(d.numbers) != n && len(d.numbers) != 0 {
			err = errLengths
			return nil
		}
		return d.numbers
	}
	for i, version := range column(1, unpack) {
		versions[i] = max(0, int32(version))
	}
	for i, value := range column(2, unpackDeltas) {
		times[i] = d.scale.seconds(value)
	}
	if d.tombstones {
		for i, visible := range column(6, unpack) {
			deleted[i] = visible == 0
		}
	}
	return err
}

// denseTags reads pairs of string indexes, with a zero after each node's.
func (d *decoder) denseTags(raw []byte, n int) error {
	var ok bool
	if d.numbers, ok = unpack(d.numbers[:0], raw); !ok {
		return errMalformed
	}
	rest, tags, ends := d.numbers, d.out.Tags, extend(&d.out.TagEnds, n)
	for i := range ends {
		for len(rest) > 0 && rest[0] != 0 {
			if len(rest) < 2 || !d.isString(rest[0]) || !d.isString(rest[1]) {
				return errString
			}
			tags, rest = append(tags, osm.Tag{Key: uint32(rest[0]), Value: uint32(rest[1])}), rest[2:]
		}
		if len(rest) > 0 {
			rest = rest[1:]
		}
		ends[i] = uint32(len(tags))
	}
	d.out.Tags = tags
	return nil
}

// extend lengthens a column by n zero values and returns them.
func extend[T any](column *[]T, n int) []T {
	before := len(*column)
	*column = slices.Grow(*column, n)[:before+n]
	clear((*column)[before:])
	return (*column)[before:][:n]
}
