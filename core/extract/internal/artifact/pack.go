package artifact

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

const (
	// A pack is closed at a sixteenth of what has been written before it, so that
	// compacting one never copies much of a file, and a large file has few.
	smallestFullPack, packGrowth = 2 << 20, 16
	// Small packs are joined up to this size, or a 32nd of the file.
	joinedPack, joinedShare = 256 << 10, 32
)

// packWriter is the output of a pbf.Writer. It puts new blocks in new packs, and
// shares the others with the content that is being patched.
type packWriter struct {
	dir      string
	base     *content // nil for a fresh cut
	manifest manifest // has the base's packs first
	drafts   []*disk.Draft
	written  int64

	// The first block of the base that may still be shared, and where it is in the base's file.
	next       int
	nextOffset int64
}

func newPackWriter(dir, version string, base *content) *packWriter {
	w := &packWriter{dir: dir, manifest: manifest{Format: manifestFormat, Version: version}}
	if base != nil && base.manifest != nil {
		w.base, w.manifest.Packs, w.nextOffset = base, slices.Clone(base.manifest.Packs), int64(len(base.manifest.Header))
	}
	return w
}

// Write takes the header first, and then one block at a time.
func (w *packWriter) Write(data []byte) (int, error) {
	if w.manifest.Header == nil {
		w.manifest.Header = slices.Clone(data)
		return len(data), nil
	}
	b, err := w.put(data)
	w.manifest.Blocks = append(w.manifest.Blocks, b)
	return len(data), err
}

// Share takes over the base's blocks in a range of its file.
func (w *packWriter) Share(offset, size int64) error {
	for ; w.nextOffset < offset+size; w.next++ {
		b := w.base.manifest.Blocks[w.next]
		if w.nextOffset >= offset {
			w.manifest.Blocks = append(w.manifest.Blocks, b)
		}
		w.nextOffset += int64(b.ID.Size)
	}
	return nil
}

func (w *packWriter) put(data []byte) (block, error) {
	if len(w.drafts) == 0 || w.last().Size >= max(smallestFullPack, w.written/packGrowth) {
		if err := w.startPack(); err != nil {
			return block{}, err
		}
	}
	b := block{blockID{Size: int32(len(data)), CRC: checksum(data)}, len(w.manifest.Packs) - 1, w.last().Size}
	w.last().Size += int64(len(data))
	w.written += int64(len(data))
	_, err := w.drafts[len(w.drafts)-1].Write(data)
	return b, err
}

func (w *packWriter) last() *pack { return &w.manifest.Packs[len(w.manifest.Packs)-1] }

func (w *packWriter) startPack() error {
	draft, err := disk.NewDraft(w.dir)
	if err == nil {
		w.drafts = append(w.drafts, draft)
		w.manifest.Packs = append(w.manifest.Packs, pack{Name: fmt.Sprint(w.manifest.Version, ".", len(w.drafts), packSuffix)})
	}
	return err
}

// closeBlocks ends the file that out was writing here, and learns what each block holds.
func (w *packWriter) closeBlocks(out *pbf.Writer) error {
	layout, err := out.Close()
	if err != nil {
		return err
	}
	rest := w.manifest.Blocks
	for kind, extents := range layout {
		for i, extent := range extents {
			rest[i].ID.Kind, rest[i].ID.First, rest[i].ID.Last = osm.Kind(kind), extent.First, extent.Last
		}
		rest = rest[len(extents):]
	}
	return nil
}

// content is what has been written and shared. It borrows its files.
func (w *packWriter) content() *content {
	var packs []*os.File
	if w.base != nil {
		packs = slices.Clone(w.base.packs)
	}
	for _, draft := range w.drafts {
		packs = append(packs, draft.File)
	}
	return assemble(&w.manifest, packs)
}

// compact copies what is still used of some of the base's packs, so that those can go. It is
// part of an update, and so needs no step of its own that a crash could interrupt.
func (w *packWriter) compact() error {
	if w.base == nil {
		return nil
	}
	emptied := packsToEmpty(&w.manifest, len(w.base.packs), w.written)
	return w.copyBlocks(func(b block) bool { return slices.Contains(emptied, b.Pack) })
}

// copyBlocks moves some shared blocks to the new packs.
func (w *packWriter) copyBlocks(chosen func(block) bool) (err error) {
	var buffer []byte
	for i, b := range w.manifest.Blocks {
		if !chosen(b) {
			continue
		}
		if buffer, err = w.base.readBlock(b, buffer); err != nil {
			return err
		}
		if w.manifest.Blocks[i], err = w.put(buffer); err != nil {
			return err
		}
		w.manifest.Blocks[i].ID = b.ID
	}
	return nil
}

// packsToEmpty chooses among the first so many. A pack joins a new one that is at least as
// large, so each block is copied only a few times. Then the sparsest go, until the packs
// take at most half as much again as the file.
func packsToEmpty(m *manifest, old int, written int64) (emptied []int) {
	used, size, onDisk := make([]int64, len(m.Packs)), int64(0), written
	for _, b := range m.Blocks {
		used[b.Pack] += int64(b.ID.Size)
		size += int64(b.ID.Size)
	}
	var kept []int
	for n := range old {
		if used[n] > 0 {
			kept, onDisk = append(kept, n), onDisk+m.Packs[n].Size
		}
	}
	emptyFirst := func() {
		n := kept[0]
		emptied, kept, written, onDisk = append(emptied, n), kept[1:], written+used[n], onDisk-m.Packs[n].Size+used[n]
	}
	slices.SortFunc(kept, func(a, b int) int { return cmp.Compare(used[a], used[b]) })
	for len(kept) > 0 && used[kept[0]] <= written && written+used[kept[0]] <= max(joinedPack, size/joinedShare) {
		emptyFirst()
	}
	density := func(n int) float64 { return float64(used[n]) / float64(m.Packs[n].Size) }
	slices.SortFunc(kept, func(a, b int) int { return cmp.Compare(density(a), density(b)) })
	for len(kept) > 0 && 2*onDisk > 3*size {
		emptyFirst()
	}
	return emptied
}

// finish drops the packs that nothing uses from the manifest, and writes that. It returns
// the new packs by name.
func (w *packWriter) finish() (map[string]*disk.Draft, error) {
	if len(w.drafts) == 0 {
		if err := w.startPack(); err != nil {
			return nil, err
		}
	}
	m, drafts := &w.manifest, map[string]*disk.Draft{}
	w.last().Name = m.Version + packSuffix
	for i, draft := range w.drafts {
		drafts[m.Packs[len(m.Packs)-len(w.drafts)+i].Name] = draft
	}
	used, places := make([]bool, len(m.Packs)), make([]int, len(m.Packs))
	for _, b := range m.Blocks {
		used[b.Pack] = true
	}
	var packs []pack
	for n, p := range m.Packs {
		if used[n] || drafts[p.Name] != nil {
			places[n], packs = len(packs), append(packs, p)
		}
	}
	m.Packs = packs
	for i, b := range m.Blocks {
		m.Blocks[i].Pack = places[b.Pack]
	}
	size, err := appendTrailer(w.drafts[len(w.drafts)-1], w.last().Size, m)
	w.last().Size = size
	return drafts, err
}

// discard removes the packs that were not kept.
func (w *packWriter) discard() {
	for _, draft := range w.drafts {
		draft.Discard()
	}
}
