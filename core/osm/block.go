package osm

import (
	"bytes"
	"slices"
)

// Block holds objects of one kind in parallel columns, so that a million
// objects cost a dozen allocations and nothing for the collector to scan.
//
// A reader that was asked for only some columns leaves the others empty.
type Block struct {
	Kind     Kind
	IDs      []int64
	Versions []int32 // 0 if unknown
	Times    []int64 // Unix seconds, 0 if unknown
	Deleted  []bool  // a tombstone has an id, a version and a time, and no content
	Points   []Point // nodes only

	TagEnds []uint32 // object i owns Tags[TagEnds[i-1]:TagEnds[i]]
	Tags    []Tag

	RefEnds  []uint32 // ways and relations; divides the next three as TagEnds does Tags
	Refs     []int64  // a way's nodes, a relation's members
	RefKinds []Kind   // relations only
	Roles    []uint32 // relations only; indexes into Strings

	Strings Strings
}

// Tag is a key and a value, as indexes into its block's Strings.
type Tag struct{ Key, Value uint32 }

// Head is the part of an object that has a fixed size.
type Head struct {
	ID      int64
	Version int32
	Time    int64
	Deleted bool
	Point   Point
}

// Len returns the number of objects.
func (b *Block) Len() int { return len(b.IDs) }

// Head returns the fixed part of object i.
func (b *Block) Head(i int) Head {
	head := Head{ID: b.IDs[i], Version: b.Versions[i], Time: b.Times[i], Deleted: b.Deleted[i]}
	if b.Kind == Node {
		head.Point = b.Points[i]
	}
	return head
}

// Add completes an object. Its tags and references are those appended to the
// columns since the object before it.
func (b *Block) Add(head Head) {
	b.IDs = append(b.IDs, head.ID)
	b.Versions = append(b.Versions, head.Version)
	b.Times = append(b.Times, head.Time)
	b.Deleted = append(b.Deleted, head.Deleted)
	b.TagEnds = append(b.TagEnds, uint32(len(b.Tags)))
	if b.Kind == Node {
		b.Points = append(b.Points, head.Point)
	} else {
		b.RefEnds = append(b.RefEnds, uint32(len(b.Refs)))
	}
}

// Reset empties b for objects of the given kind, and keeps its memory.
func (b *Block) Reset(kind Kind) {
	*b = Block{
		Kind: kind, IDs: b.IDs[:0], Versions: b.Versions[:0], Times: b.Times[:0], Deleted: b.Deleted[:0],
		Points: b.Points[:0], TagEnds: b.TagEnds[:0], Tags: b.Tags[:0],
		RefEnds: b.RefEnds[:0], Refs: b.Refs[:0], RefKinds: b.RefKinds[:0], Roles: b.Roles[:0],
		Strings: Strings{text: b.Strings.text[:0], ends: b.Strings.ends[:0]},
	}
}

// TagsOf returns the tags of object i.
func (b *Block) TagsOf(i int) []Tag {
	return b.Tags[start(b.TagEnds, i):b.TagEnds[i]]
}

// RefsOf returns the nodes of way i or the member ids of relation i.
func (b *Block) RefsOf(i int) []int64 {
	return b.Refs[start(b.RefEnds, i):b.RefEnds[i]]
}

// RefKind returns the kind of the object that Refs[n] names.
func (b *Block) RefKind(n int) Kind {
	if b.Kind == Relation {
		return b.RefKinds[n]
	}
	return Node
}

// AnyRef reports whether match accepts a node of way i or a member of relation i.
func (b *Block) AnyRef(i int, match func(Kind, int64) bool) bool {
	for n := int(start(b.RefEnds, i)); n < int(b.RefEnds[i]); n++ {
		if match(b.RefKind(n), b.Refs[n]) {
			return true
		}
	}
	return false
}

// MembersOf returns the members of relation i.
func (b *Block) MembersOf(i int) (ids []int64, kinds []Kind, roles []uint32) {
	from, to := start(b.RefEnds, i), b.RefEnds[i]
	return b.Refs[from:to], b.RefKinds[from:to], b.Roles[from:to]
}

// HasTag reports whether object i has the given tag.
func (b *Block) HasTag(i int, key, value string) bool {
	return slices.ContainsFunc(b.TagsOf(i), func(tag Tag) bool {
		return string(b.Strings.At(tag.Key)) == key && string(b.Strings.At(tag.Value)) == value
	})
}

// Same reports whether object i of b and object j of other, a block of the
// same kind, are equal in every respect.
func (b *Block) Same(i int, other *Block, j int) bool {
	sameText := func(s, t uint32) bool { return bytes.Equal(b.Strings.At(s), other.Strings.At(t)) }
	sameTag := func(s, t Tag) bool { return sameText(s.Key, t.Key) && sameText(s.Value, t.Value) }
	if b.Head(i) != other.Head(j) || !slices.EqualFunc(b.TagsOf(i), other.TagsOf(j), sameTag) {
		return false
	}
	if b.Kind != Relation {
		return b.Kind == Node || slices.Equal(b.RefsOf(i), other.RefsOf(j))
	}
	ids, kinds, roles := b.MembersOf(i)
	otherIDs, otherKinds, otherRoles := other.MembersOf(j)
	return slices.Equal(ids, otherIDs) && slices.Equal(kinds, otherKinds) && slices.EqualFunc(roles, otherRoles, sameText)
}

// Footprint estimates the bytes of memory that b's content takes.
func (b *Block) Footprint() int {
	return 33*len(b.IDs) + 8*len(b.Tags) + 8*len(b.Refs) + 5*len(b.Roles) + len(b.Strings.text) + 4*b.Strings.Len()
}

func start(ends []uint32, i int) uint32 {
	if i == 0 {
		return 0
	}
	return ends[i-1]
}

// Strings is a block's string table. It may hold a string more than once.
type Strings struct {
	text []byte
	ends []uint32
}

// Len returns the number of strings.
func (s *Strings) Len() int { return len(s.ends) }

// At returns string i, which the caller must not change.
func (s *Strings) At(i uint32) []byte {
	return s.text[start(s.ends, int(i)):s.ends[i]]
}

// Add copies text into the table and returns its index.
func (s *Strings) Add(text []byte) uint32 {
	s.text = append(s.text, text...)
	s.ends = append(s.ends, uint32(len(s.text)))
	return uint32(len(s.ends) - 1)
}

// Append copies one object to the end. Gather is for many: it takes time for
// each string of the block that it copies from.
func (b *Block) Append(from *Block, i int) {
	copyString := func(index uint32) uint32 { return b.Strings.Add(from.Strings.At(index)) }
	for _, tag := range from.TagsOf(i) {
		b.Tags = append(b.Tags, Tag{Key: copyString(tag.Key), Value: copyString(tag.Value)})
	}
	if from.Kind != Node {
		b.Refs = append(b.Refs, from.RefsOf(i)...)
	}
	if from.Kind == Relation {
		_, kinds, roles := from.MembersOf(i)
		b.RefKinds = append(b.RefKinds, kinds...)
		for _, role := range roles {
			b.Roles = append(b.Roles, copyString(role))
		}
	}
	b.Add(from.Head(i))
}
