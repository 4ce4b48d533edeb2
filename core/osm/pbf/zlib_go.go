//go:build !libdeflate

package pbf

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/zlib"
)

var errZlib = errors.New("damaged zlib data")

type inflater struct {
	source bytes.Reader
	stream io.ReadCloser
}

// inflate fills all of raw from a zlib stream that holds no more.
func (z *inflater) inflate(raw, compressed []byte) error {
	z.source.Reset(compressed)
	if z.stream == nil {
		stream, err := zlib.NewReader(&z.source)
		if err != nil {
			return errZlib
		}
		z.stream = stream
	} else if z.stream.(zlib.Resetter).Reset(&z.source, nil) != nil {
		return errZlib
	}
	if _, err := io.ReadFull(z.stream, raw); err != nil {
		return errZlib
	}
	// The checksum is verified on reaching the end.
	if n, err := z.stream.Read(make([]byte, 1)); n > 0 || err != io.EOF {
		return errZlib
	}
	return nil
}

type deflater struct {
	out    bytes.Buffer
	stream *zlib.Writer
}

// deflate returns raw as a zlib stream, valid until the next call.
func (z *deflater) deflate(raw []byte) []byte {
	z.out.Reset()
	if z.stream == nil {
		z.stream = zlib.NewWriter(&z.out)
	}
	z.stream.Reset(&z.out)
	// Writing to a bytes.Buffer cannot fail.
	_, _ = z.stream.Write(raw)
	_ = z.stream.Close()
	return z.out.Bytes()
}
