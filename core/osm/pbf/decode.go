package pbf

import (
	"errors"
	"sync"

	"freshet/core/osm"
)

// Columns says what to decode besides ids.
type Columns uint8

// The columns. A relation's members always come with their roles.
const (
	IDs   Columns = 0
	Shape Columns = 1 // Points or Refs
	Meta  Columns = 2 // Versions, Times and Deleted
	Tags  Columns = 4
	Whole         = Shape | Meta | Tags
)

var (
	errLengths = errors.New("columns of unequal length")
	errString  = errors.New("a string index is out of range")
)

// kindSet has bit 1<<kind set for each kind in it.
type kindSet uint8

// groupKinds maps the field numbers of a primitive group to kinds.
var groupKinds = [...]osm.Kind{1: osm.Node, 2: osm.Node, 3: osm.Way, 4: osm.Relation}

// decoder turns frames into blocks. It holds only scratch space between calls.
type decoder struct {
	blobs   blobReader
	groups  [][]byte
	numbers []int64

	out        *osm.Block
	columns    Columns
	want       Want
	tombstones bool
	scale      scale
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// scale is how a block stores coordinates and times.
type scale struct{ granularity, latOffset, lonOffset, milliseconds int64 }

func (s scale) coordinate(offset, value int64) int32 {
	if s.granularity == nanodegrees && offset == 0 {
		return int32(value)
	}
	return int32((offset + s.granularity*value) / nanodegrees)
}

func (s scale) seconds(value int64) int64 {
	if s.milliseconds == 1000 {
		return value
	}
	return value * s.milliseconds / 1000
}

// decode appends the block's objects of d.out's kind to d.out, and returns the
// kinds that the block holds.
func (d *decoder) decode(raw []byte) (kindSet, error) {
	if err := d.decodeFrame(raw); err != nil {
		return 0, err
	}
	var held kindSet
	for _, group := range d.groups {
		fields := message{rest: group}
		for fields.next() {
			if fields.number == 0 || fields.number >= len(groupKinds) {
				continue
			}
			kind := groupKinds[fields.number]
			if held>>kind > 1 {
				return 0, errKindOrder
			}
			held |= 1 << kind
			switch {
			case kind != d.out.Kind:
			case fields.number == 2:
				fields.fail(d.decodeDense(fields.value))
			default:
				fields.fail(d.decodeObject(fields.value))
			}
		}
		if fields.err != nil {
			return 0, fields.err
		}
	}
	return held, nil
}

// decodeFrame reads all but the groups, which usually precede their scale.
func (d *decoder) decodeFrame(raw []byte) error {
	d.groups, d.scale = d.groups[:0], scale{granularity: nanodegrees, milliseconds: 1000}
	fields := message{rest: raw}
	for fields.next() {
		switch fields.number {
		case 1:
			if d.columns&Tags != 0 || d.out.Kind == osm.Relation {
				fields.fail(d.decodeStrings(fields.value))
			}
		case 2:
			d.groups = append(d.groups, fields.value)
		case 17:
			d.scale.granularity = fields.int()
		case 18:
			d.scale.milliseconds = fields.int()
		case 19:
			d.scale.latOffset = fields.int()
		case 20:
			d.scale.lonOffset = fields.int()
		}
	}
	return fields.err
}

func (d *decoder) decodeStrings(table []byte) error {
	fields := message{rest: table}
	for fields.next() {
		if fields.number == 1 {
			d.out.Strings.Add(fields.value)
		}
	}
	return fields.err
}

func (d *decoder) isString(index int64) bool { return uint64(index) < uint64(d.out.Strings.Len()) }

// packed reads a message whose fields up to 10 are all packed arrays or bytes.
func packed(raw []byte) (parts [11][]byte, err error) {
	fields := message{rest: raw}
	for fields.next() {
		if fields.number < len(parts) {
			fields.join(&parts[fields.number])
		}
	}
	return parts, fields.err
}
