package layer

import (
	"math"
	"slices"

	"freshet/core/osm"
)

// part is one file's objects in some range of ids.
type part struct {
	osm.Span
	group int  // a file and its patches share one
	patch bool // its tombstones concern only its group
}

// parts pairs spans with the files that they are from.
func (s Stack) parts(spanOf func(file int) osm.Span) []part {
	parts, group := make([]part, 0, len(s)), 0
	for i, file := range s {
		if !file.Header.Patch {
			group = i
		}
		if span := spanOf(i); span.From < span.To {
			parts = append(parts, part{span, group, file.Header.Patch})
		}
	}
	return parts
}

func (p part) id() int64 { return p.Block.IDs[p.From] }

// newest merges sorted parts, lowest first, into the winning version of each object.
// It uses the parts up.
func newest(parts []part, tombstones bool) (merged osm.Spans) {
	for len(parts) > 0 {
		if first, limit := lowest(parts); limit > first.id() {
			first.take(limit, tombstones, &merged)
		} else if winner := settleTie(parts, limit); winner.Block != nil {
			winner.take(limit+1, tombstones, &merged)
		}
		parts = slices.DeleteFunc(parts, func(p part) bool { return p.From == p.To })
	}
	return merged
}

// lowest returns a part with the lowest id, and the lowest id of all the others.
func lowest(parts []part) (first *part, limit int64) {
	first, limit = &parts[0], math.MaxInt64
	for i := 1; i < len(parts); i++ {
		if p := &parts[i]; p.id() < first.id() {
			first, limit = p, first.id()
		} else {
			limit = min(limit, p.id())
		}
	}
	return first, limit
}

// take moves the first object, and those after it with ids below the limit, to the result.
func (p *part) take(limit int64, tombstones bool, merged *osm.Spans) {
	block, from := p.Block, p.From
	for p.From++; p.From < p.To && block.IDs[p.From] < limit; {
		p.From++
	}
	for i := from; i < p.From && (p.patch || !tombstones); i++ {
		if block.Deleted[i] {
			merged.Add(block, from, i)
			from = i + 1
		}
	}
	merged.Add(block, from, p.From)
}

// settleTie moves every part past an id, and returns the winner as it was, if there is one.
func settleTie(parts []part, id int64) (winner part) {
	settled := -1 // the group whose uppermost part has had its say
	for i := len(parts) - 1; i >= 0; i-- {
		p := parts[i]
		if p.id() != id {
			continue
		}
		parts[i].From++
		counts := p.group != settled && (!p.patch || !p.Block.Deleted[p.From])
		if counts && (winner.Block == nil || p.Block.Versions[p.From] > winner.Block.Versions[winner.From]) {
			winner = p
		}
		settled = p.group
	}
	return winner
}
