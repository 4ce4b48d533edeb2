//go:build libdeflate

package pbf

/*
#cgo !linked LDFLAGS: -ldeflate
#cgo linked LDFLAGS: -Wl,-Bstatic -ldeflate -Wl,-Bdynamic
#include <libdeflate.h>
*/
import "C"

import (
	"errors"
	"runtime"
	"unsafe"
)

// level is the cheapest that keeps files within a few percent of zlib's default.
const level = 1

var errZlib = errors.New("damaged zlib data")

type inflater struct{ state *inflaterState }

type inflaterState struct {
	c *C.struct_libdeflate_decompressor
}

// inflate fills all of raw from a zlib stream that holds no more.
func (z *inflater) inflate(raw, compressed []byte) error {
	if z.state == nil {
		z.state = &inflaterState{C.libdeflate_alloc_decompressor()}
		runtime.AddCleanup(z.state, func(c *C.struct_libdeflate_decompressor) { C.libdeflate_free_decompressor(c) }, z.state.c)
	}
	defer runtime.KeepAlive(z.state)
	if C.libdeflate_zlib_decompress(z.state.c, address(compressed), C.size_t(len(compressed)), address(raw), C.size_t(len(raw)), nil) != C.LIBDEFLATE_SUCCESS {
		return errZlib
	}
	return nil
}

// A deflater's C memory is never freed: there is one for each CPU, for good.
type deflater struct {
	c   *C.struct_libdeflate_compressor
	out []byte
}

// deflate returns raw as a zlib stream, valid until the next call.
func (z *deflater) deflate(raw []byte) []byte {
	if z.c == nil {
		z.c = C.libdeflate_alloc_compressor(level)
	}
	z.out = resize(z.out, int(C.libdeflate_zlib_compress_bound(z.c, C.size_t(len(raw)))))
	return z.out[:C.libdeflate_zlib_compress(z.c, address(raw), C.size_t(len(raw)), address(z.out), C.size_t(len(z.out)))]
}

func address(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }
