package pbf

import (
	"cmp"
	"io"
	"os"
	"runtime"

	"freshet/core/fault"
	"freshet/core/osm"
)

// A block is full at the customary 8,000 objects, or at about 256 KiB before
// compression, so that one edit never costs megabytes of encoding.
const (
	blockObjects = 8000
	blockBytes   = 256 << 10
	full         = blockObjects * blockBytes
)

// weight returns how much of a full block object i takes.
func weight(b *osm.Block, i int) int {
	size, text := 8, 0
	for _, tag := range b.TagsOf(i) {
		size, text = size+6, text+len(b.Strings.At(tag.Key))+len(b.Strings.At(tag.Value))
	}
	if b.Kind != osm.Node {
		size += 2 * int(b.Kind) * len(b.RefsOf(i))
	}
	if b.Kind == osm.Relation {
		_, _, roles := b.MembersOf(i)
		for _, role := range roles {
			text += len(b.Strings.At(role))
		}
	}
	// Most strings are shared, but long distinct ones must not pass maxBlob.
	size += text / 64
	return max(blockBytes, size*blockObjects)
}

// packer divides a sequence of objects into blocks of a given weight.
type packer struct {
	limit, weight int
	spans         osm.Spans
}

func (p *packer) add(span osm.Span, emit func(osm.Spans)) {
	for i := span.From; i < span.To; i++ {
		if p.weight += weight(span.Block, i); p.weight >= p.limit {
			p.spans.Add(span.Block, span.From, i+1)
			span.From = i + 1
			p.flush(emit)
		}
	}
	p.spans.Add(span.Block, span.From, span.To)
}

func (p *packer) flush(emit func(osm.Spans)) {
	if len(p.spans) > 0 {
		emit(p.spans)
	}
	p.spans, p.weight = nil, 0
}

// Writer writes a sorted file, encoding blocks in the background. A Writer that
// is abandoned needs no cleaning up.
type Writer struct {
	out    io.Writer
	size   int64
	layout Layout
	added  [3]int64
	err    error

	packer  packer
	queue   []chan encoded // blocks being encoded, in order
	from    *File          // with the next two: blocks yet to be copied
	start   int64
	pending int64
}

// Sharer is an output that can take over bytes of the file being patched without
// copying them. A Writer gives it each other block in one Write.
type Sharer interface {
	Share(offset, size int64) error
}

// NewWriter starts a file. Errors surface in Add and Close.
func NewWriter(out io.Writer, header Header) *Writer {
	w := &Writer{out: out, packer: packer{limit: blockBytes * cmp.Or(header.BlockObjects, blockObjects)}}
	w.write(encodeHeader(header))
	return w
}

// Write writes a whole file from what fill adds, and returns its layout.
func Write(out io.Writer, header Header, fill func(*Writer) error) (Layout, error) {
	w := NewWriter(out, header)
	if err := fill(w); err != nil {
		return Layout{}, err
	}
	return w.Close()
}

// Add appends the objects of a block, which must follow those before them in
// kind and id, and must not change afterwards.
func (w *Writer) Add(block *osm.Block) error {
	if open := w.packer.spans; len(open) > 0 && open[0].Block.Kind != block.Kind {
		w.packer.flush(w.submit)
	}
	w.added[block.Kind] += int64(block.Len())
	w.packer.add(block.All(), w.submit)
	return w.err
}

// Added returns how many objects of each kind Add was given.
func (w *Writer) Added() [3]int64 { return w.added }

// Close writes what is left and returns the file's layout. It does not close
// the underlying writer.
func (w *Writer) Close() (Layout, error) {
	w.packer.flush(w.submit)
	w.drain(0)
	w.flushCopy()
	return w.layout, w.err
}

func (w *Writer) submit(spans osm.Spans) {
	result := make(chan encoded, 1)
	go func() {
		var block encoded
		defer func() { result <- block }()
		defer fault.Recover(&block.err)
		block = encodeBlock(spans)
	}()
	w.queue = append(w.queue, result)
	w.drain(4 * runtime.GOMAXPROCS(0))
}

func (w *Writer) drain(leave int) {
	for ; len(w.queue) > leave; w.queue = w.queue[1:] {
		w.put(<-w.queue[0])
	}
}

func (w *Writer) put(block encoded) {
	w.err = cmp.Or(w.err, block.err)
	w.flushCopy()
	w.layout[block.kind] = append(w.layout[block.kind], Extent{Frame{w.size, int32(len(block.frame))}, block.first, block.last})
	w.write(block.frame)
}

func (w *Writer) write(data []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(data)
	}
	w.size += int64(len(data))
}

// copy takes over a block still compressed. Neighbours are copied in one go.
func (w *Writer) copy(from *File, kind osm.Kind, extent Extent) {
	if w.pending == 0 || extent.Offset != w.start+w.pending {
		w.flushCopy()
		w.from, w.start = from, extent.Offset
	}
	extent.Offset = w.size + w.pending
	w.layout[kind] = append(w.layout[kind], extent)
	w.pending += int64(extent.Size)
}

func (w *Writer) flushCopy() {
	if w.pending > 0 && w.err == nil {
		w.err = w.from.copyTo(w.out, w.start, w.pending)
	}
	w.size, w.pending = w.size+w.pending, 0
}

// copyTo lets the kernel copy between files, which it does only from an
// *os.File's own position.
func (f *File) copyTo(out io.Writer, offset, size int64) error {
	if sharer, ok := out.(Sharer); ok {
		return sharer.Share(offset, size)
	}
	var from io.ReadSeeker = io.NewSectionReader(f.data, 0, f.size)
	if handle, ok := f.data.(*os.File); ok {
		from = handle
	}
	if _, err := from.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	_, err := io.CopyN(out, from, size)
	return err
}
