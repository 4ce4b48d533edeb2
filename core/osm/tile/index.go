package tile

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"math/bits"
	"os"
	"slices"

	"freshet/core/osm/feature"
	"freshet/core/osm/pbf"
)

const (
	// bufferBytes of records are sorted into their cells in memory before they are written.
	bufferBytes = 32 << 20
	// A cell is at most so many levels below the first tile that shows its records, so that
	// such a tile reads few cells, and a small tile skips few records.
	cellLevels = 4
)

// cell holds the records of one zoom whose north-west corner lies in one square of a level. None of
// them is larger than the square, so none reaches further than the next square east and south.
type cell struct {
	zoom, level uint8
	x, y        uint32
}

func cellOf(r record) cell {
	bounds := r.bounds()
	level := min(FullZoom, r.zoom()+cellLevels, worldBits-bits.Len64(uint64(bounds.side())))
	return cell{uint8(r.zoom()), uint8(level), uint32(bounds.min.x >> (worldBits - level)), uint32(bounds.min.y >> (worldBits - level))}
}

// chunk is some records of one cell in the file. It begins with the place of the cell's chunk
// before it, so that memory holds only the last of each.
type chunk struct{ offset, size int64 }

const chunkHeadBytes = 16

// Index is the features of a file, sorted by place. It is safe for concurrent use.
type Index struct {
	Features int64
	Size     int64 // on disk

	file   *os.File
	last   map[cell]chunk
	levels [FullZoom + 1][FullZoom + 1]bool // by zoom, those that have a cell
}

// NewIndex reads a whole file. What it writes to the options' TempDir has no name, and goes
// when the index is closed or the process ends.
func NewIndex(ctx context.Context, source *pbf.File, options feature.Options) (*Index, error) {
	file, err := os.CreateTemp(options.TempDir, "tiles-")
	if err != nil {
		return nil, err
	}
	w := &indexWriter{index: &Index{file: file, last: map[cell]chunk{}}, cells: map[cell][]byte{}}
	if err = os.Remove(file.Name()); err == nil {
		_, err = feature.Scan(ctx, feature.FromFile(source), options, func() feature.Sink { return &indexSink{writer: w} })
	}
	if err == nil {
		err = w.flush()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return w.index, nil
}

// Close frees the index's disk space. Rendering then fails with os.ErrClosed.
func (x *Index) Close() error { return x.file.Close() }

// find returns the records that first show at a zoom and meet a box.
func (x *Index) find(zoom int, within box) (found []record, err error) {
	for level, used := range x.levels[zoom] {
		shift := worldBits - level
		for y := max(0, within.min.y>>shift-1); used && y <= within.max.y>>shift; y++ {
			for column := max(0, within.min.x>>shift-1); column <= within.max.x>>shift; column++ {
				if found, err = x.appendCell(found, cell{uint8(zoom), uint8(level), uint32(column), uint32(y)}, within); err != nil {
					return nil, err
				}
			}
		}
	}
	return found, nil
}

func (x *Index) appendCell(found []record, c cell, within box) ([]record, error) {
	var buffer []byte
	for next := x.last[c]; next.size > 0; {
		buffer = slices.Grow(buffer[:0], int(next.size))[:next.size]
		if _, err := x.file.ReadAt(buffer, next.offset); err != nil {
			return nil, err
		}
		next = chunk{int64(binary.LittleEndian.Uint64(buffer)), int64(binary.LittleEndian.Uint64(buffer[8:]))}
		for rest := buffer[chunkHeadBytes:]; len(rest) > 0; {
			var r record
			if r, rest = firstRecord(rest); r.bounds().meets(within) {
				found = append(found, slices.Clone(r))
			}
		}
	}
	return found, nil
}

// indexWriter gathers records by cell.
type indexWriter struct {
	index    *Index
	cells    map[cell][]byte
	buffered int
}

func (w *indexWriter) add(records []byte) error {
	for rest := records; len(rest) > 0; w.index.Features++ {
		var r record
		r, rest = firstRecord(rest)
		c := cellOf(r)
		w.cells[c] = append(w.cells[c], r...)
	}
	if w.buffered += len(records); w.buffered < bufferBytes {
		return nil
	}
	return w.flush()
}

// flush leaves errors to the buffer, which keeps the first.
func (w *indexWriter) flush() error {
	x, out := w.index, bufio.NewWriterSize(w.index.file, 1<<20)
	for c, records := range w.cells {
		previous, size := x.last[c], int64(chunkHeadBytes+len(records))
		_ = binary.Write(out, binary.LittleEndian, []int64{previous.offset, previous.size})
		_, _ = out.Write(records)
		x.last[c], x.Size, x.levels[c.zoom][c.level] = chunk{x.Size, size}, x.Size+size, true
	}
	clear(w.cells)
	w.buffered = 0
	return out.Flush()
}

// indexSink is one worker's share of an indexWriter.
type indexSink struct {
	recorder
	writer  *indexWriter
	records []byte
}

func (s *indexSink) Add(f *feature.Feature) {
	if f.IsMain() {
		s.records = s.appendRecord(s.records, f)
	}
}

func (s *indexSink) Flush() error {
	records := s.records
	s.records = s.records[:0]
	return s.writer.add(records)
}
