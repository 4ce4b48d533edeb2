package export

import (
	"database/sql/driver"
	_ "embed"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/feature"
)

var (
	//go:embed geopackage.sql
	geoPackageSQL string
	//go:embed geopackage_layer.sql
	layerSQL string
)

var layerNames = [...]string{feature.Point: "points", feature.LineString: "lines", feature.MultiPolygon: "polygons"}

// geoPackage writes a layer for each type of geometry, all in one transaction.
type geoPackage struct {
	db      *database
	time    time.Time
	indexes [len(layerNames)]*rtree
}

func startGeoPackage(file *os.File, dataTime time.Time) (writer, error) {
	db, err := openDatabase(file.Name())
	if err != nil {
		return nil, err
	}
	g := &geoPackage{db: db, time: time.Unix(max(0, dataTime.Unix()), 0).UTC()}
	db.script(geoPackageSQL)
	for _, t := range feature.Types {
		// The standard leaves AUTOINCREMENT free, and it would write to a second table for each row.
		db.script(fmt.Sprintf(`CREATE TABLE %s (fid INTEGER PRIMARY KEY NOT NULL, geom %s, osm_type TEXT, osm_id INTEGER, "%s" TEXT)`,
			layerNames[t], strings.ToUpper(t.String()), strings.Join(feature.Columns[:], `" TEXT, "`)))
		g.indexes[t] = newRTree(db, "rtree_"+layerNames[t]+"_geom")
	}
	return g, nil
}

func (g *geoPackage) newSink() feature.Sink {
	return &geoPackageSink{file: g, inserts: map[insertKey]string{}}
}

func (g *geoPackage) finish() error {
	for _, t := range feature.Types {
		g.indexes[t].finish()
		g.register(t)
	}
	g.db.script("COMMIT")
	return g.db.err
}

func (g *geoPackage) register(t feature.Type) {
	name, index := layerNames[t], g.indexes[t]
	contents := []driver.Value{name, name, osm.Credit, g.time.Format("2006-01-02T15:04:05.000Z"), nil, nil, nil, nil}
	if index.bounds != osm.NoBox {
		for i, edge := range edges(index.bounds) {
			contents[4+i] = edge
		}
	}
	g.db.exec("INSERT INTO gpkg_contents VALUES (?, 'features', ?, ?, ?, ?, ?, ?, ?, 4326)", contents...)
	g.db.script(strings.NewReplacer(
		"{layer}", name, "{index}", index.name, "{type}", strings.ToUpper(t.String()),
		"{has geometry}", "(NEW.geom NOT NULL AND NOT ST_IsEmpty(NEW.geom))",
		"{put}", "INSERT OR REPLACE INTO "+index.name+" VALUES (NEW.fid, ST_MinX(NEW.geom), ST_MaxX(NEW.geom), ST_MinY(NEW.geom), ST_MaxY(NEW.geom))",
	).Replace(layerSQL))
}

func (g *geoPackage) close() error { return g.db.close() }

// insertKey says which columns a row fills. A statement that names only those is much
// quicker than one that binds a NULL to each of the others.
type insertKey struct {
	layer   feature.Type
	columns feature.ColumnSet
}

type geoPackageRow struct {
	layer  feature.Type
	bounds osm.Box
	insert string
	values []driver.Value
}

type geoPackageSink struct {
	file    *geoPackage
	inserts map[insertKey]string
	tags    feature.Row
	rows    []geoPackageRow
	values  []driver.Value // of all rows
	blobs   []byte         // of all rows
}

func (s *geoPackageSink) Add(f *feature.Feature) {
	firstValue, firstByte := len(s.values), len(s.blobs)
	s.blobs = f.AppendWKB(appendBlobHeader(s.blobs))
	s.values = append(s.values, s.blobs[firstByte:], f.Block.Kind.String(), f.Block.IDs[f.Index])
	s.tags.Read(f)
	for column := range s.tags.Filled.All() {
		s.values = append(s.values, string(s.tags.Values[column]))
	}
	s.rows = append(s.rows, geoPackageRow{f.Type, f.Bounds(), s.insert(insertKey{f.Type, s.tags.Filled}), s.values[firstValue:]})
}

// appendBlobHeader appends what precedes a geometry's WKB. The envelope is optional, and the index has it.
func appendBlobHeader(dst []byte) []byte {
	const version, littleEndian, wgs84 = 0, 1, 4326
	return binary.LittleEndian.AppendUint32(append(dst, 'G', 'P', version, littleEndian), wgs84)
}

func (s *geoPackageSink) insert(key insertKey) string {
	if query, ok := s.inserts[key]; ok {
		return query
	}
	names, marks := "geom, osm_type, osm_id", "?, ?, ?"
	for column := range key.columns.All() {
		names, marks = names+`, "`+feature.Columns[column]+`"`, marks+", ?"
	}
	if len(s.inserts) == maxStatements {
		clear(s.inserts)
	}
	s.inserts[key] = fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", layerNames[key.layer], names, marks)
	return s.inserts[key]
}

func (s *geoPackageSink) Flush() error {
	for _, row := range s.rows {
		s.file.db.exec(row.insert, row.values...)
		s.file.indexes[row.layer].add(row.bounds)
	}
	s.rows, s.values, s.blobs = s.rows[:0], s.values[:0], s.blobs[:0]
	return s.file.db.err
}
