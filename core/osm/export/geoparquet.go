package export

import (
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/zstd"

	"freshet/core/osm"
	"freshet/core/osm/feature"
)

// rowGroupBytes is how much of geometries and tags makes a row group, which is held in memory.
const rowGroupBytes = 32 << 20

// geoParquet writes one table in the form of GeoParquet 1.1.
type geoParquet struct {
	out        *parquet.GenericWriter[any]
	groupBytes int
	bounds     osm.Box
	hasType    [len(feature.Types)]bool
}

func startGeoParquet(file *os.File, _ time.Time) (writer, error) {
	out := parquet.NewGenericWriter[any](file, parquetSchema(), parquet.Compression(&zstd.Codec{Level: zstd.SpeedFastest}),
		parquet.SkipPageBounds("geometry"), parquet.KeyValueMetadata("attribution", osm.Credit))
	return &geoParquet{out: out, bounds: osm.NoBox}, nil
}

var boxFields = []string{"xmin", "ymin", "xmax", "ymax"}

// parquetSchema has the columns in the order in which a sink adds their values.
func parquetSchema() *parquet.Schema {
	word := parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	var table, box orderedGroup
	table.add("osm_type", word)
	table.add("osm_id", parquet.Int(64))
	for _, name := range feature.Columns[:feature.OtherTags] {
		table.add(name, parquet.Optional(word))
	}
	table.add(feature.Columns[feature.OtherTags], parquet.Optional(parquet.Encoded(parquet.JSON(), &parquet.Plain)))
	table.add("geometry", parquet.Encoded(parquet.Leaf(parquet.ByteArrayType), &parquet.Plain))
	for _, name := range boxFields {
		box.add(name, parquet.Leaf(parquet.FloatType))
	}
	table.add("bbox", box)
	return parquet.NewSchema("features", table)
}

// orderedGroup is a parquet.Group that does not sort its fields by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g *orderedGroup) add(name string, node parquet.Node) {
	if g.Group == nil {
		g.Group = parquet.Group{}
	}
	g.Group[name] = node
	g.fields = append(g.fields, parquet.Group{name: node}.Fields()...)
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func (g *geoParquet) newSink() feature.Sink { return &geoParquetSink{file: g} }

func (g *geoParquet) finish() error {
	type object = map[string]any
	types, covering := []string{}, object{}
	for _, t := range feature.Types {
		if g.hasType[t] {
			types = append(types, t.String())
		}
	}
	for _, name := range boxFields {
		covering[name] = []string{"bbox", name}
	}
	// With no "crs", coordinates are longitude and latitude on WGS 84.
	column := object{"encoding": "WKB", "geometry_types": types, "orientation": "counterclockwise", "covering": object{"bbox": covering}}
	if g.bounds != osm.NoBox {
		column["bbox"] = edges(g.bounds)
	}
	text, err := json.Marshal(object{"version": "1.1.0", "primary_column": "geometry", "columns": object{"geometry": column}})
	if err != nil {
		return err
	}
	g.out.SetKeyValueMetadata("geo", string(text))
	return g.out.Close()
}

func (g *geoParquet) close() error { return nil }

type geoParquetSink struct {
	file    *geoParquet
	tags    feature.Row
	rows    []parquet.Row
	values  []parquet.Value // of all rows
	data    []byte          // that the values point into
	bounds  []osm.Box
	hasType [len(feature.Types)]bool
}

func (s *geoParquetSink) Add(f *feature.Feature) {
	first := len(s.values)
	add := func(value parquet.Value, definitionLevel int) {
		s.values = append(s.values, value.Level(0, definitionLevel, len(s.values)-first))
	}
	add(s.keep(append(s.data, f.Block.Kind.String()...)), 0)
	add(parquet.Int64Value(f.Block.IDs[f.Index]), 0)
	s.tags.Read(f)
	for column, value := range &s.tags.Values {
		if s.tags.Filled.Has(column) {
			add(s.keep(append(s.data, value...)), 1)
		} else {
			add(parquet.NullValue(), 0)
		}
	}
	add(s.keep(f.AppendWKB(s.data)), 0)
	bounds := f.Bounds()
	for _, edge := range outerEdges(bounds) {
		add(parquet.FloatValue(edge), 0)
	}
	s.rows, s.bounds, s.hasType[f.Type] = append(s.rows, slices.Clip(s.values[first:])), append(s.bounds, bounds), true
}

// keep returns what has been appended to s.data as a value.
func (s *geoParquetSink) keep(extended []byte) parquet.Value {
	value := parquet.ByteArrayValue(extended[len(s.data):])
	s.data = extended
	return value
}

func (s *geoParquetSink) Flush() error {
	g := s.file
	if _, err := g.out.WriteRows(s.rows); err != nil {
		return err
	}
	for _, box := range s.bounds {
		g.bounds = g.bounds.Union(box)
	}
	for t, has := range s.hasType {
		g.hasType[t] = g.hasType[t] || has
	}
	g.groupBytes += len(s.data)
	s.rows, s.values, s.data, s.bounds = s.rows[:0], s.values[:0], s.data[:0], s.bounds[:0]
	if g.groupBytes < rowGroupBytes {
		return nil
	}
	g.groupBytes = 0
	return g.out.Flush()
}
