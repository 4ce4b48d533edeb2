package pbf

import (
	"context"

	"freshet/core/osm"
)

// Compare reports the differences that lead from one file to another.
func Compare(ctx context.Context, before, after *File, report Report) error {
	if err := after.Survey(ctx); err != nil {
		return err
	}
	if err := before.Survey(ctx); err != nil {
		return err
	}
	for _, kind := range osm.Kinds {
		old, next := newCursor(before, kind), newCursor(after, kind)
		if err := compareKind(ctx, old, next, report); err != nil {
			return err
		}
	}
	return nil
}

func compareKind(ctx context.Context, old, next *cursor, report Report) (err error) {
	for err == nil {
		hasOld, hasNext := old.fill(ctx, &err), next.fill(ctx, &err)
		switch {
		case err != nil, !hasOld && !hasNext:
			return err
		case !hasNext || hasOld && old.id() < next.id():
			err = report(Change{Action: osm.Delete, Before: old.block.At(old.i)})
			old.i++
		case !hasOld || next.id() < old.id():
			err = report(Change{Action: osm.Create, After: next.block.At(next.i)})
			next.i++
		default:
			if !old.block.Same(old.i, &next.block, next.i) {
				err = report(Change{osm.Modify, old.block.At(old.i), next.block.At(next.i)})
			}
			old.i++
			next.i++
		}
	}
	return err
}

// cursor walks the objects of one kind in a file.
type cursor struct {
	file  *File
	rest  []Extent
	block osm.Block
	i     int
}

func newCursor(file *File, kind osm.Kind) *cursor {
	return &cursor{file: file, rest: file.layout[kind], block: osm.Block{Kind: kind}}
}

// fill reports whether an object is left, reading the next block if it must.
func (c *cursor) fill(ctx context.Context, err *error) bool {
	if c.i < c.block.Len() {
		return true
	}
	if len(c.rest) == 0 || *err != nil {
		return false
	}
	if *err = ctx.Err(); *err == nil {
		*err = c.file.Read(c.block.Kind, c.rest[0].Frame, Whole, &c.block)
	}
	c.rest, c.i = c.rest[1:], 0
	return true
}

func (c *cursor) id() int64 { return c.block.IDs[c.i] }
