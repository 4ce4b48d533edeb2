package oneshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"freshet/core/osm"
	"freshet/core/osm/cut"
	"freshet/core/osm/export"
	"freshet/core/osm/filter"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// job is a cut whose flags have been checked, and what came of it.
type job struct {
	source    *pbf.File
	selection *cut.Selection
	filter    *filter.Filter
	header    pbf.Header
	tempDir   string

	hasObjects bool
	report     export.Report
}

// blocks makes the cut.
func (j *job) blocks(ctx context.Context, out *pbf.Writer) error {
	err := cut.Cut(ctx, layer.Stack{j.source}, cut.Output{Selection: j.selection, Out: out})
	j.hasObjects = out.Added() != [3]int64{}
	return err
}

// producer returns a function that makes the cut and hands over its blocks.
func (j *job) producer(ctx context.Context) func(add func(*osm.Block) error) error {
	return func(add func(*osm.Block) error) error {
		temp, err := os.CreateTemp(j.tempDir, "freshet-")
		if err != nil {
			return err
		}
		defer temp.Close()
		if err := errors.Join(os.Remove(temp.Name()), j.writePBF(ctx, temp)); err != nil {
			return err
		}
		size, err := temp.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		file, err := pbf.NewFile(temp.Name(), temp, size)
		for kind := osm.Node; err == nil && kind <= osm.Relation; kind++ {
			err = file.Scan(ctx, kind, pbf.Whole, nil, func(block *osm.Block) func() error {
				kept := osm.Spans{block.All()}.Gather(kind)
				return func() error { return add(kept) }
			})
		}
		return err
	}
}

// warn says what the user may not expect of the result.
func (j *job) warn(out io.Writer) {
	if !j.hasObjects && j.filter != nil {
		fmt.Fprintln(out, "freshet: nothing in this area matches the filter")
	} else if !j.hasObjects {
		fmt.Fprintln(out, "freshet: the source has nothing in this area; is longitude before latitude?")
	}
	if missing := j.selection.MissingNodes(); missing > 0 {
		fmt.Fprintf(out, "freshet: the source lacks %d nodes that ways of the cut use\n", missing)
	}
	if j.report.Unassembled > 0 {
		fmt.Fprintf(out, "freshet: objects that could not be assembled: %d\n", j.report.Unassembled)
	}
	for _, problem := range j.report.Problems {
		fmt.Fprintf(out, "  %v\n", problem)
	}
	if more := j.report.Unassembled - int64(len(j.report.Problems)); more > 0 {
		fmt.Fprintf(out, "  and %d more\n", more)
	}
}
