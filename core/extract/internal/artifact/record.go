package artifact

import (
	"cmp"
	"context"
	"io"
	"math"
	"os"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/feed"
	"freshet/core/osm/pbf"
)

const (
	recordFormat = 1
	beforeBatch  = 1 << 20 // bytes of objects that are gathered before they are written
)

// record is the trailer of a version's record. The file begins with the diff, which has
// each changed object as it is after. Then comes a PBF file that has each as it was
// before, and a tombstone for each that was not there.
type record struct {
	Format   int
	Previous string // the version that it leads back to; empty if there is none

	BeforeOffset, BeforeSize int64
	BeforeLayout             pbf.Layout
	Created, Deleted         osm.IDRanges // on the planet, of the objects that came or went
	Parents                  osm.IDRanges // as in a change.Step

	// These turn the version's manifest into the previous one.
	Header         []byte
	Added, Removed []blockID
}

// recordWriter takes the changes that lead to a version.
type recordWriter struct {
	file, beforeFile *disk.Draft
	diff             *feed.Diff
	before           *pbf.Writer
	batch            *osm.Block
}

func newRecordWriter(dir string, step feed.Step) (*recordWriter, error) {
	file, err := disk.NewDraft(dir)
	if err != nil {
		return nil, err
	}
	beforeFile, err := disk.NewDraft(dir)
	if err != nil {
		file.Discard()
		return nil, err
	}
	return &recordWriter{file, beforeFile, feed.NewDiff(file, step), pbf.NewWriter(beforeFile, pbf.Header{Tombstones: true}), new(osm.Block)}, nil
}

func (w *recordWriter) add(ctx context.Context, c pbf.Change) error {
	block, i := c.Object()
	if block.Kind != w.batch.Kind || w.batch.Footprint() > beforeBatch {
		if err := w.before.Add(w.batch); err != nil {
			return err
		}
		w.batch = &osm.Block{Kind: block.Kind}
	}
	if c.Action == osm.Create {
		w.batch.Add(osm.Head{ID: block.IDs[i], Deleted: true})
	} else {
		w.batch.Append(c.Before.Block, c.Before.From)
	}
	return w.diff.Add(ctx, c)
}

// finish follows the closing of the diff. It returns the sizes of that and of the whole
// file. previous is nil if the record leads back to no version.
func (w *recordWriter) finish(previous, next *manifest, planet *planetEvents, parents osm.IDRanges) (diffSize, size int64, err error) {
	r := record{Format: recordFormat, Created: planet.created.Union(), Deleted: planet.deleted.Union(), Parents: parents}
	if previous != nil {
		r.Previous, r.Header = previous.Version, previous.Header
		r.Added, r.Removed = blocksOnlyIn(next, previous), blocksOnlyIn(previous, next)
	}
	addErr := w.before.Add(w.batch)
	if r.BeforeLayout, err = w.before.Close(); err != nil || addErr != nil {
		return 0, 0, cmp.Or(addErr, err)
	}
	if r.BeforeOffset, err = w.file.Seek(0, io.SeekCurrent); err != nil {
		return 0, 0, err
	}
	if r.BeforeSize, err = io.Copy(w.file, io.NewSectionReader(w.beforeFile, 0, math.MaxInt64)); err != nil {
		return 0, 0, err
	}
	size, err = appendTrailer(w.file, r.BeforeOffset+r.BeforeSize, r)
	return r.BeforeOffset, size, err
}

func blocksOnlyIn(m, other *manifest) (ids []blockID) {
	rest := other.Blocks
	for _, b := range m.Blocks {
		for len(rest) > 0 && compareBlocks(rest[0].ID, b.ID) < 0 {
			rest = rest[1:]
		}
		if len(rest) == 0 || rest[0].ID != b.ID {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

func (w *recordWriter) discard() {
	w.file.Discard()
	w.beforeFile.Discard()
}

// readRecord calls visit with each block of the objects as they were before a version.
func readRecord(path string, visit func(*osm.Block) error) (r record, err error) {
	file, err := os.Open(path)
	if err != nil {
		return r, err
	}
	defer file.Close()
	if _, err := readTrailer(file, &r); err != nil {
		return r, err
	} else if r.Format != recordFormat {
		return r, damaged(path)
	}
	before, err := pbf.NewFile(path, io.NewSectionReader(file, r.BeforeOffset, r.BeforeSize), r.BeforeSize)
	for kind, extents := range r.BeforeLayout {
		for i := 0; i < len(extents) && err == nil; i++ {
			block := new(osm.Block)
			if err = before.Read(osm.Kind(kind), extents[i].Frame, pbf.Whole, block); err == nil {
				err = visit(block)
			}
		}
	}
	return r, err
}
