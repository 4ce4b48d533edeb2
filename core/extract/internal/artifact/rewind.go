package artifact

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// undoBytes is how much of the records is gathered in memory before it is applied.
const undoBytes = 32 << 20

// rewinder turns the current version's content into that of an earlier one. It writes
// only the blocks that differ, to files that have no name.
type rewinder struct {
	dir     string
	space   disk.Space
	content *content // has the objects of the version reached, but for those in undo

	undo      [3][]*osm.Block // by kind, the oldest state last
	undoBytes int

	// The manifest of the version reached.
	version string
	header  []byte
	blocks  map[blockID]bool

	borrowed int // the first so many packs are the current version's
}

func newRewinder(dir string, space disk.Space, current *content) *rewinder {
	r := &rewinder{dir: dir, space: space, content: current, borrowed: len(current.packs), version: current.manifest.Version, header: current.manifest.Header, blocks: map[blockID]bool{}}
	for _, b := range current.manifest.Blocks {
		r.blocks[b.ID] = true
	}
	return r
}

// stepBack undoes the version reached, given the path of its record.
func (r *rewinder) stepBack(ctx context.Context, path string) error {
	rec, err := readRecord(path, func(block *osm.Block) error {
		r.undo[block.Kind] = append(r.undo[block.Kind], block)
		if r.undoBytes += block.Footprint(); r.undoBytes > undoBytes {
			defer func() { r.content.closeUnused() }()
			return r.apply(ctx)
		}
		return ctx.Err()
	})
	for _, id := range rec.Added {
		delete(r.blocks, id)
	}
	for _, id := range rec.Removed {
		r.blocks[id] = true
	}
	r.version, r.header = rec.Previous, rec.Header
	return err
}

func (r *rewinder) apply(ctx context.Context) error {
	var edits osm.Batch
	for _, kind := range osm.Kinds {
		edits[kind] = osm.Last(r.undo[kind]...).Gather(kind)
	}
	r.undo, r.undoBytes = [3][]*osm.Block{}, 0
	file, err := r.content.decodable(ctx, r.version)
	if err = cmp.Or(err, r.space.Check(r.content.size/packGrowth)); err != nil {
		return err
	}
	w := newPackWriter(r.dir, "", r.content)
	defer r.take(w)
	out := pbf.NewWriter(w, file.Header)
	if err := pbf.Patch(ctx, file, edits, out, func(pbf.Change) error { return nil }); err != nil {
		return err
	}
	if err := w.closeBlocks(out); err != nil {
		return err
	}
	return w.compact()
}

// written returns the bytes of the files that only the rewinder's content holds.
func (r *rewinder) written() (size int64) {
	for n, file := range r.content.packs {
		if n >= r.borrowed && file != nil {
			size += r.content.manifest.Packs[n].Size
		}
	}
	return size
}

// take makes what a writer has written the content, and so gives it the new files to close.
func (r *rewinder) take(w *packWriter) {
	for _, draft := range w.drafts {
		_ = os.Remove(draft.Name()) // or else at the next start
	}
	r.content = w.content()
}

// finish divides the objects into the blocks that the version reached had. It reports
// whether they came out the same, which they may not if another build of Freshet made them.
func (r *rewinder) finish(ctx context.Context) (exact bool, err error) {
	at := map[blockID]block{}
	note := func() {
		for _, b := range r.content.manifest.Blocks {
			at[b.ID] = b
		}
	}
	note()
	if err := r.apply(ctx); err != nil {
		return false, err
	}
	note()
	file, err := r.content.decodable(ctx, r.version)
	if err != nil {
		return false, err
	}
	w := newPackWriter(r.dir, r.version, r.content)
	defer r.take(w)
	w.manifest.Header, exact = r.header, true
	for _, id := range slices.SortedFunc(maps.Keys(r.blocks), compareBlocks) {
		b, found := at[id]
		if !found {
			if b, err = encodeAgain(ctx, file, id, w); err != nil {
				return false, err
			}
		}
		w.manifest.Blocks, exact = append(w.manifest.Blocks, b), exact && b.ID == id
	}
	return exact, nil
}

func encodeAgain(ctx context.Context, file *pbf.File, id blockID, w *packWriter) (block, error) {
	var objects osm.Spans
	for _, extent := range file.Wanted(id.Kind, func(first, last int64) bool { return first <= id.Last && id.First <= last }) {
		part := new(osm.Block)
		if err := cmp.Or(ctx.Err(), file.Read(id.Kind, extent.Frame, pbf.Whole, part)); err != nil {
			return block{}, err
		}
		span := part.All().Between(id.First, id.Last)
		objects.Add(part, span.From, span.To)
	}
	if len(objects) == 0 {
		return block{}, damaged(w.manifest.Version + recordSuffix)
	}
	b, err := w.put(pbf.EncodeBlock(objects))
	b.ID.Kind, b.ID.First, b.ID.Last = id.Kind, id.First, id.Last
	return b, err
}
