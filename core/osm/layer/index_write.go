package layer

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"freshet/core/disk"
	"freshet/core/osm"
	"freshet/core/osm/pbf"
)

// indexWriter gathers entries, and writes them a run at a time.
type indexWriter struct {
	contents
	out     io.Writer
	size    int64
	entries []uint64
}

func writeIndex(ctx context.Context, out io.Writer, file *pbf.File, fileIdentity fileIdentity) error {
	w := &indexWriter{out: out, contents: contents{Stamp: fileIdentity, Summary: Summary{Bounds: osm.NoBox}}}
	for _, kind := range osm.Kinds {
		if err := w.scan(ctx, file, kind); err != nil {
			return err
		}
	}
	if err := w.flush(); err != nil {
		return err
	}
	w.Layout = file.Layout()
	if err := disk.Encode(out, w.contents); err != nil {
		return err
	}
	return binary.Write(out, binary.LittleEndian, w.size)
}

func (w *indexWriter) scan(ctx context.Context, file *pbf.File, kind osm.Kind) error {
	var number uint64
	return file.Scan(ctx, kind, pbf.Shape|pbf.Meta, nil, func(block *osm.Block) func() error {
		keys, summary := keysOf(block, file.Header.BlockObjects > 0), summarize(block)
		return func() error {
			w.Summary.add(summary)
			for _, key := range keys {
				w.entries = append(w.entries, key|number)
			}
			if number++; len(w.entries) < runEntries {
				return nil
			}
			return w.flush()
		}
	})
}

func (w *indexWriter) flush() error {
	slices.Sort(w.entries)
	r := run{Offset: w.size, Entries: int64(len(w.entries))}
	data := make([]byte, 0, len(w.entries)*entrySize)
	for page := range slices.Chunk(w.entries, pageEntries) {
		start := len(data)
		for _, entry := range page {
			data = binary.LittleEndian.AppendUint64(data, entry)
		}
		r.Fences, r.Checksums = append(r.Fences, page[len(page)-1]), append(r.Checksums, crc32.ChecksumIEEE(data[start:]))
	}
	_, err := w.out.Write(data)
	w.Runs, w.size, w.entries = append(w.Runs, r), w.size+r.Entries*entrySize, w.entries[:0]
	return err
}

// keysOf lists a small block by place and not by its own ids, for which its range is as good.
func keysOf(block *osm.Block, small bool) []uint64 {
	var keys []uint64
	add := func(key uint64) {
		if len(keys) == 0 || keys[len(keys)-1] != key {
			keys = append(keys, key)
		}
	}
	for i, id := range block.IDs {
		if !small {
			add(itself(block.Kind).key(id))
		} else if block.Kind == osm.Node {
			add(nodeInCell.key(cellID(cellOf(block.Points[i].Lon), cellOf(block.Points[i].Lat))))
		}
	}
	for i, id := range block.Refs {
		add(member(block.Kind, block.RefKind(i)).key(id))
	}
	return distinct(keys)
}

func summarize(block *osm.Block) Summary {
	summary := Summary{Objects: int64(block.Len()), Bounds: osm.NoBox}
	for i, point := range block.Points {
		if !block.Deleted[i] {
			summary.Bounds = summary.Bounds.Extend(point)
		}
	}
	var newest int64
	for _, t := range block.Times {
		if t > newest && !osm.InFuture(time.Unix(t, 0)) {
			newest = t
		}
	}
	if newest > 0 {
		summary.Newest = time.Unix(newest, 0).UTC()
	}
	return summary
}

func (s *Summary) add(other Summary) {
	s.Objects += other.Objects
	s.Bounds = s.Bounds.Union(other.Bounds)
	if other.Newest.After(s.Newest) {
		s.Newest = other.Newest
	}
}
