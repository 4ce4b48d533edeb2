package feature

import (
	"encoding/binary"
	"math"
	"sort"

	"freshet/core/osm"
)

// A page of nodes has three uint32 for each: its id less the page's first, its longitude
// and its latitude. A page of ways has varints: for each its id less the page's first,
// the size of its nodes in bytes, and each node's id less the one before.
const (
	nodeBytes = 12
	pageBytes = 256 * nodeBytes // a page ends once it has this many
)

// pageEncoder turns a block of nodes or ways into pages.
type pageEncoder struct {
	pages []page
	data  []byte
	nodes []byte
}

func (e *pageEncoder) encode(block *osm.Block) {
	e.pages, e.data = e.pages[:0], e.data[:0]
	for i := 0; i < block.Len(); {
		first, from := block.IDs[i], len(e.data)
		for ; i < block.Len() && len(e.data)-from < pageBytes && uint64(block.IDs[i]-first) <= math.MaxUint32; i++ {
			if offset := uint32(block.IDs[i] - first); block.Kind == osm.Node {
				e.addNode(offset, block.Points[i])
			} else {
				e.addWay(offset, block.RefsOf(i))
			}
		}
		e.pages = append(e.pages, page{first, e.data[from:]})
	}
}

func (e *pageEncoder) addNode(offset uint32, p osm.Point) {
	data := binary.LittleEndian.AppendUint32(e.data, offset)
	data = binary.LittleEndian.AppendUint32(data, uint32(p.Lon))
	e.data = binary.LittleEndian.AppendUint32(data, uint32(p.Lat))
}

func (e *pageEncoder) addWay(offset uint32, nodes []int64) {
	encoded, previous := e.nodes[:0], int64(0)
	for _, id := range nodes {
		encoded, previous = binary.AppendVarint(encoded, id-previous), id
	}
	e.data = binary.AppendUvarint(binary.AppendUvarint(e.data, uint64(offset)), uint64(len(encoded)))
	e.data, e.nodes = append(e.data, encoded...), encoded
}

// storedMembers is the Members of a Scan, for one goroutine.
type storedMembers struct {
	nodes, ways pageReader
	skipped     int64 // the ids that the last node's page lacks before it
	wayNodes    []int64
}

func (m *storedMembers) Node(id int64) (osm.Point, bool) {
	p := m.nodes.find(id)
	count := len(p.data) / nodeBytes
	idAt := func(i int) int64 { return p.first + int64(binary.LittleEndian.Uint32(p.data[i*nodeBytes:])) }
	i := int(id - p.first - m.skipped) // a way's nodes were often made one after another
	if i < 0 || i >= count || idAt(i) != id {
		if i = sort.Search(count, func(i int) bool { return idAt(i) >= id }); i == count || idAt(i) != id {
			return osm.Point{}, false
		}
	}
	m.skipped = id - p.first - int64(i)
	node := p.data[i*nodeBytes:]
	return osm.Point{Lon: int32(binary.LittleEndian.Uint32(node[4:])), Lat: int32(binary.LittleEndian.Uint32(node[8:]))}, true
}

func (m *storedMembers) Way(id int64) ([]int64, bool) {
	p := m.ways.find(id)
	for data := p.data; len(data) > 0; {
		offset, n := binary.Uvarint(data)
		size, more := binary.Uvarint(data[n:])
		if data = data[n+more:]; p.first+int64(offset) == id {
			return m.decodeNodes(data[:size]), true
		}
		data = data[size:]
	}
	return nil, false
}

func (m *storedMembers) decodeNodes(data []byte) []int64 {
	m.wayNodes = m.wayNodes[:0]
	for id := int64(0); len(data) > 0; {
		step, n := binary.Varint(data)
		id += step
		m.wayNodes, data = append(m.wayNodes, id), data[n:]
	}
	return m.wayNodes
}
