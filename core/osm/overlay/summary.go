package overlay

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"slices"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

const summaryVersion = 1

// summary is the file beside a segment. The counts show if the segment has lost
// whole blocks, which PBF itself does not.
type summary struct {
	Version       int
	Size, Objects int64
	Created       osm.IDRanges
}

// writeSummary does not sync, since a summary that is lost can be worked out.
func writeSummary(segmentPath string, s segment) error {
	var data bytes.Buffer
	if err := disk.Encode(&data, summary{summaryVersion, s.layer.File.Size(), s.layer.Objects, s.created}); err != nil {
		return err
	}
	return os.WriteFile(segmentPath+summarySuffix, data.Bytes(), 0o644)
}

// readSummary checks an open segment, and sets what it created.
func readSummary(ctx context.Context, segmentPath string, s *segment) (err error) {
	var stored summary
	if disk.ReadValue(segmentPath+summarySuffix, &stored) != nil || stored.Version != summaryVersion {
		if s.created, err = inferCreated(ctx, s.layer.File); err != nil {
			return err
		}
		return writeSummary(segmentPath, *s)
	}
	if stored.Size != s.layer.File.Size() || stored.Objects != s.layer.Objects {
		return errors.New("the segment is not as it was written")
	}
	s.created = stored.Created
	return nil
}

// inferCreated relies on ids being given out in order: every object from the
// first that is still at version 1 is at least as new as that one.
func inferCreated(ctx context.Context, file *pbf.File) (created osm.IDRanges, err error) {
	for _, kind := range osm.Kinds {
		err = errors.Join(err, file.Scan(ctx, kind, pbf.Meta, nil, func(block *osm.Block) func() error {
			i := slices.Index(block.Versions, 1)
			if i < 0 {
				return nil
			}
			first := block.IDs[i]
			return func() error {
				created[kind] = append(created[kind], osm.IDRange{First: first, Last: math.MaxInt64})
				return nil
			}
		}))
	}
	return created.Union(), err
}
