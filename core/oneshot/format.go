package oneshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"freshet/core/osm/export"
	"freshet/core/osm/feature"
	"freshet/core/osm/osc"
	"freshet/core/osm/pbf"
)

// format is a kind of output, named for its ending. It has one of the two ways to be written.
type format struct {
	name   string
	stream func(*job, context.Context, io.Writer) error
	gis    export.Format
}

var formats = func() []format {
	all := []format{
		{name: "osm.pbf", stream: (*job).writePBF},
		{name: "pbf", stream: (*job).writePBF},
		{name: "osm", stream: (*job).writeXML},
		{name: "osm.gz", stream: (*job).writeGzippedXML},
	}
	for _, gis := range export.Formats {
		all = append(all, format{name: gis.Name(), gis: gis})
	}
	return all
}()

// format returns the one that --format names, or else the output's ending.
func (c Cut) format() (format, error) {
	if c.Format == "" && c.Output == standardOutput {
		return formats[0], nil
	}
	name, complaint := c.Output, "--output: %q must end in one of %s"
	if c.Format != "" {
		name, complaint = "."+strings.TrimSpace(c.Format), "--format: %q must be one of %s"
	}
	if i := slices.IndexFunc(formats, func(f format) bool { return strings.HasSuffix(strings.ToLower(name), "."+f.name) }); i >= 0 {
		return formats[i], nil
	}
	var endings []string
	for _, f := range formats {
		endings = append(endings, "."+f.name)
	}
	return format{}, fmt.Errorf(complaint, name, strings.Join(endings, ", "))
}

func (j *job) writePBF(ctx context.Context, out io.Writer) error {
	_, err := pbf.Write(out, j.header, func(w *pbf.Writer) error { return j.producer(ctx)(w.Add) })
	return err
}

func (j *job) writeXML(ctx context.Context, out io.Writer) error {
	return osc.WriteOSM(out, j.header.Bounds, j.producer(ctx))
}

func (j *job) writeGzippedXML(ctx context.Context, out io.Writer) error {
	zipped := gzip.NewWriter(out)
	if err := j.writeXML(ctx, zipped); err != nil {
		return err
	}
	return zipped.Close()
}

// writeGIS fills a file. The filter applies again, since a cut also holds the members of what matches.
func (j *job) writeGIS(ctx context.Context, file *os.File, gis export.Format) (err error) {
	options := export.Options{Filter: j.filter, TempDir: j.tempDir}
	produce := j.producer(ctx)
	if j.wholeGlobe && j.filter == nil {
		produce = j.everything(ctx)
	}
	j.report, err = export.WriteFrom(ctx, file, feature.FromBlocks(produce), j.header.Time, gis, options)
	return err
}

// streamGIS goes through a temporary file, since SQLite cannot write to a pipe.
func (j *job) streamGIS(ctx context.Context, out io.Writer, gis export.Format) (err error) {
	file, err := os.CreateTemp(j.tempDir, "freshet-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	// The name goes first, since a reader that closes the pipe ends this process.
	if err := errors.Join(j.writeGIS(ctx, file, gis), os.Remove(file.Name())); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = io.Copy(out, file)
	return err
}
