// Package osmtest saves and loads the model's worlds for tests.
package osmtest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/pbf"
)

// Write saves a world in a temporary folder and returns the file's path.
func Write(tb testing.TB, w model.World, header pbf.Header) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "world.osm.pbf")
	data, err := w.Encode(header)
	if err = errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		tb.Fatal(err)
	}
	return path
}

// Read returns the objects and the header of a PBF file.
func Read(tb testing.TB, path string) (model.World, pbf.Header) {
	tb.Helper()
	file, err := pbf.Open(path)
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	world := model.World{}
	for _, kind := range osm.Kinds {
		err := file.Scan(tb.Context(), kind, pbf.Whole, nil, func(b *osm.Block) func() error {
			objects := make([]model.Object, b.Len())
			for i := range objects {
				objects[i] = model.ObjectAt(b, i)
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
