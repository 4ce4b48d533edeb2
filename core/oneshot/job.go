package oneshot

import (
	"context"
	"fmt"
	"io"

	"freshet/core/osm"
	"freshet/core/osm/cut"
	"freshet/core/osm/export"
	"freshet/core/osm/filter"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
)

// job is a cut whose flags have been checked, and what came of it.
type job struct {
	source     *pbf.File
	selection  *cut.Selection
	filter     *filter.Filter
	header     pbf.Header
	tempDir    string
	wholeGlobe bool // the area is

	hasObjects bool
	report     export.Report
}

// addFunc is a cut.Sink.
type addFunc func(*osm.Block) error

func (add addFunc) Add(block *osm.Block) error { return add(block) }

// producer returns a function that makes the cut and hands over its blocks.
func (j *job) producer(ctx context.Context) func(add func(*osm.Block) error) error {
	return func(add func(*osm.Block) error) error {
		return cut.Cut(ctx, layer.Stack{j.source}, cut.Output{Selection: j.selection, Out: addFunc(func(block *osm.Block) error {
			j.hasObjects = j.hasObjects || block.Len() > 0
			return add(block)
		})})
	}
}

// everything is producer for converting a whole source, which takes one pass and no selection.
func (j *job) everything(ctx context.Context) func(add func(*osm.Block) error) error {
	return func(add func(*osm.Block) error) (err error) {
		for kind := osm.Node; kind <= osm.Relation && err == nil; kind++ {
			err = j.source.Scan(ctx, kind, pbf.Shape|pbf.Tags, nil, func(block *osm.Block) func() error {
				taken := *block
				*block = osm.Block{} // or the scan would reuse its memory
				return func() error { j.hasObjects = true; return add(&taken) }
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
