package osc

import (
	"errors"
	"io"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"freshet/core/osm"
)

const (
	prologue   = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<osmChange version=\"0.6\" generator=\"Freshet\">\n"
	flushBytes = 64 << 10
)

var errClosed = errors.New("the osmChange writer is closed")

// compressor is the costly part of a Writer: about a megabyte of tables.
type compressor struct {
	gz   *gzip.Writer
	text []byte
}

var compressors = sync.Pool{New: func() any { return &compressor{gz: gzip.NewWriter(nil)} }}

// Writer writes a gzipped osmChange document. The same calls give the same bytes.
type Writer struct {
	c       *compressor
	section string // the action whose element is open
	err     error
}

// NewWriter starts a document, which is whole once Close has succeeded.
func NewWriter(out io.Writer) *Writer {
	c := compressors.Get().(*compressor)
	c.gz.Reset(out)
	c.text = append(c.text[:0], prologue...)
	return &Writer{c: c}
}

// Write adds object i of the block. A delete, which a tombstone always is, has
// only the object's id, version and time.
func (w *Writer) Write(action osm.Action, block *osm.Block, i int) error {
	if w.err != nil {
		return w.err
	}
	if block.Deleted[i] {
		action = osm.Delete
	}
	w.enter(action.String())
	w.c.text = appendObject(w.c.text, block, i, action == osm.Delete)
	if len(w.c.text) >= flushBytes {
		w.flush()
	}
	return w.err
}

// Close ends the document. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	w.enter("")
	w.c.text = append(w.c.text, "</osmChange>\n"...)
	if w.flush(); w.err == nil {
		w.err = w.c.gz.Close()
	}
	if w.err != nil {
		return w.err
	}
	compressors.Put(w.c)
	w.c, w.err = nil, errClosed
	return nil
}

func (w *Writer) enter(section string) {
	if section == w.section {
		return
	}
	if w.section != "" {
		w.c.text = appendAll(w.c.text, "</", w.section, ">\n")
	}
	if w.section = section; section != "" {
		w.c.text = appendAll(w.c.text, "<", section, ">\n")
	}
}

func (w *Writer) flush() {
	_, w.err = w.c.gz.Write(w.c.text)
	w.c.text = w.c.text[:0]
}

func appendObject(dst []byte, b *osm.Block, i int, deleted bool) []byte {
	dst = appendHead(dst, b, i)
	if deleted {
		return append(dst, "\"/>\n"...)
	}
	if b.Kind == osm.Node {
		dst = osm.AppendDegrees(append(dst, `" lat="`...), b.Points[i].Lat)
		dst = osm.AppendDegrees(append(dst, `" lon="`...), b.Points[i].Lon)
		if len(b.TagsOf(i)) == 0 {
			return append(dst, "\"/>\n"...)
		}
	}
	dst = appendRefs(append(dst, "\">\n"...), b, i)
	for _, tag := range b.TagsOf(i) {
		dst = appendEscaped(append(dst, `  <tag k="`...), b.Strings.At(tag.Key))
		dst = appendEscaped(append(dst, `" v="`...), b.Strings.At(tag.Value))
		dst = append(dst, "\"/>\n"...)
	}
	return appendAll(dst, " </", b.Kind.String(), ">\n")
}

// appendHead leaves the last attribute's quote open. It omits a version or time
// that is unknown, or that osmium could not hold.
func appendHead(dst []byte, b *osm.Block, i int) []byte {
	dst = strconv.AppendInt(appendAll(dst, " <", b.Kind.String(), ` id="`), b.IDs[i], 10)
	if version := b.Versions[i]; version > 0 {
		dst = strconv.AppendInt(append(dst, `" version="`...), int64(version), 10)
	}
	if seconds := b.Times[i]; seconds > 0 && seconds <= math.MaxUint32 {
		dst = time.Unix(seconds, 0).UTC().AppendFormat(append(dst, `" timestamp="`...), time.RFC3339)
	}
	return dst
}

func appendRefs(dst []byte, b *osm.Block, i int) []byte {
	switch b.Kind {
	case osm.Way:
		for _, id := range b.RefsOf(i) {
			dst = strconv.AppendInt(append(dst, `  <nd ref="`...), id, 10)
			dst = append(dst, "\"/>\n"...)
		}
	case osm.Relation:
		ids, kinds, roles := b.MembersOf(i)
		for n, id := range ids {
			dst = strconv.AppendInt(appendAll(dst, `  <member type="`, kinds[n].String(), `" ref="`), id, 10)
			dst = appendEscaped(append(dst, `" role="`...), b.Strings.At(roles[n]))
			dst = append(dst, "\"/>\n"...)
		}
	}
	return dst
}

func appendAll(dst []byte, parts ...string) []byte {
	for _, part := range parts {
		dst = append(dst, part...)
	}
	return dst
}
