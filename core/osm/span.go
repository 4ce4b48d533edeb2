package osm

import (
	"cmp"
	"slices"
)

// Span is the objects From up to, but not including, To of a block.
type Span struct {
	Block    *Block
	From, To int
}

// All returns the span of all of b.
func (b *Block) All() Span { return Span{b, 0, b.Len()} }

// At returns the span of object i alone.
func (b *Block) At(i int) Span { return Span{b, i, i + 1} }

// IDs returns the ids of the span's objects.
func (s Span) IDs() []int64 { return s.Block.IDs[s.From:s.To] }

// Between returns the part of a sorted span whose ids lie from first to last.
func (s Span) Between(first, last int64) Span {
	from, to := between(s.IDs(), first, last)
	return Span{s.Block, s.From + from, s.From + to}
}

// Find calls found with the place in the block of each of the ids that the span
// holds. Both must be sorted.
func (s Span) Find(ids []int64, found func(i int)) {
	own := s.IDs()
	if len(own) == 0 {
		return
	}
	from, to := between(ids, own[0], own[len(own)-1])
	for _, id := range ids[from:to] {
		if i, ok := slices.BinarySearch(own, id); ok {
			found(s.From + i)
		}
	}
}

func between(ids []int64, first, last int64) (from, to int) {
	from, _ = slices.BinarySearch(ids, first)
	to, found := slices.BinarySearch(ids, last)
	if found {
		to++
	}
	return from, to
}

// Spans is a sequence of objects that stay where they are.
type Spans []Span

// Add appends objects, joining them to the last span if they follow it.
func (s *Spans) Add(block *Block, from, to int) {
	if from == to {
		return
	}
	if n := len(*s); n > 0 && (*s)[n-1].Block == block && (*s)[n-1].To == from {
		(*s)[n-1].To = to
		return
	}
	*s = append(*s, Span{block, from, to})
}

// Gather copies the objects, which must have all their columns, into a block
// of their own that holds only the strings they use.
func (s Spans) Gather(kind Kind) *Block {
	out := &Block{Kind: kind}
	out.Gather(s)
	return out
}

// Gather appends copies of the spans' objects to b.
func (b *Block) Gather(spans Spans) {
	b.reserve(spans)
	moved := map[*Block][]uint32{} // by string of a source block: its index here, plus one
	mover := func(from *Block) func(uint32) uint32 {
		if moved[from] == nil {
			moved[from] = make([]uint32, from.Strings.Len())
		}
		places := moved[from]
		return func(i uint32) uint32 {
			if places[i] == 0 {
				places[i] = b.Strings.Add(from.Strings.At(i)) + 1
			}
			return places[i] - 1
		}
	}
	for _, span := range spans {
		b.appendSpan(span, mover(span.Block))
	}
	// Roles come last, so that the order of the strings does not depend on where spans end.
	for i := 0; i < len(spans) && b.Kind == Relation; i++ {
		from, move := spans[i].Block, mover(spans[i].Block)
		for _, role := range from.Roles[start(from.RefEnds, spans[i].From):start(from.RefEnds, spans[i].To)] {
			b.Roles = append(b.Roles, move(role))
		}
	}
}

func (b *Block) reserve(spans Spans) {
	var objects, tags, refs int
	for _, s := range spans {
		objects += s.To - s.From
		tags += int(start(s.Block.TagEnds, s.To) - start(s.Block.TagEnds, s.From))
		if b.Kind != Node {
			refs += int(start(s.Block.RefEnds, s.To) - start(s.Block.RefEnds, s.From))
		}
	}
	b.IDs, b.Versions = slices.Grow(b.IDs, objects), slices.Grow(b.Versions, objects)
	b.Times, b.Deleted = slices.Grow(b.Times, objects), slices.Grow(b.Deleted, objects)
	b.TagEnds, b.Tags = slices.Grow(b.TagEnds, objects), slices.Grow(b.Tags, tags)
	if b.Kind == Node {
		b.Points = slices.Grow(b.Points, objects)
	} else {
		b.RefEnds, b.Refs = slices.Grow(b.RefEnds, objects), slices.Grow(b.Refs, refs)
	}
}

func (b *Block) appendSpan(s Span, move func(uint32) uint32) {
	from := s.Block
	b.IDs = append(b.IDs, from.IDs[s.From:s.To]...)
	b.Versions = append(b.Versions, from.Versions[s.From:s.To]...)
	b.Times = append(b.Times, from.Times[s.From:s.To]...)
	b.Deleted = append(b.Deleted, from.Deleted[s.From:s.To]...)

	first, last := start(from.TagEnds, s.From), start(from.TagEnds, s.To)
	b.TagEnds = appendShifted(b.TagEnds, from.TagEnds[s.From:s.To], uint32(len(b.Tags))-first)
	for _, tag := range from.Tags[first:last] {
		b.Tags = append(b.Tags, Tag{move(tag.Key), move(tag.Value)})
	}
	if b.Kind == Node {
		b.Points = append(b.Points, from.Points[s.From:s.To]...)
		return
	}

	first, last = start(from.RefEnds, s.From), start(from.RefEnds, s.To)
	b.RefEnds = appendShifted(b.RefEnds, from.RefEnds[s.From:s.To], uint32(len(b.Refs))-first)
	b.Refs = append(b.Refs, from.Refs[first:last]...)
	if b.Kind == Relation {
		b.RefKinds = append(b.RefKinds, from.RefKinds[first:last]...)
	}
}

// appendShifted relies on unsigned wrap-around for a shift towards zero.
func appendShifted(dst, ends []uint32, shift uint32) []uint32 {
	for _, end := range ends {
		dst = append(dst, end+shift)
	}
	return dst
}

// Newest returns the highest version of each object in the blocks, by rising
// id, tombstones included. Of equal versions the later wins, as in osmium.
func Newest(blocks ...*Block) Spans { return winners(blocks, true) }

// Last is Newest with no regard for versions: the later always wins.
func Last(blocks ...*Block) Spans { return winners(blocks, false) }

func winners(blocks []*Block, byVersion bool) Spans {
	type row struct {
		id                int64
		version, block, i int32
	}
	var rows []row
	for n, block := range blocks {
		for i, id := range block.IDs {
			rows = append(rows, row{id, block.Versions[i], int32(n), int32(i)})
		}
	}
	slices.SortFunc(rows, func(a, b row) int {
		switch {
		case a.id != b.id:
			return cmp.Compare(a.id, b.id)
		case byVersion && a.version != b.version:
			return cmp.Compare(a.version, b.version)
		}
		return cmp.Or(cmp.Compare(a.block, b.block), cmp.Compare(a.i, b.i))
	})
	var newest Spans
	for n, r := range rows {
		if n+1 == len(rows) || rows[n+1].id != r.id {
			newest.Add(blocks[r.block], int(r.i), int(r.i)+1)
		}
	}
	return newest
}

// Batch is a block of each kind, indexed by Kind.
type Batch [3]*Block

// NewBatch returns a batch of empty blocks.
func NewBatch() Batch {
	return Batch{{Kind: Node}, {Kind: Way}, {Kind: Relation}}
}

// Len returns the number of objects of all kinds.
func (b Batch) Len() int { return b[Node].Len() + b[Way].Len() + b[Relation].Len() }

// Footprint estimates the bytes of memory that the batch takes.
func (b Batch) Footprint() int {
	return b[Node].Footprint() + b[Way].Footprint() + b[Relation].Footprint()
}

// Merge returns the newest version of each object in the batches, sorted.
func Merge(batches ...Batch) Batch { return merge(batches, Newest) }

// MergeInOrder returns the last state of each object in the batches, sorted.
func MergeInOrder(batches ...Batch) Batch { return merge(batches, Last) }

func merge(batches []Batch, choose func(...*Block) Spans) Batch {
	var merged Batch
	for _, kind := range Kinds {
		blocks := make([]*Block, len(batches))
		for i, batch := range batches {
			blocks[i] = batch[kind]
		}
		merged[kind] = choose(blocks...).Gather(kind)
	}
	return merged
}
