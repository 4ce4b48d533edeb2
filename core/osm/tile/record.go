package tile

import (
	"encoding/binary"

	"freshet/core/osm"
	"freshet/core/osm/feature"
)

// record is a feature, projected and classified. It never outlives the process.
//
// Its head has the fields below, at fixed places. Then come varints: the set of its columns and
// each one's size and text, and for each line or ring its count of points with a bit for a
// hole, and each point less the one before.
type record []byte

// The places of the head's fields.
const (
	sizeAt, boundsAt, idAt          = 0, 4, 20
	kindAt, typeAt, layerAt, zoomAt = 28, 29, 30, 31
	headBytes                       = 32
)

// objectKey names the object that a record is of.
type objectKey struct {
	kind osm.Kind
	id   int64
}

func (r record) uint32At(at int) int64 { return int64(binary.LittleEndian.Uint32(r[at:])) }

func (r record) bounds() box {
	return box{point{r.uint32At(boundsAt), r.uint32At(boundsAt + 4)}, point{r.uint32At(boundsAt + 8), r.uint32At(boundsAt + 12)}}
}

func (r record) key() objectKey {
	return objectKey{osm.Kind(r[kindAt]), int64(binary.LittleEndian.Uint64(r[idAt:]))}
}

func (r record) shape() feature.Type { return feature.Type(r[typeAt]) }
func (r record) layer() int          { return int(r[layerAt]) }
func (r record) zoom() int           { return int(r[zoomAt]) }

// firstRecord splits records that lie one after another.
func firstRecord(data []byte) (first record, rest []byte) {
	size := record(data).uint32At(sizeAt)
	return data[:size], data[size:]
}

// recorder makes records, and reuses its memory from one to the next.
type recorder struct{ tags feature.Row }

func (w *recorder) appendRecord(dst []byte, f *feature.Feature) []byte {
	start, bounds := len(dst), f.Bounds()
	projected := box{project(osm.Point{Lon: bounds.Min.Lon, Lat: bounds.Max.Lat}), project(osm.Point{Lon: bounds.Max.Lon, Lat: bounds.Min.Lat})}
	w.tags.Read(f)
	layer, zoom := classify(f.Type, &w.tags, projected)

	for _, field := range [...]int64{0, projected.min.x, projected.min.y, projected.max.x, projected.max.y} {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(field))
	}
	dst = binary.LittleEndian.AppendUint64(dst, uint64(f.Block.IDs[f.Index]))
	dst = binary.AppendUvarint(append(dst, byte(f.Block.Kind), byte(f.Type), byte(layer), byte(zoom)), uint64(w.tags.Filled))
	for column := range w.tags.Filled.All() {
		dst = append(binary.AppendUvarint(dst, uint64(len(w.tags.Values[column]))), w.tags.Values[column]...)
	}
	if f.Type != feature.MultiPolygon {
		dst = appendPath(dst, feature.Ring{Points: f.Points}, projected.min)
	}
	for _, ring := range f.Rings {
		dst = appendPath(dst, ring, projected.min)
	}
	binary.LittleEndian.PutUint32(dst[start+sizeAt:], uint32(len(dst)-start))
	return dst
}

func appendPath(dst []byte, path feature.Ring, last point) []byte {
	count := uint64(len(path.Points)) << 1
	if path.Hole {
		count |= 1
	}
	dst = binary.AppendUvarint(dst, count)
	for _, position := range path.Points {
		p := project(position)
		dst, last = binary.AppendVarint(binary.AppendVarint(dst, p.x-last.x), p.y-last.y), p
	}
	return dst
}

// body reads what follows a record's head.
type body []byte

func (b *body) uvarint() uint64 {
	value, n := binary.Uvarint(*b)
	*b = (*b)[n:]
	return value
}

func (b *body) varint() int64 {
	value, n := binary.Varint(*b)
	*b = (*b)[n:]
	return value
}

// tags reads the columns into a row, whose values then point into the record.
func (b *body) tags(into *feature.Row) {
	into.Filled = feature.ColumnSet(b.uvarint())
	for column := range into.Filled.All() {
		size := b.uvarint()
		into.Values[column], *b = (*b)[:size], (*b)[size:]
	}
}

// path reads the next line or ring. Its first point is relative to the record's corner.
func (b *body) path(corner point, visit func(point)) (hole bool) {
	count := b.uvarint()
	for range count >> 1 {
		corner.x += b.varint()
		corner.y += b.varint()
		visit(corner)
	}
	return count&1 == 1
}
