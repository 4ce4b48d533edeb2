package pbf

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"freshet/core/osm"
)

// decodeObject appends a way, a relation or a node that is not dense. The three
// messages share their first four fields.
func (d *decoder) decodeObject(raw []byte) error {
	if d.unwanted(raw) {
		return nil
	}
	parts, err := packed(raw)
	if err != nil {
		return err
	}
	id, size := protowire.ConsumeVarint(parts[1])
	if size < 0 {
		return errMalformed
	}
	if d.out.Kind == osm.Node {
		id = uint64(protowire.DecodeZigZag(id))
	}
	d.out.IDs = append(d.out.IDs, int64(id))
	if d.columns&Tags != 0 {
		if err := d.objectTags(parts[2], parts[3]); err != nil {
			return err
		}
	}
	if d.columns&Meta != 0 {
		if err := d.objectMeta(parts[4]); err != nil {
			return err
		}
	}
	switch {
	case d.columns&Shape == 0:
		return nil
	case d.out.Kind == osm.Way:
		return d.objectRefs(parts[8])
	case d.out.Kind == osm.Relation:
		return d.objectMembers(parts[8], parts[9], parts[10])
	case !d.densePoints(parts[8], parts[9], 1):
		return errors.New("a node has no position")
	}
	return nil
}

// unwanted looks at the id where writers put it: first.
func (d *decoder) unwanted(raw []byte) bool {
	const idTag = 1 << 3
	if d.want == nil || d.out.Kind == osm.Node || len(raw) == 0 || raw[0] != idTag {
		return false
	}
	id, size := protowire.ConsumeVarint(raw[1:])
	return size > 0 && !d.want(int64(id), int64(id))
}

// unpackPair decodes two packed fields of equal length.
func (d *decoder) unpackPair(first, second []byte) (a, b []int64, ok bool) {
	numbers, firstOK := unpack(d.numbers[:0], first)
	n := len(numbers)
	d.numbers, ok = unpack(numbers, second)
	return d.numbers[:n], d.numbers[n:], firstOK && ok && len(d.numbers) == 2*n
}

func (d *decoder) objectTags(packedKeys, packedValues []byte) error {
	keys, values, ok := d.unpackPair(packedKeys, packedValues)
	if !ok {
		return errLengths
	}
	for i, key := range keys {
		if !d.isString(key) || !d.isString(values[i]) {
			return errString
		}
		d.out.Tags = append(d.out.Tags, osm.Tag{Key: uint32(key), Value: uint32(values[i])})
	}
	d.out.TagEnds = append(d.out.TagEnds, uint32(len(d.out.Tags)))
	return nil
}

func (d *decoder) objectMeta(info []byte) error {
	var head osm.Head
	fields := message{rest: info}
	for fields.next() {
		switch fields.number {
		case 1:
			head.Version = max(0, int32(fields.int()))
		case 2:
			head.Time = d.scale.seconds(fields.int())
		case 6:
			head.Deleted = d.tombstones && fields.int() == 0
		}
	}
	d.out.Versions = append(d.out.Versions, head.Version)
	d.out.Times = append(d.out.Times, head.Time)
	d.out.Deleted = append(d.out.Deleted, head.Deleted)
	return fields.err
}

func (d *decoder) objectRefs(refs []byte) error {
	var ok bool
	if d.out.Refs, ok = unpackDeltas(d.out.Refs, refs); !ok {
		return errMalformed
	}
	d.out.RefEnds = append(d.out.RefEnds, uint32(len(d.out.Refs)))
	return nil
}

func (d *decoder) objectMembers(packedRoles, refs, packedKinds []byte) error {
	if err := d.objectRefs(refs); err != nil {
		return err
	}
	roles, kinds, ok := d.unpackPair(packedRoles, packedKinds)
	if !ok || len(d.out.Roles)+len(roles) != len(d.out.Refs) {
		return errLengths
	}
	for i, role := range roles {
		if !d.isString(role) {
			return errString
		}
		if uint64(kinds[i]) > uint64(osm.Relation) {
			return errors.New("a relation has a member of an unknown type")
		}
		d.out.Roles = append(d.out.Roles, uint32(role))
		d.out.RefKinds = append(d.out.RefKinds, osm.Kind(kinds[i]))
	}
	return nil
}
