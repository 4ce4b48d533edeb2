// Package oneshot does the work of the commands that need no server: "freshet cut" and
// "freshet sync".
package oneshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/area"
	"freshet/core/osm/cut"
	"freshet/core/osm/filter"
	"freshet/core/osm/pbf"
)

// standardOutput is the Output that stands for Stdout.
const standardOutput = "-"

// Cut is what the user typed. Errors name the flag that is at fault.
type Cut struct {
	Source, Coverage, Output, Format, Strategy string
	Filter                                     []string
	Margin                                     float64 // in metres
	IndexURL, UserAgent                        string  // for a coverage that names a region
	Stdout, Warnings                           io.Writer
}

// Run writes the output. A file appears whole or not at all.
func (c Cut) Run(ctx context.Context) error {
	format, err := c.format()
	if err != nil {
		return err
	}
	if err := c.checkOutput(); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	j, err := c.newJob(ctx)
	if err != nil {
		return err
	}
	defer j.source.Close()

	// The CPUs would idle for a tenth of the time around calls into C; one more worker fills those gaps.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)

	if err := c.write(ctx, j, format); err != nil {
		return err
	}
	j.warn(c.Warnings)
	return nil
}

func (c Cut) newJob(ctx context.Context) (*job, error) {
	strategy, err := cut.ParseStrategy(c.Strategy)
	if err != nil {
		return nil, fmt.Errorf("--strategy: %w", err)
	}
	matching, err := filter.Parse(c.Filter...)
	if err != nil {
		return nil, fmt.Errorf("--filter: %w", err)
	} else if matching == nil && len(c.Filter) > 0 {
		return nil, errors.New("--filter: is empty")
	}
	coverage, err := c.area(ctx)
	if err != nil {
		return nil, fmt.Errorf("--coverage: %w", err)
	}
	if coverage, err = coverage.Widen(c.Margin); err != nil {
		return nil, fmt.Errorf("--margin: %w", err)
	}
	source, err := pbf.Open(c.Source)
	if err != nil {
		return nil, err
	}
	selection := cut.NewSelection(coverage, strategy)
	selection.SetFilter(matching)
	return &job{
		source: source, selection: selection, filter: matching, header: pbf.Header{Bounds: coverage.Bounds(), Time: source.Header.Time},
		wholeGlobe: coverage.String() == area.FromBox(osm.Globe).String(),
	}, nil
}

func (c Cut) write(ctx context.Context, j *job, f format) error {
	if c.Output == standardOutput && f.stream != nil {
		return f.stream(j, ctx, c.Stdout)
	} else if c.Output == standardOutput {
		return j.streamGIS(ctx, c.Stdout, f.gis)
	}
	j.tempDir = filepath.Dir(c.Output) // the system's folder for them is often kept in memory
	return disk.Write(c.Output, func(file *os.File) error {
		if f.stream != nil {
			return f.stream(j, ctx, file)
		}
		return j.writeGIS(ctx, file, f.gis)
	})
}

// checkOutput refuses a path that the output must not replace.
func (c Cut) checkOutput() error {
	if c.Output == standardOutput {
		return nil
	}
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
