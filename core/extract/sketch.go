package extract

import (
	"encoding/json"

	"freshet/core/db"
	"freshet/core/osm/area"
)

// The detail of a stored sketch: enough for a map of many areas.
const sketchDetail = 60

// Sketch is an extract's area, roughly.
type Sketch struct {
	ID    int64
	Name  string
	Shape area.Sketch
}

func (c coverage) sketch() string {
	text, _ := json.Marshal(c.area.Sketch(sketchDetail)) // finite numbers
	return string(text)
}

func scanSketch(row db.Scanner) (sketch Sketch, err error) {
	var shape []byte
	if err := row.Scan(&sketch.ID, &sketch.Name, &shape); err != nil {
		return sketch, err
	}
	err = json.Unmarshal(shape, &sketch.Shape)
	return sketch, err
}
