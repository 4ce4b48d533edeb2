package extract

import (
	"context"

	"freshet/core/db"
)

// A batch has at most so many rows, and so many bytes of outlines unless one is larger.
const batchRows, batchBytes = 100, 64 << 10

const inBatch = ` AND t.id BETWEEN $3 AND $4 ORDER BY t.id`

// Listing goes through the extracts that match a filter, oldest first. It holds one
// small batch at a time, and no database connection while it calls back, so the
// caller may be as slow as it likes. Each extract is as it was when its batch was read.
type Listing struct {
	Service *Service
	Filter  Filter
}

// Each visits the extracts, each with the WKT of its coverage.
func (l Listing) Each(ctx context.Context, visit func(e Extract, coverage string) error) error {
	return l.batches(ctx, "coverage", func(args ...any) error {
		extracts, err := db.AllFunc(ctx, l.Service.db, l.Service.scanExtract, selectExtracts+filterClause+inBatch, args...)
		if err != nil {
			return err
		}
		coverages, err := l.coverages(ctx, args)
		if err != nil {
			return err
		}
		for _, e := range extracts {
			if coverage, stillThere := coverages[e.ID]; stillThere {
				if err := visit(e, coverage); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (l Listing) coverages(ctx context.Context, args []any) (map[int64]string, error) {
	coverages := map[int64]string{}
	_, err := db.AllFunc(ctx, l.Service.db, func(row db.Scanner) (id int64, err error) {
		var wkt string
		err = row.Scan(&id, &wkt)
		coverages[id] = wkt
		return id, err
	}, `SELECT t.id, t.coverage FROM tasks t`+filterClause+inBatch, args...)
	return coverages, err
}

// EachSketch visits their rough outlines.
func (l Listing) EachSketch(ctx context.Context, visit func(Sketch) error) error {
	return l.batches(ctx, "sketch", func(args ...any) error {
		sketches, err := db.AllFunc(ctx, l.Service.db, scanSketch, `SELECT t.id, t.name, t.sketch FROM tasks t`+filterClause+inBatch, args...)
		if err != nil {
			return err
		}
		for _, sketch := range sketches {
			if err := visit(sketch); err != nil {
				return err
			}
		}
		return nil
	})
}

type rowSize struct{ id, bytes int64 }

// batches calls read for each batch, with the arguments of filterClause and inBatch.
// The column is the one whose size limits a batch.
func (l Listing) batches(ctx context.Context, column string, read func(args ...any) error) error {
	for last := int64(0); ; {
		sizes, err := db.AllFunc(ctx, l.Service.db, func(row db.Scanner) (size rowSize, err error) {
			err = row.Scan(&size.id, &size.bytes)
			return size, err
		}, `SELECT t.id, octet_length(t.`+column+`) FROM tasks t`+filterClause+` AND t.id > $3 ORDER BY t.id LIMIT $4`, l.Filter.ID, l.Filter.Name, last, batchRows)
		if err != nil || len(sizes) == 0 {
			return err
		}
		for len(sizes) > 0 {
			n := batchLength(sizes)
			last = sizes[n-1].id
			if err := read(l.Filter.ID, l.Filter.Name, sizes[0].id, last); err != nil {
				return err
			}
			sizes = sizes[n:]
		}
	}
}

func batchLength(sizes []rowSize) int {
	var total int64
	for i, size := range sizes {
		total += size.bytes
		if i > 0 && total > batchBytes {
			return i
		}
	}
	return len(sizes)
}
