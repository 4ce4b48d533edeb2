package osmtest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// Encode returns the world as a PBF file.
func (w World) Encode(header pbf.Header) ([]byte, error) {
	var file bytes.Buffer
	out := pbf.NewWriter(&file, header)
	batch := Batch(w.Sorted()...)
	err := errors.Join(out.Add(batch[osm.Node]), out.Add(batch[osm.Way]), out.Add(batch[osm.Relation]))
	_, closeErr := out.Close()
	return file.Bytes(), errors.Join(err, closeErr)
}

// Write saves the world in a temporary folder and returns the file's path.
func (w World) Write(tb testing.TB, header pbf.Header) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "world.osm.pbf")
	data, err := w.Encode(header)
	if err = errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		tb.Fatal(err)
	}
	return path
}

// Read returns the objects and the header of a PBF file.
func Read(tb testing.TB, path string) (World, pbf.Header) {
	tb.Helper()
	file, err := pbf.Open(path)
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	world := World{}
	for _, kind := range osm.Kinds {
		err := file.Scan(tb.Context(), kind, pbf.Whole, nil, func(b *osm.Block) func() error {
			objects := make([]Object, b.Len())
			for i := range objects {
				objects[i] = ObjectAt(b, i)
			}
			return func() error {
				for _, o := range objects {
					world[o.Key()] = o
				}
				return nil
			}
		})
		if err != nil {
			tb.Fatal(err)
		}
	}
	return world, file.Header
}
