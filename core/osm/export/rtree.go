package export

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"freshet/core/osm"
)

// A node of SQLite's R-tree is a blob: the tree's depth (in the root only), the number of
// cells, and for each cell an id and four float32, all big-endian.
const (
	nodeCells = 51
	nodeBytes = 4 + nodeCells*24
	rootNode  = 1
)

// rtree builds a layer's spatial index from the leaves up, straight into the tables behind
// SQLite's R-tree. Inserting features one at a time would take longer than all other work.
type rtree struct {
	db     *database
	name   string
	bounds osm.Box

	runCells           int    // how many features are sorted at a time, which bounds memory
	features, lastNode int64  // the highest ids so far
	run                []cell // features that are in no leaf yet
	leaves             []cell
}

// cell is a feature or a node. Cells that are packed together have consecutive ids.
type cell struct {
	id  int64
	box osm.Box
}

func newRTree(db *database, name string) *rtree {
	db.script("CREATE VIRTUAL TABLE " + name + " USING rtree(id, minx, maxx, miny, maxy)")
	return &rtree{db: db, name: name, bounds: osm.NoBox, runCells: nodeCells << 14, lastNode: rootNode}
}

// add indexes the layer's next row.
func (t *rtree) add(box osm.Box) {
	if len(t.run) == t.runCells {
		t.leaves, t.run = append(t.leaves, t.pack(t.run, 0)...), t.run[:0]
	}
	t.features++
	t.run, t.bounds = append(t.run, cell{t.features, box}), t.bounds.Union(box)
}

func (t *rtree) finish() {
	cells, depth := t.run, 0
	if len(t.leaves) > 0 {
		cells, depth = slices.Concat(t.leaves, t.pack(t.run, 0)), 1
	}
	for ; len(cells) > nodeCells; depth++ {
		cells = t.pack(cells, depth)
	}
	if len(cells) > 0 {
		t.writeNode(rootNode, depth, cells)
		t.writeParents(depth, cells[0].id, slices.Repeat([]int64{rootNode}, len(cells)))
	}
}

// pack puts cells that are near one another into new nodes, and returns those.
func (t *rtree) pack(cells []cell, depth int) (nodes []cell) {
	first, parents := cells[0].id, make([]int64, len(cells))
	sortIntoTiles(cells)
	for group := range slices.Chunk(cells, nodeCells) {
		t.lastNode++
		node := cell{t.lastNode, osm.NoBox}
		for _, c := range group {
			node.box, parents[c.id-first] = node.box.Union(c.box), node.id
		}
		t.writeNode(node.id, 0, group)
		nodes = append(nodes, node)
	}
	t.writeParents(depth, first, parents)
	return nodes
}

// sortIntoTiles is the Sort-Tile-Recursive order: strips from west to east, each from south to north.
func sortIntoTiles(cells []cell) {
	sortBy(cells, func(b osm.Box) int32 { return b.Min.Lon/2 + b.Max.Lon/2 })
	nodesInStrip := int(math.Ceil(math.Sqrt(float64(len(cells)) / nodeCells)))
	for strip := range slices.Chunk(cells, nodesInStrip*nodeCells) {
		sortBy(strip, func(b osm.Box) int32 { return b.Min.Lat/2 + b.Max.Lat/2 })
	}
}

// sortBy sorts numbers that hold each cell's key and place, which is twice as fast as comparing cells.
func sortBy(cells []cell, key func(osm.Box) int32) {
	order, unsorted := make([]int64, len(cells)), slices.Clone(cells)
	for i, c := range cells {
		order[i] = int64(key(c.box))<<32 | int64(i)
	}
	slices.Sort(order)
	for i, number := range order {
		cells[i] = unsorted[uint32(number)]
	}
}

func (t *rtree) writeNode(id int64, depth int, cells []cell) {
	data := binary.BigEndian.AppendUint16(make([]byte, 0, nodeBytes), uint16(depth))
	data = binary.BigEndian.AppendUint16(data, uint16(len(cells)))
	for _, c := range cells {
		data = binary.BigEndian.AppendUint64(data, uint64(c.id))
		e := outerEdges(c.box)
		for _, edge := range [...]float32{e[0], e[2], e[1], e[3]} {
			data = binary.BigEndian.AppendUint32(data, math.Float32bits(edge))
		}
	}
	t.db.exec("INSERT OR REPLACE INTO "+t.name+"_node VALUES (?, ?)", id, data[:nodeBytes])
}

// writeParents records the node that holds each cell from the id first on. The list goes
// as JSON, so that it takes one call.
func (t *rtree) writeParents(depth int, first int64, parents []int64) {
	table := t.name + "_parent"
	if depth == 0 {
		table = t.name + "_rowid"
	}
	var list []byte
	for _, parent := range parents {
		list = strconv.AppendInt(append(list, ','), parent, 10)
	}
	t.db.exec("INSERT INTO "+table+" SELECT ? + key, value FROM json_each(?)", first, "["+string(list[1:])+"]")
}
