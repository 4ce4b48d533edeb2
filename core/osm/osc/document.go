package osc

import (
	"io"

	"freshet/core/osm"
)

// WriteOSM writes the objects that produce adds as OSM XML. That is not a diff, but it
// spells objects the same way.
func WriteOSM(out io.Writer, bounds osm.Box, produce func(add func(*osm.Block) error) error) error {
	text := appendAll(nil, `<?xml version="1.0" encoding="UTF-8"?>`, "\n", `<osm version="0.6" generator="Freshet" copyright="`, osm.Credit, "\">\n")
	text = appendBounds(text, bounds)
	err := produce(func(block *osm.Block) error {
		for i := range block.IDs {
			text = appendObject(text, block, i, false)
		}
		_, err := out.Write(text)
		text = text[:0]
		return err
	})
	if err == nil {
		_, err = out.Write(append(text, "</osm>\n"...))
	}
	return err
}

func appendBounds(dst []byte, box osm.Box) []byte {
	dst = osm.AppendDegrees(append(dst, ` <bounds minlat="`...), box.Min.Lat)
	dst = osm.AppendDegrees(append(dst, `" minlon="`...), box.Min.Lon)
	dst = osm.AppendDegrees(append(dst, `" maxlat="`...), box.Max.Lat)
	dst = osm.AppendDegrees(append(dst, `" maxlon="`...), box.Max.Lon)
	return append(dst, "\"/>\n"...)
}
