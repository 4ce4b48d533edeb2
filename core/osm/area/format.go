package area

import (
	"fmt"
	"strconv"
	"strings"

	"freshet/core/osm"
)

// String returns the form to store, from which Load makes the same area again:
// "west,south,east,north" for a box, and otherwise WKT.
func (a *Area) String() string {
	if !a.isBox {
		return a.WKT()
	}
	text := vertexAt(a.boxes[0].Min).append(nil, ",")
	return string(vertexAt(a.boxes[len(a.boxes)-1].Max).append(append(text, ','), ","))
}

// WKT returns the area as a POLYGON or, if it has several parts, a MULTIPOLYGON.
func (a *Area) WKT() string {
	if len(a.parts) == 1 {
		return string(appendPolygon([]byte("POLYGON"), a.parts[0]))
	}
	return string(appendList([]byte("MULTIPOLYGON"), a.parts, appendPolygon))
}

func appendPolygon(dst []byte, p polygon) []byte {
	return appendList(dst, p, func(dst []byte, r ring) []byte {
		return appendList(dst, r, func(dst []byte, v vertex) []byte { return v.append(dst, " ") })
	})
}

func appendList[T any](dst []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	dst = append(dst, '(')
	for n, item := range items {
		if n > 0 {
			dst = append(dst, ',')
		}
		dst = appendItem(dst, item)
	}
	return append(dst, ')')
}

// Poly returns the area in the polygon filter format of Osmosis, which osmium
// and osmconvert read too.
func (a *Area) Poly(name string) []byte {
	// The name must stay one line that no reader takes for anything else.
	if name = strings.Join(strings.Fields(name), "_"); name == "" || isEnd(name) {
		name = "area"
	}
	text, label := []byte(name+"\n"), 0
	for _, part := range a.parts {
		for n, r := range part {
			if n > 0 {
				text = append(text, '!')
			}
			label++
			text = fmt.Appendln(text, label)
			for _, v := range r {
				text = append(v.append(append(text, "   "...), "   "), '\n')
			}
			text = append(text, "END\n"...)
		}
	}
	return append(text, "END\n"...)
}

func (v vertex) append(dst []byte, separator string) []byte {
	dst = strconv.AppendFloat(dst, float64(v.x)/osm.Degree, 'f', -1, 64)
	return osm.AppendDegrees(append(dst, separator...), int32(v.y))
}

// String names the place for a message.
func (v vertex) String() string { return "longitude " + string(v.append(nil, ", latitude ")) }
