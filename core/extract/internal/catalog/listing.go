package catalog

import (
	"context"
	"encoding/json"
	"slices"

	"freshet/core/db"
	"freshet/core/osm/area"
)

// A chunk has at most so many rows, and so many bytes of outlines unless one is larger.
const chunkRows, chunkBytes = 100, 64 << 10

const inChunk = matchesFilter + ` AND t.id BETWEEN $3 AND $4`

// Each visits the matching extracts, oldest first, each with the WKT of its area. It holds
// one small chunk of them at a time, and no database connection while it calls back, so the
// caller may be as slow as it likes. Each extract is as it was when its chunk was read.
func (c *Catalog) Each(ctx context.Context, filter Filter, visit func(e Extract, coverage string) error) error {
	return c.chunks(ctx, filter, "coverage", func(outlines []outline, args ...any) error {
		extracts, err := c.Where(ctx, inChunk, args...)
		for _, e := range extracts {
			if i := slices.IndexFunc(outlines, func(o outline) bool { return o.ID == e.ID }); i >= 0 && err == nil {
				err = visit(e, outlines[i].Text)
			}
		}
		return err
	})
}

// Sketch is an extract's area, roughly.
type Sketch struct {
	ID    int64
	Name  string
	Shape area.Sketch
}

// EachSketch is Each for rough outlines.
func (c *Catalog) EachSketch(ctx context.Context, filter Filter, visit func(Sketch) error) error {
	return c.chunks(ctx, filter, "sketch", func(outlines []outline, _ ...any) error {
		for _, o := range outlines {
			sketch := Sketch{ID: o.ID, Name: o.Name}
			if err := json.Unmarshal([]byte(o.Text), &sketch.Shape); err != nil {
				return err
			}
			if err := visit(sketch); err != nil {
				return err
			}
		}
		return nil
	})
}

type outline struct {
	ID         int64
	Name, Text string
}

type rowSize struct{ ID, Bytes int64 }

// chunks reads a column of outlines a chunk at a time. use also gets the arguments of inChunk.
func (c *Catalog) chunks(ctx context.Context, filter Filter, column string, use func([]outline, ...any) error) error {
	for last := int64(0); ; {
		following, args := visible(ctx, matchesFilter+` AND id > $3`, filter.ID, filter.Name, last, chunkRows)
		sizes, err := db.All[rowSize](ctx, c.DB, `SELECT id, octet_length(`+column+`) AS bytes FROM tasks t WHERE `+following+` ORDER BY id LIMIT $4`, args...)
		if err != nil || len(sizes) == 0 {
			return err
		}
		for len(sizes) > 0 {
			n := chunkLength(sizes)
			args := []any{filter.ID, filter.Name, sizes[0].ID, sizes[n-1].ID}
			condition, visibleArgs := visible(ctx, inChunk, args...)
			outlines, err := db.All[outline](ctx, c.DB, `SELECT id, name, `+column+` AS text FROM tasks t WHERE `+condition+` ORDER BY id`, visibleArgs...)
			if err == nil {
				err = use(outlines, args...)
			}
			if err != nil {
				return err
			}
			last, sizes = sizes[n-1].ID, sizes[n:]
		}
	}
}

func chunkLength(sizes []rowSize) int {
	var total int64
	for i, size := range sizes {
		total += size.Bytes
		if i > 0 && total > chunkBytes {
			return i
		}
	}
	return len(sizes)
}
