// Package oneshot does the work of "freshet cut": one file from another, with no server,
// database or index.
package oneshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"freshet/core/disk"
	"freshet/core/fetch"
	"freshet/core/osm/area"
	"freshet/core/osm/cut"
	"freshet/core/osm/geofabrik"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// Cut is what the user typed. Errors name the flag that is at fault.
type Cut struct {
	Source, Coverage, Output, Strategy string
	IndexURL, UserAgent                string // for a coverage that names a region
	Warnings                           io.Writer
}

// Run writes the output file, whole or not at all.
func (c Cut) Run(ctx context.Context) error {
	strategy, err := cut.ParseStrategy(c.Strategy)
	if err != nil {
		return fmt.Errorf("--strategy: %w", err)
	}
	coverage, err := c.area(ctx)
	if err != nil {
		return fmt.Errorf("--coverage: %w", err)
	}
	if err := c.checkOutput(); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	source, err := pbf.Open(c.Source)
	if err != nil {
		return err
	}
	defer source.Close()

	// The CPUs would idle for a tenth of the time around calls into C; one more worker fills those gaps.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)

	selection, header := cut.NewSelection(coverage, strategy), pbf.Header{Bounds: coverage.Bounds(), Time: source.Header.Time}
	return disk.Write(c.Output, func(file *os.File) error {
		_, err := pbf.Write(file, header, func(out *pbf.Writer) error {
			if err := cut.Cut(ctx, layer.Stack{source}, cut.Output{Selection: selection, Out: out}); err != nil {
				return err
			}
			c.warn(out.Added(), selection.MissingNodes())
			return nil
		})
		return err
	})
}

func (c Cut) warn(objects [3]int64, missingNodes int) {
	if objects == [3]int64{} {
		fmt.Fprintln(c.Warnings, "freshet: the source has nothing in this area; is longitude before latitude?")
	}
	if missingNodes > 0 {
		fmt.Fprintf(c.Warnings, "freshet: the source lacks %d nodes that ways of the cut use\n", missingNodes)
	}
}

// checkOutput refuses a path that the output must not replace.
func (c Cut) checkOutput() error {
	if _, err := os.Stat(filepath.Dir(c.Output)); err != nil {
		return err
	}
	output, err := os.Stat(c.Output)
	if err != nil {
		return nil
	}
	if source, err := os.Stat(c.Source); err == nil && os.SameFile(source, output) {
		return errors.New("is the source itself")
	}
	if !output.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", c.Output)
	}
	return nil
}

func (c Cut) area(ctx context.Context) (*area.Area, error) {
	if info, err := os.Stat(c.Coverage); err == nil && !info.IsDir() {
		return readArea(c.Coverage)
	}
	coverage, err := area.Parse([]byte(c.Coverage))
	if !errors.Is(err, area.ErrNoGeometry) {
		return coverage, err
	}
	if strings.Contains(c.Coverage, ".") {
		return nil, fmt.Errorf("there is no file %s", c.Coverage)
	}
	data, err := fetch.New(c.UserAgent).Bytes(ctx, c.IndexURL, geofabrik.MaxIndexBytes)
	if err != nil {
		return nil, fmt.Errorf("%q is no file and no geometry, and the region index is unreachable: %w", c.Coverage, err)
	}
	index, err := geofabrik.ReadIndex(data)
	if err != nil {
		return nil, err
	}
	region, err := index.Find(c.Coverage)
	if err != nil {
		return nil, err
	}
	return region.Area()
}

func readArea(path string) (*area.Area, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, area.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	return area.Parse(text)
}
