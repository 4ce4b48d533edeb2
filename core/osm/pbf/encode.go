package pbf

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"runtime"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"freshet/core/osm"
)

// encoder turns objects into a frame. It holds only scratch space between calls.
type encoder struct {
	block   osm.Block
	indexes []uint32 // by string of block: its index in the file's table
	slots   []uint32 // hash table of the strings of block, each plus one
	zlib    deflater

	raw, group, object, info, column []byte
}

// encoders bounds both the CPUs and the memory spent on writing, however many
// files are open.
var encoders = func() chan *encoder {
	pool := make(chan *encoder, runtime.GOMAXPROCS(0)+1)
	for range cap(pool) {
		pool <- new(encoder)
	}
	return pool
}()

// userFields are changeset, uid and user_sid, in both Info and DenseInfo.
var userFields = [...]protowire.Number{3, 4, 5}

var hashSeed = maphash.MakeSeed()

// encoded is a block ready to be written.
type encoded struct {
	kind        osm.Kind
	first, last int64
	frame       []byte
	err         error
}

// encodeBlock encodes at least one object, all of one kind and sorted.
func encodeBlock(spans osm.Spans) encoded {
	e := <-encoders
	defer func() { encoders <- e }()
	b := &e.block
	b.Reset(spans[0].Block.Kind)
	b.Gather(spans)

	e.raw = appendEntry(e.raw[:0], 1, e.stringTable())
	e.group = e.group[:0]
	if b.Kind == osm.Node {
		e.group = appendEntry(e.group, 2, e.denseNodes())
	} else {
		for i := range b.IDs {
			e.group = appendEntry(e.group, 2+protowire.Number(b.Kind), e.wayOrRelation(i))
		}
	}
	e.raw = appendEntry(e.raw, 2, e.group)
	return encoded{kind: b.Kind, first: b.IDs[0], last: b.IDs[b.Len()-1], frame: newFrame(typeData, e.zlib.deflate(e.raw), len(e.raw))}
}

func encodeHeader(header Header) []byte {
	e := <-encoders
	defer func() { encoders <- e }()
	raw := header.encode()
	return newFrame(typeHeader, e.zlib.deflate(raw), len(raw))
}

// stringTable lists each distinct string once, after the reserved empty one.
func (e *encoder) stringTable() []byte {
	strings := &e.block.Strings
	e.indexes = resize(e.indexes, strings.Len())
	e.slots = resize(e.slots, 2<<bits.Len(uint(strings.Len())))
	clear(e.slots)
	table, count, mask := appendEntry(e.group[:0], 1, nil), uint32(0), uint64(len(e.slots)-1)
	for i := range uint32(strings.Len()) {
		text := strings.At(i)
		slot := maphash.Bytes(hashSeed, text) & mask
		for e.slots[slot] != 0 && !bytes.Equal(strings.At(e.slots[slot]-1), text) {
			slot = (slot + 1) & mask
		}
		if e.slots[slot] == 0 {
			count++
			e.slots[slot], e.indexes[i], table = i+1, count, appendEntry(table, 1, text)
		}
		e.indexes[i] = e.indexes[e.slots[slot]-1]
	}
	e.group = table
	return table
}

func (e *encoder) denseNodes() []byte {
	b := &e.block
	e.column = appendDeltas(e.column[:0], b.IDs)
	e.object = appendField(e.object[:0], 1, e.column)
	e.object = appendField(e.object, 5, e.denseInfo())

	lats, lons, previous := e.column[:0], e.info[:0], osm.Point{}
	for _, p := range b.Points {
		lats = binary.AppendVarint(lats, int64(p.Lat)-int64(previous.Lat))
		lons = binary.AppendVarint(lons, int64(p.Lon)-int64(previous.Lon))
		previous = p
	}
	e.object, e.column, e.info = appendField(appendField(e.object, 8, lats), 9, lons), lats, lons

	tags, next := e.column[:0], uint32(0)
	for _, end := range b.TagEnds {
		for ; next < end; next++ {
			tags = e.appendString(e.appendString(tags, b.Tags[next].Key), b.Tags[next].Value)
		}
		tags = append(tags, 0)
	}
	e.object, e.column = appendField(e.object, 10, tags), tags
	return e.object
}

// denseInfo writes the changeset, user id and user name as zeros. The format lets
// them be absent, but then osmosis crashes and osmconvert drops versions and times.
func (e *encoder) denseInfo() []byte {
	b, column := &e.block, e.column[:0]
	for _, version := range b.Versions {
		column = binary.AppendUvarint(column, uint64(version))
	}
	e.info = appendField(e.info[:0], 1, column)
	column = appendDeltas(column[:0], b.Times)
	e.info = appendField(e.info, 2, column)
	e.column = resize(column, b.Len())
	clear(e.column)
	for _, field := range userFields {
		e.info = appendField(e.info, field, e.column)
	}
	if slices.Contains(b.Deleted, true) {
		column := e.column[:0]
		for _, deleted := range b.Deleted {
			column = append(column, byte(protowire.EncodeBool(!deleted)))
		}
		e.info, e.column = appendField(e.info, 6, column), column
	}
	return e.info
}

func (e *encoder) wayOrRelation(i int) []byte {
	b := &e.block
	keys, values := e.column[:0], e.info[:0]
	for _, tag := range b.TagsOf(i) {
		keys, values = e.appendString(keys, tag.Key), e.appendString(values, tag.Value)
	}
	object := appendNumber(e.object[:0], 1, uint64(b.IDs[i]))
	object, e.column, e.info = appendField(appendField(object, 2, keys), 3, values), keys, values
	object = appendField(object, 4, e.objectInfo(i))
	e.column = appendDeltas(e.column[:0], b.RefsOf(i))
	if b.Kind == osm.Way {
		e.object = appendField(object, 8, e.column)
	} else {
		e.object = e.appendMembers(object, i, e.column)
	}
	return e.object
}

func (e *encoder) objectInfo(i int) []byte {
	b := &e.block
	info := appendNumber(e.info[:0], 1, uint64(b.Versions[i]))
	info = appendNumber(info, 2, uint64(b.Times[i]))
	for _, field := range userFields {
		info = appendNumber(info, field, 0)
	}
	if b.Deleted[i] {
		info = appendNumber(info, 6, 0)
	}
	e.info = info
	return info
}

func (e *encoder) appendMembers(object []byte, i int, ids []byte) []byte {
	_, kinds, roles := e.block.MembersOf(i)
	column := e.info[:0]
	for _, role := range roles {
		column = e.appendString(column, role)
	}
	object, column = appendField(appendField(object, 8, column), 9, ids), column[:0]
	for _, kind := range kinds {
		column = append(column, byte(kind))
	}
	e.info = column
	return appendField(object, 10, column)
}

func (e *encoder) appendString(dst []byte, index uint32) []byte {
	return binary.AppendUvarint(dst, uint64(e.indexes[index]))
}

// EncodeBlock returns the bytes of one block. They depend only on its objects and on
// the compressor that this program was built with.
func EncodeBlock(objects osm.Spans) []byte { return encodeBlock(objects).frame }
