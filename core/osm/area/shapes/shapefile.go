package shapes

import (
	"bytes"
	"encoding/binary"

	"freshet/core/osm/area/crs"
	"freshet/core/textio"
)

const (
	shapefileMagic  = "\x00\x00\x27\x0a"
	shapefileHeader = 100 // bytes, in the .shp and in the .shx
	recordHeader    = 8   // bytes: two big-endian numbers, as an entry of the .shx has too
)

// The types of shape. Those with Z and M are 10 and 20 more, and start alike.
const (
	shapeNull     = 0
	shapePolyLine = 3
	shapePolygon  = 5
)

var errDamagedShapefile = invalid("the Shapefile is damaged or cut short")

func prjSystem(projection []byte) system {
	definition := string(bytes.TrimSpace(textio.Decode(projection)))
	if definition == "" {
		return nil
	}
	return func() (crs.System, error) { return crs.FromWKT(definition) }
}

// shapefile follows the index if there is one, since editing leaves old records behind.
func (r *reader) shapefile(data, index []byte) error {
	if len(data) < shapefileHeader || !bytes.HasPrefix(data, []byte(shapefileMagic)) || len(data) < words(data[24:]) {
		return errDamagedShapefile
	}
	if index == nil {
		return r.recordsInOrder(data[:words(data[24:])])
	}
	if len(index) < shapefileHeader || len(index) < words(index[24:]) {
		return errDamagedShapefile
	}
	for entry := shapefileHeader; entry+recordHeader <= words(index[24:]); entry += recordHeader {
		if _, err := r.record(data, words(index[entry:])); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) recordsInOrder(data []byte) (err error) {
	for offset := shapefileHeader; offset < len(data) && err == nil; {
		offset, err = r.record(data, offset)
	}
	return err
}

// words reads a length or an offset, which the format counts in pairs of bytes.
func words(data []byte) int { return 2 * int(binary.BigEndian.Uint32(data)) }

func littleInt(data []byte) int { return int(binary.LittleEndian.Uint32(data)) }

// record reads the record at an offset, and returns where it ends.
func (r *reader) record(data []byte, offset int) (end int, err error) {
	start := offset + recordHeader
	if offset < shapefileHeader || start > len(data) {
		return 0, errDamagedShapefile
	}
	if end = start + words(data[offset+4:]); end > len(data) || end < start+4 {
		return 0, errDamagedShapefile
	}
	switch kind := littleInt(data[start:]); {
	case kind == shapeNull:
	case kind > 30:
		err = invalid("it has 3D surfaces (MultiPatch): save it with polygons")
	case kind%10 == shapePolygon:
		err = r.shapeParts(&r.Polygons, data[start:end])
	case kind%10 == shapePolyLine:
		err = r.shapeParts(&r.lines, data[start:end])
	default:
		r.hasPoints = true
	}
	return end, err
}

// shapeParts reads a type, a box, two counts, the start of each part, and the points.
func (r *reader) shapeParts(to *[]Polygon, content []byte) error {
	const counts, starts = 36, 44
	if len(content) < starts {
		return errDamagedShapefile
	}
	parts, points := littleInt(content[counts:]), littleInt(content[counts+4:])
	if starts+4*parts+16*points > len(content) {
		return errDamagedShapefile
	}
	if err := r.count(1 + parts + points); err != nil {
		return err
	}
	all := make(Line, points)
	for n := range all {
		all[n] = positionAt(content[starts+4*parts+16*n:], binary.LittleEndian)
	}
	shape := make(Polygon, parts)
	for n := parts - 1; n >= 0; n-- {
		start := littleInt(content[starts+4*n:])
		if start > len(all) {
			return errDamagedShapefile
		}
		all, shape[n] = all[:start], all[start:]
	}
	*to = append(*to, shape)
	return nil
}
