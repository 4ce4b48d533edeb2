package pbf

import (
	"slices"

	"freshet/core/osm"
)

// EncodeMixed returns a file with one block for each batch, whatever kinds it
// holds, as Osmosis writes them and Writer never does.
func EncodeMixed(batches []osm.Batch) []byte {
	file := encodeHeader(Header{})
	for _, batch := range batches {
		// Every group must find its strings at the same places in one table.
		var e encoder
		var groups []byte
		table, count := appendEntry(nil, 1, nil), uint32(0)
		for _, block := range batch {
			e.block, e.indexes = *block, nil
			for i := range uint32(block.Strings.Len()) {
				count++
				table, e.indexes = appendEntry(table, 1, block.Strings.At(i)), append(e.indexes, count)
			}
			groups = appendField(groups, 2, e.wholeGroup())
		}
		file = append(file, rawFrame(typeData, slices.Concat(appendEntry(nil, 1, table), groups))...)
	}
	return file
}

func (e *encoder) wholeGroup() (group []byte) {
	for i := range e.block.IDs {
		switch e.block.Kind {
		case osm.Node:
			return appendEntry(nil, 2, e.denseNodes())
		case osm.Way:
			group = appendEntry(group, 3, e.wayOrRelation(i))
		case osm.Relation:
			group = appendEntry(group, 4, e.wayOrRelation(i))
		}
	}
	return group
}
