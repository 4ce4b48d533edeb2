package pbf

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

var errMalformed = errors.New("malformed protocol buffer")

// message walks the fields of a protocol buffer. The value of a varint field
// is its own bytes, which makes it a packed array of one.
type message struct {
	rest   []byte
	number int
	value  []byte
	err    error
}

func (m *message) next() bool {
	// Nearly every field of a way has a one-byte tag and a one-byte length.
	if b := m.rest; len(b) >= 2 && b[0]&0x87 == byte(protowire.BytesType) && b[1] < 0x80 && int(b[1])+2 <= len(b) {
		end := 2 + int(b[1])
		m.number, m.value, m.rest = int(b[0]>>3), b[2:end:end], b[end:]
		return true
	}
	if len(m.rest) == 0 {
		return false
	}
	number, kind, start := protowire.ConsumeTag(m.rest)
	if start < 0 || kind == protowire.StartGroupType {
		return m.fail(errMalformed)
	}
	var size int
	if kind == protowire.BytesType {
		m.value, size = protowire.ConsumeBytes(m.rest[start:])
	} else if size = protowire.ConsumeFieldValue(number, kind, m.rest[start:]); size >= 0 {
		m.value = m.rest[start : start+size]
	}
	if size < 0 {
		return m.fail(errMalformed)
	}
	m.number, m.value, m.rest = int(number), slices.Clip(m.value), m.rest[start+size:]
	return true
}

// fail ends the walk if err is not nil. It returns false, for next to return.
func (m *message) fail(err error) bool {
	if err != nil {
		m.rest, m.err = nil, err
	}
	return false
}

func (m *message) int() int64 {
	value, size := protowire.ConsumeVarint(m.value)
	if size < 0 {
		m.fail(errMalformed)
	}
	return int64(value)
}

func (m *message) sint() int64 { return protowire.DecodeZigZag(uint64(m.int())) }

// join adds the current value to a packed field, which may arrive in parts.
func (m *message) join(packed *[]byte) {
	if *packed == nil {
		*packed = m.value
	} else {
		*packed = append(*packed, m.value...)
	}
}

// unpack appends the varints of a packed field, and reports whether it was whole.
func unpack(dst []int64, packed []byte) ([]int64, bool) {
	n := len(dst)
	dst = slices.Grow(dst, len(packed))[:n+len(packed)]
	done := 0
	if len(packed) >= longField {
		var count int
		done, count = unpackLong(dst[n:], packed)
		n += count
	}
	var value uint64
	var shift uint
	for _, b := range packed[done:] {
		value |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			dst[n] = int64(value)
			n, value, shift = n+1, 0, 0
		} else if shift += 7; shift > 63 {
			break
		}
	}
	return dst[:n], shift == 0
}

// longField is a stretch of 64 bytes, and room to load a word from its last.
const longField = 64 + 8

// unpackLong decodes varints of up to eight bytes until it nears the end of
// packed or meets a longer one. It finds the ends of the varints in 64 bytes at
// once, because a branch on each byte of a coordinate is mispredicted.
func unpackLong(dst []int64, packed []byte) (done, count int) {
	for done+longField <= len(packed) {
		stretch := (*[longField]byte)(packed[done:])
		var ends uint64
		for i := 0; i < 64; i += 8 {
			last := ^binary.LittleEndian.Uint64(stretch[i:]) & 0x8080808080808080
			ends |= last * 0x0002040810204081 >> 56 << i
		}
		if ends == 0 {
			break
		}
		out, n, start := (*[64]int64)(dst[count:]), 0, 0
		for ; ends != 0; ends &= ends - 1 {
			end := bits.TrailingZeros64(ends) + 1
			if end-start > 8 {
				return done + start, count + n
			}
			x := binary.LittleEndian.Uint64(stretch[start&63:]) & (0x7f7f7f7f7f7f7f7f >> (uint(64-8*(end-start)) & 63))
			x = x&0x007f007f007f007f | x&0x7f007f007f007f00>>1
			x = x&0x00003fff00003fff | x&0x3fff00003fff0000>>2
			out[n&63] = int64(x&0x000000000fffffff | x&0x0fffffff00000000>>4)
			n, start = n+1, end
		}
		done, count = done+start, count+n
	}
	return done, count
}

// unpackDeltas appends the values of a packed, zigzag, delta-coded field.
func unpackDeltas(dst []int64, packed []byte) ([]int64, bool) {
	start := len(dst)
	dst, ok := unpack(dst, packed)
	var sum int64
	added := dst[start:]
	for i, delta := range added {
		sum += protowire.DecodeZigZag(uint64(delta))
		added[i] = sum
	}
	return dst, ok
}

// appendField appends a field of bytes, unless it is empty.
func appendField(dst []byte, number protowire.Number, value []byte) []byte {
	if len(value) == 0 {
		return dst
	}
	return appendEntry(dst, number, value)
}

func appendEntry(dst []byte, number protowire.Number, value []byte) []byte {
	dst = binary.AppendUvarint(dst, protowire.EncodeTag(number, protowire.BytesType))
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func appendNumber(dst []byte, number protowire.Number, value uint64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(dst, protowire.EncodeTag(number, protowire.VarintType)), value)
}

func appendDeltas(dst []byte, values []int64) []byte {
	var previous int64
	for _, value := range values {
		dst = binary.AppendVarint(dst, value-previous)
		previous = value
	}
	return dst
}
