package pbf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pierrec/lz4/v4"
)

// The format's own limits.
const (
	maxBlobHeader = 64 << 10
	maxBlob       = 32 << 20
)

const (
	typeHeader = "OSMHeader"
	typeData   = "OSMData"
)

var errCutOff = errors.New("it is cut off")

// Frame is the place of one block in a file: its length, header and blob.
type Frame struct {
	Offset int64
	Size   int32
}

func (f Frame) end() int64 { return f.Offset + int64(f.Size) }

// readFrame finds the frame that starts at offset, and returns its type.
func readFrame(file io.ReaderAt, offset int64) (Frame, string, error) {
	var prefix [4]byte
	if err := readAt(file, prefix[:], offset); err != nil {
		return Frame{}, "", err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > maxBlobHeader {
		return Frame{}, "", fmt.Errorf("it is not a PBF file, or is damaged at byte %d", offset)
	}
	header := make([]byte, size)
	if err := readAt(file, header, offset+4); err != nil {
		return Frame{}, "", err
	}
	var kind string
	var blobSize int64
	fields := message{rest: header}
	for fields.next() {
		switch fields.number {
		case 1:
			kind = string(fields.value)
		case 3:
			blobSize = fields.int()
		}
	}
	if blobSize < 0 || blobSize > maxBlob {
		fields.fail(fmt.Errorf("the block at byte %d is over the limit of %d MiB", offset, maxBlob>>20))
	}
	return Frame{offset, 4 + int32(size) + int32(blobSize)}, kind, fields.err
}

func readAt(file io.ReaderAt, into []byte, offset int64) error {
	_, err := file.ReadAt(into, offset)
	if errors.Is(err, io.EOF) {
		return errCutOff
	}
	return err
}

// blobReader turns frames into uncompressed blocks, reusing its buffers.
type blobReader struct {
	frame, raw []byte
	zlib       inflater
}

// read returns the content of a frame, valid until the next call.
func (r *blobReader) read(file io.ReaderAt, frame Frame) ([]byte, error) {
	r.frame = resize(r.frame, int(frame.Size))
	if err := readAt(file, r.frame, frame.Offset); err != nil {
		return nil, err
	}
	start := 4 + int64(binary.BigEndian.Uint32(r.frame))
	if start > int64(frame.Size) {
		return nil, errMalformed
	}
	var size int64
	var data message
	fields := message{rest: r.frame[start:]}
	for fields.next() {
		if fields.number == 2 {
			size = fields.int()
		} else if fields.number <= 7 {
			data = fields
		}
	}
	if fields.err != nil {
		return nil, fields.err
	}
	return r.expand(data.number, data.value, size)
}

func (r *blobReader) expand(field int, data []byte, size int64) ([]byte, error) {
	if field == 1 {
		return data, nil
	}
	if size < 0 || size > maxBlob {
		return nil, fmt.Errorf("it expands past the limit of %d MiB", maxBlob>>20)
	}
	r.raw = resize(r.raw, int(size))
	switch field {
	case 3:
		return r.raw, r.zlib.inflate(r.raw, data)
	case 6:
		if size == 0 { // the decoder would write through a nil pointer
			return nil, nil
		}
		if n, err := lz4.UncompressBlock(data, r.raw); err != nil || n != len(r.raw) {
			return nil, errors.New("damaged LZ4 data")
		}
		return r.raw, nil
	}
	return nil, errors.New("its compression is not supported; only zlib, LZ4 and none are")
}

// newFrame wraps a block, compressed from rawSize bytes, for writing.
func newFrame(kind string, compressed []byte, rawSize int) []byte {
	prefix := appendNumber(nil, 2, uint64(rawSize))
	prefix = binary.AppendUvarint(append(prefix, 3<<3|2), uint64(len(compressed)))
	header := appendNumber(appendField(nil, 1, []byte(kind)), 3, uint64(len(prefix)+len(compressed)))
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(header))), header, prefix, compressed)
}

// resize returns a slice of n elements of any value, in s's memory if it fits.
func resize[T any](s []T, n int) []T {
	return slices.Grow(s[:0], n)[:n]
}
