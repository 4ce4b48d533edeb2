package export

import (
	"io"
	"os"
	"strconv"
	"time"

	"freshet/core/osm"
	"freshet/core/osm/feature"
)

// geoJSON writes one FeatureCollection, with a feature on each line.
type geoJSON struct {
	out         io.Writer
	hasFeatures bool
}

func startGeoJSON(file *os.File, _ time.Time) (writer, error) {
	_, err := file.WriteString(`{"type":"FeatureCollection","attribution":"` + osm.Credit + `","features":[`)
	return &geoJSON{out: file}, err
}

func (g *geoJSON) newSink() feature.Sink { return &geoJSONSink{file: g} }

func (g *geoJSON) finish() error {
	_, err := io.WriteString(g.out, "\n]}\n")
	return err
}

func (g *geoJSON) close() error { return nil }

type geoJSONSink struct {
	file *geoJSON
	tags feature.Row
	text []byte // features, each after a comma
}

func (s *geoJSONSink) Add(f *feature.Feature) {
	text := s.text
	text = append(text, ",\n"+`{"type":"Feature","properties":{"osm_type":"`...)
	text = append(append(text, f.Block.Kind.String()...), `","osm_id":`...)
	text = strconv.AppendInt(text, f.Block.IDs[f.Index], 10)
	s.tags.Read(f)
	for column := range s.tags.Filled.All() {
		text = append(append(append(text, `,"`...), feature.Columns[column]...), `":`...)
		if column == feature.OtherTags {
			text = append(text, s.tags.Values[column]...)
		} else {
			text = feature.AppendQuoted(text, s.tags.Values[column])
		}
	}
	s.text = append(f.AppendGeoJSON(append(text, `},"geometry":`...)), '}')
}

func (s *geoJSONSink) Flush() error {
	text := s.text
	if len(text) == 0 {
		return nil
	}
	if !s.file.hasFeatures {
		text, s.file.hasFeatures = text[len(","):], true
	}
	s.text = s.text[:0]
	_, err := s.file.out.Write(text)
	return err
}
