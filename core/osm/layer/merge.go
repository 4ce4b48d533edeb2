package layer

import (
	"math"
	"slices"

	"freshet/core/osm"
)

// newest merges sorted parts, lowest layer first, into the winning version of
// each object. It uses the parts up.
func newest(parts []osm.Span, tombstones bool) osm.Spans {
	var merged osm.Spans
	for parts = dropEmpty(parts); len(parts) > 0; parts = dropEmpty(parts) {
		winner, limit := lead(parts)
		block, from := winner.Block, winner.From
		// Everything before the next id of another part has no rival.
		for winner.From++; winner.From < winner.To && block.IDs[winner.From] < limit; {
			winner.From++
		}
		for i := from; i < winner.From && !tombstones; i++ {
			if block.Deleted[i] {
				merged.Add(block, from, i)
				from = i + 1
			}
		}
		merged.Add(block, from, winner.From)
	}
	return merged
}

// lead finds the part that wins the lowest id, and moves its rivals past that
// id. It also returns an id below which no other part has anything left.
func lead(parts []osm.Span) (winner *osm.Span, limit int64) {
	winner, limit = &parts[0], math.MaxInt64
	for i := 1; i < len(parts); i++ {
		part := &parts[i]
		switch id, lowest := part.Block.IDs[part.From], winner.Block.IDs[winner.From]; {
		case id < lowest:
			winner, limit = part, min(limit, lowest)
		case id > lowest:
			limit = min(limit, id)
		default:
			if part.Block.Versions[part.From] >= winner.Block.Versions[winner.From] {
				winner, part = part, winner
			}
			part.From++
			limit = min(limit, id)
		}
	}
	return winner, limit
}

func dropEmpty(parts []osm.Span) []osm.Span {
	return slices.DeleteFunc(parts, func(part osm.Span) bool { return part.From == part.To })
}
