// Package export writes the features of a PBF file as GeoPackage, GeoJSON or GeoParquet.
// All three have the same features and columns, and carry OpenStreetMap's credit.
package export

import (
	"context"
	"errors"
	"os"
	"time"

	"freshet/core/osm/feature"
	"freshet/core/osm/pbf"
)

// Format is a kind of GIS file.
type Format uint8

// The formats.
const (
	GeoPackage Format = iota
	GeoJSON
	GeoParquet
)

// Formats lists every format.
var Formats = []Format{GeoPackage, GeoJSON, GeoParquet}

var formats = [...]struct {
	name, contentType string
	start             func(file *os.File, dataTime time.Time) (writer, error)
}{
	GeoPackage: {"gpkg", "application/geopackage+sqlite3", startGeoPackage},
	GeoJSON:    {"geojson", "application/geo+json", startGeoJSON},
	GeoParquet: {"parquet", "application/vnd.apache.parquet", startGeoParquet},
}

// Name returns the format's ending without the dot.
func (f Format) Name() string { return formats[f].name }

// Ending returns how the names of the format's files end.
func (f Format) Ending() string { return "." + f.Name() }

// ContentType returns the format's media type.
func (f Format) ContentType() string { return formats[f].contentType }

type (
	// Options chooses the features, and says what a Write may use.
	Options = feature.Options
	// Report counts the features, and lists the objects that could not be assembled.
	Report = feature.Report
	// Problem is an object that could not be assembled, with the reason.
	Problem = feature.Problem
)

// writer is a file that has been started.
type writer interface {
	newSink() feature.Sink
	// finish completes the file after the last flush.
	finish() error
	// close releases what the writer holds, whether or not it has finished.
	close() error
}

// Write makes or replaces the file at path, and removes it if that fails. It does not sync
// the file. The same source and filter give the same bytes.
func Write(ctx context.Context, path string, source *pbf.File, format Format, options Options) (Report, error) {
	file, err := os.Create(path)
	if err != nil {
		return Report{}, err
	}
	report, err := WriteFrom(ctx, file, feature.FromFile(source), source.Header.Time, format, options)
	if err = errors.Join(err, file.Close()); err != nil {
		return Report{}, errors.Join(err, os.Remove(path))
	}
	return report, nil
}

// WriteFrom is Write for any source, into an empty file that the caller closes.
func WriteFrom(ctx context.Context, file *os.File, source feature.Source, dataTime time.Time, format Format, options Options) (Report, error) {
	w, err := formats[format].start(file, dataTime)
	if err != nil {
		return Report{}, err
	}
	report, err := feature.Scan(ctx, source, options, w.newSink)
	if err == nil {
		err = w.finish()
	}
	return report, errors.Join(err, w.close())
}
