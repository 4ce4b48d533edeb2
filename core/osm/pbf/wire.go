package pbf

import (
	"encoding/binary"
	"errors"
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
	dst = slices.Grow(dst, len(packed))
	out, n := dst[len(dst):][:len(packed)], 0
	for i := 0; i < len(packed); n++ {
		if first := packed[i]; first < 0x80 {
			out[n], i = int64(first), i+1
			continue
		}
		value, size := protowire.ConsumeVarint(packed[i:])
		if size < 0 {
			return dst, false
		}
		out[n], i = int64(value), i+size
	}
	return dst[:len(dst)+n], true
}

// unpackDeltas is unpack for a zigzag, delta-coded field, and where reading spends its
// time. Most values take a byte or two, which makes these branches faster than decoding
// a word without any. It makes no call, so that it stays in registers.
func unpackDeltas(dst []int64, packed []byte) ([]int64, bool) {
	dst = slices.Grow(dst, len(packed))
	out, n, sum := dst[len(dst):][:len(packed)], 0, int64(0)
	for i := 0; i < len(packed); i++ {
		value := uint64(packed[i])
		if value >= 0x80 {
			if i++; i >= len(packed) {
				return dst, false
			}
			value = value&0x7f | uint64(packed[i])<<7
			for shift := uint(14); packed[i] >= 0x80; shift += 7 {
				if i++; i >= len(packed) || shift > 63 {
					return dst, false
				}
				value = value&^(1<<(shift&63)) | uint64(packed[i])<<(shift&63)
			}
		}
		sum += protowire.DecodeZigZag(value)
		out[n] = sum
		n++
	}
	return dst[:len(dst)+n], true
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
