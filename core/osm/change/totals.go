package change

import (
	"math"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/geo"

	"freshet/core/osm"
	"freshet/core/osm/feature"
	"freshet/core/osm/filter"
)

// All is the key of the total over every change, whatever its themes.
const All = "all"

// Total adds up the changes of one theme. An object whose tags bring it into the theme
// counts as added. Entering and leaving count apart, since nobody mapped or removed that.
type Total struct {
	Added         int64 `json:"added"`
	Changed       int64 `json:"changed"`
	Removed       int64 `json:"removed"`
	Entered       int64 `json:"entered"`
	Left          int64 `json:"left"`
	MetresAdded   int64 `json:"metresAdded"`
	MetresRemoved int64 `json:"metresRemoved"`
}

// Objects returns how many objects the total is of.
func (t Total) Objects() int64 { return t.Added + t.Changed + t.Removed + t.Entered + t.Left }

// Totals has All, and each theme in which something changed.
type Totals map[string]Total

func total(changes []Change) Totals {
	totals := Totals{All: totalOf(changes, (*Object).Exists)}
	for n, theme := range filter.Themes {
		if t := totalOf(changes, func(o *Object) bool { return o.Themes&(1<<n) != 0 }); t.Objects() > 0 {
			totals[theme.Name] = t
		}
	}
	return totals
}

func totalOf(changes []Change, counts func(*Object) bool) (t Total) {
	var lines []linePair
	for i := range changes {
		c := &changes[i]
		was, is := counts(&c.Old), counts(&c.New)
		switch {
		case !was && !is:
			continue
		case c.Action == Entered:
			t.Entered++
			continue
		case c.Action == Left:
			t.Left++
			continue
		case !was:
			t.Added++
		case !is:
			t.Removed++
		default:
			t.Changed++
		}
		if pair := (linePair{lineOf(&c.Old, was), lineOf(&c.New, is)}); pair.old != nil || pair.new != nil {
			lines = append(lines, pair)
		}
	}
	t.MetresAdded, t.MetresRemoved = metres(lines)
	return t
}

// linePair is the points of a way before and after.
type linePair struct{ old, new []osm.Point }

func lineOf(o *Object, counts bool) []osm.Point {
	if counts && o.Shape != nil && o.Shape.Type == feature.LineString {
		return o.Shape.Points
	}
	return nil
}

// metres passes over the segments that some way has both before and after, so that splitting or
// joining ways counts as nothing. Of the rest each way counts by what it grew or shrank, so
// that a road that is drawn more exactly is not taken for a new one.
func metres(lines []linePair) (added, removed int64) {
	before, after := map[segment]bool{}, map[segment]bool{}
	for _, line := range lines {
		for i := 1; i < len(line.old); i++ {
			before[segmentAt(line.old, i)] = true
		}
		for i := 1; i < len(line.new); i++ {
			after[segmentAt(line.new, i)] = true
		}
	}
	var grown, shrunk float64
	for _, line := range lines {
		growth := lengthWithout(line.new, before) - lengthWithout(line.old, after)
		grown, shrunk = grown+max(0, growth), shrunk+max(0, -growth)
	}
	return int64(math.Round(grown)), int64(math.Round(shrunk))
}

// segment has its ends in a fixed order, since a way may be reversed.
type segment [2]osm.Point

func segmentAt(line []osm.Point, end int) segment {
	a, b := line[end-1], line[end]
	if a.Lon > b.Lon || a.Lon == b.Lon && a.Lat > b.Lat {
		a, b = b, a
	}
	return segment{a, b}
}

func lengthWithout(line []osm.Point, skipped map[segment]bool) (length float64) {
	degrees := func(p osm.Point) orb.Point {
		return orb.Point{float64(p.Lon) / osm.Degree, float64(p.Lat) / osm.Degree}
	}
	for i := 1; i < len(line); i++ {
		if s := segmentAt(line, i); !skipped[s] {
			length += geo.DistanceHaversine(degrees(s[0]), degrees(s[1]))
		}
	}
	return length
}
