package pbf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"freshet/core/osm"
	"freshet/core/osm/internal/parallel"
)

const sortAdvice = "; sort it with `osmium sort`"

var errKindOrder = errors.New("it is not sorted as nodes, ways, relations" + sortAdvice)

// Extent is a block, and the range of ids of one kind in it.
type Extent struct {
	Frame
	First, Last int64
}

// Layout lists a file's blocks by kind, in order. A block that holds several
// kinds is listed under each.
type Layout [3][]Extent

// File is an open PBF file. It is safe for concurrent use once its layout is
// known: after a Scan of its relations, or after SetLayout.
type File struct {
	Header Header

	name   string
	data   io.ReaderAt
	size   int64
	start  int64 // of the first frame after the header
	layout Layout

	surveyed int     // kinds whose layout is known
	pending  []Frame // from the first block that may hold the next kind
}

// Open opens a file and reads its header.
func Open(path string) (*File, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := handle.Stat()
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	file, err := NewFile(path, handle, info.Size())
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	return file, nil
}

// NewFile is Open for bytes that are not one file on disk. The name is for errors.
func NewFile(name string, data io.ReaderAt, size int64) (*File, error) {
	f := &File{name: name, data: data, size: size}
	frame, kind, err := readFrame(data, 0)
	if err != nil {
		return nil, f.refuse(err)
	}
	if kind != typeHeader {
		return nil, f.refuse(errors.New("it does not start with a PBF header"))
	}
	raw, err := new(blobReader).read(data, frame)
	if err == nil {
		f.Header, err = decodeHeader(raw)
	}
	f.start = frame.end()
	return f, f.refuse(err)
}

// Close releases the file.
func (f *File) Close() error {
	if closer, ok := f.data.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// Size returns the file's length in bytes.
func (f *File) Size() int64 { return f.size }

// Layout returns the layout of the kinds that have been scanned.
func (f *File) Layout() Layout { return f.layout }

// SetLayout tells f what an earlier reader or its writer learned.
func (f *File) SetLayout(layout Layout) { f.layout, f.surveyed = layout, len(layout) }

// Read replaces the content of into with the objects of one kind in a block.
func (f *File) Read(kind osm.Kind, frame Frame, columns Columns, into *osm.Block) error {
	_, err := f.read(kind, frame, columns, nil, into)
	return err
}

func (f *File) read(kind osm.Kind, frame Frame, columns Columns, want Want, into *osm.Block) (kindSet, error) {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	into.Reset(kind)
	d.out, d.columns, d.want, d.tombstones = into, columns, want, f.Header.Tombstones
	var held kindSet
	raw, err := d.blobs.read(f.data, frame)
	if err == nil {
		held, err = d.decode(raw)
	}
	d.out, d.want = nil, nil
	if err != nil {
		return 0, f.refuse(fmt.Errorf("block at byte %d: %w", frame.Offset, err))
	}
	return held, nil
}

// Visit looks at a block, which is valid only during the call, at the same time
// as other calls. What it returns, unless nil, runs alone and in file order.
type Visit func(*osm.Block) (inOrder func() error)

// Want says whether a scan needs any id from first to last. Nil wants all.
type Want func(first, last int64) bool

// Scan visits the blocks of one kind. The first scan of a kind visits them all,
// learning their layout and checking their order; later ones skip the blocks,
// and the ways and relations, that are not wanted.
func (f *File) Scan(ctx context.Context, kind osm.Kind, columns Columns, want Want, visit Visit) error {
	if f.surveyed <= int(kind) {
		return f.survey(ctx, kind, columns, visit)
	}
	extents := f.Wanted(kind, want)
	return parallel.Run(ctx, len(extents), func() parallel.Work {
		var block osm.Block
		return func(i int) (parallel.Finish, error) {
			if _, err := f.read(kind, extents[i].Frame, columns, want, &block); err != nil {
				return nil, err
			}
			return visit(&block), nil
		}
	})
}

// Wanted returns the blocks of a kind that hold a wanted id, in time that follows their number.
func (f *File) Wanted(kind osm.Kind, want Want) []Extent {
	if want == nil {
		return f.layout[kind]
	}
	return appendWanted(nil, f.layout[kind], want)
}

func appendWanted(dst, extents []Extent, want Want) []Extent {
	switch n := len(extents); {
	case n == 0 || !want(extents[0].First, extents[n-1].Last):
		return dst
	case n == 1:
		return append(dst, extents[0])
	default:
		return appendWanted(appendWanted(dst, extents[:n/2], want), extents[n/2:], want)
	}
}

// FormatError says that a file's bytes are at fault, and not the reading of them.
type FormatError struct {
	Path  string
	cause error
}

func (e *FormatError) Error() string {
	return fmt.Sprintf("cannot read %s: %v", filepath.Base(e.Path), e.cause)
}

func (e *FormatError) Unwrap() error { return e.cause }

func (f *File) refuse(err error) error {
	if _, isSystem := errors.AsType[*os.PathError](err); err == nil || isSystem {
		return err
	}
	return &FormatError{f.name, err}
}
