package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"freshet/core/fault"
	"freshet/core/osm"
	"freshet/core/osm/layer"
	"freshet/core/osm/pbf"
	"freshet/core/retry"
)

// The operator's file is used only once it has not changed for this long.
const quietTime = 2 * time.Second

var errBeingWritten = fault.New(fault.Unavailable, "the file is being written; waiting until it is whole")

// localFacts is what is known about the operator's file and the copies folded from it.
type localFacts struct {
	Name string   // of the operator's file
	End  position // where its last block begins

	Unfolded bool // the copy has been prepared, and holds just what the operator's file does

	// These are set by the first fold, since a copy holds more than was inside.
	Outline  osm.Box // within which the operator's file had every object
	Arrivals osm.IDs // that came into the outline without their parents
}

// position is a place in a sorted file.
type position struct {
	Kind osm.Kind
	ID   int64
}

func (r record) localFacts() (facts localFacts) {
	_ = json.Unmarshal([]byte(r.Facts), &facts) // there are none until the source is first opened
	return facts
}

func (f localFacts) String() string {
	text, _ := json.Marshal(f) // numbers and a string
	return string(text)
}

// outline returns the box within which a local source has every object.
func (f localFacts) outline(source *layer.Layer) osm.Box {
	return cmp.Or(f.Outline, source.File.Header.Bounds, source.Bounds)
}

// lastBlock returns the first and last object of a file's last block.
func lastBlock(layout pbf.Layout) (first, last position) {
	for _, kind := range osm.Kinds {
		if blocks := layout[kind]; len(blocks) > 0 {
			block := blocks[len(blocks)-1]
			first, last = position{kind, block.First}, position{kind, block.Last}
		}
	}
	return first, last
}

// installLocal makes the operator's file the source, in place of the former one.
func (in *installer) installLocal(ctx context.Context, former record, asked time.Time) error {
	info, err := os.Stat(in.files.localPath)
	if err != nil {
		return err
	}
	next, s := record{ID: local, Origin: originOf(info)}, in.files.state(local)
	if s.refused == next.Origin {
		if err := s.fetching.pending(asked); err != nil {
			return err
		}
	}
	if !retry.Sleep(ctx, min(quietTime, time.Until(info.ModTime().Add(quietTime)))) {
		return ctx.Err()
	} else if in.files.isReplaced(next) {
		return errBeingWritten
	}
	began := time.Now()
	err = in.installChecked(ctx, next, in.files.localPath, func(r *record, opened *layer.Layer) error {
		first, last := lastBlock(opened.File.Layout())
		r.Facts = localFacts{Name: info.Name(), End: first}.String()
		if before := former.localFacts(); before.Name == info.Name() && last.isBefore(before.End) {
			return fault.New(fault.Unavailable, "the file ends at %s %d, and the one that it replaces went on past %s %d, so it looks half-written; "+
				"if it is whole, give it another name and point osm-source at that", last.Kind, last.ID, before.End.Kind, before.End.ID)
		}
		return nil
	})
	if _, damaged := errors.AsType[*pbf.FormatError](err); damaged && in.files.isReplaced(next) {
		return errBeingWritten
	}
	s.refused = next.Origin
	return s.fetching.note(ctx, began, err, longestDownloadDelay)
}

// isBefore tells a file that stopped between two blocks, which PBF itself cannot.
func (p position) isBefore(other position) bool {
	return cmp.Or(cmp.Compare(p.Kind, other.Kind), cmp.Compare(p.ID, other.ID)) < 0
}

// origin identifies the operator's file, so that replacing it starts afresh.
func (f *files) origin() (string, error) {
	info, err := os.Stat(f.localPath)
	if err != nil {
		return "", err
	}
	return originOf(info), nil
}

func originOf(info os.FileInfo) string {
	return fmt.Sprint(info.Name(), " ", info.Size(), " ", info.ModTime().UnixNano())
}

// isReplaced reports whether the operator's file is no longer the one that r stems from.
func (f *files) isReplaced(r record) bool {
	if r.ID != local {
		return false
	}
	origin, err := f.origin()
	return err == nil && origin != r.Origin
}
