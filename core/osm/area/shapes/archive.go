package shapes

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
)

const (
	maxUnpacked = 128 << 20 // the files that are read, together
	maxEntries  = 10_000
)

// archiveKinds are the endings of the files to read. Only the first kind that an
// archive has counts, because publishers pack the same area in several formats.
var archiveKinds = []string{".shp", ".gpkg", ".kml", ".geojson", ".topojson", ".json", ".poly", ".wkt"}

// archive is a zip file whose unpacking is limited.
type archive struct {
	files    map[string]*zip.File // by their names in lower case
	unpacked uint64
}

// archive reads a KMZ, zipped Shapefiles, or other zipped files.
func (r *reader) archive(data []byte) error {
	a, err := openArchive(data)
	if err != nil {
		return err
	}
	for _, kind := range archiveKinds {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(a.files)), func(name string) bool { return path.Ext(name) != kind })
		for _, name := range names {
			if err := r.entry(a, name); err != nil {
				return invalid("%.100q in the archive: %s", a.files[name].Name, err)
			}
		}
		if len(names) > 0 {
			return nil
		}
	}
	return invalid("the archive has no file that ends in %s", strings.Join(archiveKinds, ", "))
}

func (r *reader) entry(a *archive, name string) error {
	data, err := a.read(name)
	if err != nil {
		return err
	}
	layer, isShapefile := strings.CutSuffix(name, ".shp")
	if !isShapefile {
		return r.file(data)
	}
	index, indexErr := a.read(layer + ".shx")
	projection, projectionErr := a.read(layer + ".prj")
	if err := cmp.Or(indexErr, projectionErr); err != nil {
		return err
	}
	return r.in(func() (system, error) { return prjSystem(projection), r.shapefile(data, index) })
}

func openArchive(data []byte) (*archive, error) {
	z, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name is used as a path
		return nil, invalid("the zip archive is damaged or cut short: %w", err)
	}
	if len(z.File) > maxEntries {
		return nil, invalid("the archive has more than %d files", maxEntries)
	}
	a := &archive{files: map[string]*zip.File{}}
	for _, f := range z.File {
		// macOS adds a hidden file of attributes for each real one.
		name := strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/"))
		if !strings.Contains(name, "__macosx/") && !strings.HasPrefix(path.Base(name), "._") {
			a.files[name] = f
		}
	}
	return a, nil
}

// read returns nil for a file that is not there. Package zip holds a file to its stated size.
func (a *archive) read(name string) ([]byte, error) {
	const encrypted = 1
	f := a.files[name]
	if f == nil {
		return nil, nil
	}
	if f.Flags&encrypted != 0 {
		return nil, invalid("it has a password")
	}
	if a.unpacked += min(f.UncompressedSize64, maxUnpacked+1); a.unpacked > maxUnpacked {
		return nil, invalid("the archive unpacks to more than %d MiB", maxUnpacked>>20)
	}
	file, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}
