package shapes

import (
	"encoding/binary"
	"math"
)

// The geometry types of well-known binary.
const (
	wkbPoint = iota + 1
	wkbLineString
	wkbPolygon
	wkbMultiPoint
	wkbMultiLineString
	wkbMultiPolygon
	wkbCollection
	wkbCircularString
	wkbCompoundCurve
	wkbCurvePolygon
	wkbMultiCurve
	wkbMultiSurface
)

// The flags that PostGIS adds to a type. The standard adds 1000 for Z and 2000 for M.
const (
	wkbHasZ    = 1 << 31
	wkbHasM    = 1 << 30
	wkbHasSRID = 1 << 29
)

var errShortWKB = invalid("the WKB geometry ends early: copy the whole value")

// wkbParser reads standard and extended well-known binary. After an error it reads only zeros.
type wkbParser struct {
	*reader
	rest  []byte
	err   error
	order binary.ByteOrder
	size  int // the bytes of a position
	srid  int
}

func startsAsWKB(data []byte) bool {
	p := wkbParser{rest: data}
	p.header()
	return p.err == nil && len(p.rest) >= 4
}

func (r *reader) wkb(data []byte) error {
	return r.in(func() (system, error) {
		p := wkbParser{reader: r, rest: data}
		if p.geometry(0); len(p.rest) > 0 {
			p.fail(invalid("the WKB geometry has %d bytes too many", len(p.rest)))
		}
		return srid(p.srid), p.err
	})
}

func (p *wkbParser) header() (kind int) {
	order := p.take(1)[0]
	if p.order = binary.ByteOrder(binary.BigEndian); order == 1 {
		p.order = binary.LittleEndian
	}
	code := p.uint32()
	plain := int(code &^ (wkbHasZ | wkbHasM | wkbHasSRID))
	p.size = 16
	if code&wkbHasZ != 0 || plain/1000%2 == 1 {
		p.size += 8
	}
	if code&wkbHasM != 0 || plain >= 2000 {
		p.size += 8
	}
	if code&wkbHasSRID != 0 {
		p.srid = int(int32(p.uint32()))
	}
	if kind = plain % 1000; order > 1 || plain >= 4000 || kind < wkbPoint || kind > wkbMultiSurface {
		p.fail(invalid("the WKB geometry has the type %d, which is not a polygon", plain))
	}
	return kind
}

func (p *wkbParser) geometry(depth int) {
	if depth > maxDepth {
		p.fail(errTooDeep)
	}
	switch kind := p.header(); kind {
	case wkbPoint:
		p.take(p.size)
		p.hasPoints = true
	case wkbLineString, wkbCircularString, wkbCompoundCurve:
		p.lines = append(p.lines, Polygon{p.curve(kind)})
	case wkbMultiLineString, wkbMultiCurve:
		p.lines = append(p.lines, p.curves())
	case wkbCurvePolygon:
		p.Polygons = append(p.Polygons, p.curves())
	case wkbPolygon:
		var rings Polygon
		p.each(func() { rings = append(rings, p.line()) })
		p.Polygons = append(p.Polygons, rings)
	default:
		p.each(func() { p.geometry(depth + 1) })
	}
}

func (p *wkbParser) curves() (curves Polygon) {
	p.each(func() { curves = append(curves, p.curve(p.header())) })
	return curves
}

func (p *wkbParser) curve(kind int) (line Line) {
	if kind != wkbCompoundCurve {
		return p.straight(kind)
	}
	p.each(func() { line = append(line, p.straight(p.header())...) })
	return line
}

func (p *wkbParser) straight(kind int) Line {
	if kind != wkbLineString {
		p.fail(errCurved)
	}
	return p.line()
}

func (p *wkbParser) line() (line Line) {
	p.each(func() { line = append(line, positionAt(p.take(p.size), p.order)) })
	return line
}

// each reads a count, and then as many items.
func (p *wkbParser) each(item func()) {
	for left := p.uint32(); left > 0 && p.err == nil; left-- {
		item()
		p.fail(p.count(1))
	}
}

func (p *wkbParser) uint32() uint32 { return p.order.Uint32(p.take(4)) }

func (p *wkbParser) take(size int) (taken []byte) {
	if len(p.rest) < size {
		p.fail(errShortWKB)
	}
	if p.err != nil {
		return make([]byte, size)
	}
	taken, p.rest = p.rest[:size], p.rest[size:]
	return taken
}

func (p *wkbParser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func positionAt(data []byte, order binary.ByteOrder) Position {
	return Position{math.Float64frombits(order.Uint64(data)), math.Float64frombits(order.Uint64(data[8:]))}
}
