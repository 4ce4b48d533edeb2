package tile

import (
	"google.golang.org/protobuf/encoding/protowire"

	"freshet/core/osm/feature"
)

// The field numbers of the Mapbox Vector Tile specification, version 2.1.
const (
	tileLayer                                                                   = 3
	layerName, layerFeature, layerKey, layerValue, layerExtent, layerVersion    = 1, 2, 3, 4, 5, 15
	featureID, featureTags, featureType, featureGeometry, valueText, valueWhole = 1, 2, 3, 4, 1, 4
)

// Fields names the attributes that a feature can have: those of the GIS files.
var Fields = append([]string{"osm_type", "osm_id"}, feature.Columns[:]...)

const typeField, idField, firstColumnField = 0, 1, 2

// layerEncoder gathers one layer of a tile.
type layerEncoder struct {
	features, values []byte
	valueCount       uint64
	texts            map[string]uint64 // their places among the values

	tags             feature.Row
	pairs, one, item []byte // scratch
}

// add leaves out a record of which nothing shows in the tile.
func (l *layerEncoder) add(r record, shapes *shapeEncoder) {
	rest := body(r[headBytes:])
	rest.tags(&l.tags)
	geometry := shapes.encode(r, rest)
	if len(geometry) == 0 {
		return
	}
	key := r.key()
	l.pairs = l.pairs[:0]
	l.addPair(typeField, l.text([]byte(key.kind.String())))
	l.addPair(idField, l.addValue(appendNumber(l.item[:0], valueWhole, uint64(key.id))))
	for column := range l.tags.Filled.All() {
		l.addPair(firstColumnField+uint64(column), l.text(l.tags.Values[column]))
	}
	// The last digit tells a node from a way or relation with the same id.
	l.one = appendNumber(l.one[:0], featureID, 10*uint64(key.id)+uint64(key.kind)+1)
	l.one = appendNumber(appendBytes(l.one, featureTags, l.pairs), featureType, uint64(r.shape())+1)
	l.one = appendBytes(l.one, featureGeometry, geometry)
	l.features = appendBytes(l.features, layerFeature, l.one)
}

func (l *layerEncoder) addPair(field, value uint64) {
	l.pairs = protowire.AppendVarint(protowire.AppendVarint(l.pairs, field), value)
}

// text returns the place of a text among the values.
func (l *layerEncoder) text(text []byte) uint64 {
	place, known := l.texts[string(text)]
	if !known {
		if l.texts == nil {
			l.texts = map[string]uint64{}
		}
		place = l.addValue(appendBytes(l.item[:0], valueText, text))
		l.texts[string(text)] = place
	}
	return place
}

func (l *layerEncoder) addValue(value []byte) uint64 {
	l.values, l.item = appendBytes(l.values, layerValue, value), value
	l.valueCount++
	return l.valueCount - 1
}

func (l *layerEncoder) appendTo(tile []byte, name string) []byte {
	if len(l.features) == 0 {
		return tile
	}
	layer := append(appendBytes(nil, layerName, []byte(name)), l.features...)
	for _, field := range Fields {
		layer = appendBytes(layer, layerKey, []byte(field))
	}
	layer = appendNumber(appendNumber(append(layer, l.values...), layerExtent, extent), layerVersion, 2)
	return appendBytes(tile, tileLayer, layer)
}

func appendBytes(dst []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, field, protowire.BytesType), value)
}

func appendNumber(dst []byte, field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), value)
}
