package area

import (
	"cmp"
	"slices"

	"freshet/core/osm"
)

// grid answers most points with one lookup.
//
// A cell that no edge touches is wholly inside or outside. The other cells of a
// row form runs, and within that row each edge belongs to exactly one run. A
// ray cast eastwards from a point in a run thus needs only the run's own edges
// and the state of the clear cell that follows it.
type grid struct {
	origin         vertex
	xShift, yShift uint // a cell's sides are powers of two
	columns        int64
	cells          []uint16 // outside, inside, or firstRun plus an index of runs
	runs           []run
	edges          []uint32    // each an index of points, where the edge starts
	points         []osm.Point // ring after ring
}

type run struct {
	from, to   uint32 // its stretch of grid.edges
	eastInside bool
}

const (
	outside = iota
	inside
	firstRun
)

// The cells along a side. At most every other cell starts a run, so that the
// runs of the largest grid can be numbered in 16 bits.
const minSide, maxSide = 64, 256

func (g *grid) contains(p osm.Point) bool {
	v := vertexAt(p)
	cell := g.cells[g.row(v.y)*g.columns+g.column(v.x)]
	if cell < firstRun {
		return cell == inside
	}
	r := g.runs[cell-firstRun]
	in := r.eastInside
	for _, edge := range g.edges[r.from:r.to] {
		a, b := g.ends(edge)
		if a == v || b == v {
			return true
		}
		in = in != passesEast(a, b, v)
	}
	return in
}

func (g *grid) column(x int64) int64 { return (x - g.origin.x) >> (g.xShift & 63) }
func (g *grid) row(y int64) int64    { return (y - g.origin.y) >> (g.yShift & 63) }

func (g *grid) ends(edge uint32) (a, b vertex) {
	return vertexAt(g.points[edge]), vertexAt(g.points[edge+1])
}

// passage is the columns that an edge touches in one row.
type passage struct {
	edge        uint32
	first, last int64
}

func newGrid(parts []polygon, bounds osm.Box) *grid {
	g := &grid{origin: vertexAt(bounds.Min)}
	var all []uint32
	for _, r := range slices.Concat(parts...) {
		for n, v := range r {
			if n > 0 {
				all = append(all, uint32(len(g.points)-1))
			}
			g.points = append(g.points, v.point())
		}
	}
	corner := vertexAt(bounds.Max)
	g.chooseCells(parts, len(all), corner)
	rows := make([][]passage, g.row(corner.y)+1)
	for _, edge := range all {
		g.trace(edge, rows)
	}
	g.cells = make([]uint16, int64(len(rows))*g.columns)
	for row, passages := range rows {
		g.fill(int64(row), passages)
	}
	return g
}

// chooseCells gives more cells to more edges, but fewer rows where many tall
// edges would each be listed in all of them.
func (g *grid) chooseCells(parts []polygon, count int, corner vertex) {
	side := int64(min(max(count, minSide), maxSide))
	var climb int64
	for a, b := range edges(parts...) {
		climb += max(a.y-b.y, b.y-a.y)
	}
	for g.column(corner.x) >= side {
		g.xShift++
	}
	for g.row(corner.y) >= side || climb>>g.yShift > int64(8*count)+8*side {
		g.yShift++
	}
	g.columns = g.column(corner.x) + 1
}

// trace adds an edge to the rows it passes, a unit wider than it is, which
// makes up for the rounding of the division.
func (g *grid) trace(edge uint32, rows [][]passage) {
	a, b := g.ends(edge)
	if a.y > b.y {
		a, b = b, a
	}
	for row := g.row(a.y); row <= g.row(b.y); row++ {
		enter, leave := a.x, b.x
		if a.y != b.y {
			south := g.origin.y + row<<g.yShift
			north := south + 1<<g.yShift - 1
			enter = a.x + (b.x-a.x)*(max(south, a.y)-a.y)/(b.y-a.y)
			leave = a.x + (b.x-a.x)*(min(north, b.y)-a.y)/(b.y-a.y)
		}
		first, last := g.column(min(enter, leave)-1), g.column(max(enter, leave)+1)
		rows[row] = append(rows[row], passage{edge, max(first, 0), min(last, g.columns-1)})
	}
}

// fill sets a row's cells from east to west, tracking whether the row's
// southern line is inside.
func (g *grid) fill(row int64, passages []passage) {
	cells := g.cells[row*g.columns:][:g.columns]
	south := g.origin.y + row<<g.yShift
	slices.SortFunc(passages, func(a, b passage) int { return cmp.Compare(b.last, a.last) })
	for in := false; len(passages) > 0; {
		r := run{from: uint32(len(g.edges)), eastInside: in}
		first, last := passages[0].first, passages[0].last
		for ; len(passages) > 0 && passages[0].last >= first-1; passages = passages[1:] {
			first = min(first, passages[0].first)
			g.edges = append(g.edges, passages[0].edge)
			if a, b := g.ends(passages[0].edge); (a.y > south) != (b.y > south) {
				in = !in
			}
		}
		r.to = uint32(len(g.edges))
		paint(cells[first:last+1], uint16(firstRun+len(g.runs)))
		g.runs = append(g.runs, r)
		if in { // then a further run lies to the west, since rings are closed
			paint(cells[passages[0].last+1:first], inside)
		}
	}
}

func paint(cells []uint16, value uint16) {
	for n := range cells {
		cells[n] = value
	}
}
