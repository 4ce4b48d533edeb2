package db

import "context"

// lastID returns the last id that a table has given out, or 0.
func lastID(ctx context.Context, tx *Tx, table, key string) (int64, error) {
	if tx.db.postgres {
		return One[int64](ctx, tx, `SELECT CASE WHEN is_called THEN last_value ELSE last_value - 1 END FROM `+sequenceOf(table, key))
	}
	return One[int64](ctx, tx, `SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = $1`, table)
}

// RaiseCounter makes a table's next id greater than last. It never lowers it.
func (t *Tx) RaiseCounter(ctx context.Context, table, key string, last int64) error {
	current, err := lastID(ctx, t, table, key)
	if err != nil || current >= last {
		return err
	}
	if t.db.postgres {
		_, err = t.Exec(ctx, `SELECT setval('`+sequenceOf(table, key)+`', $1)`, last)
	} else if _, err = t.Exec(ctx, `DELETE FROM sqlite_sequence WHERE name = $1`, table); err == nil {
		_, err = t.Exec(ctx, `INSERT INTO sqlite_sequence (name, seq) VALUES ($1, $2)`, table, last)
	}
	return err
}

// sequenceOf is the name that Postgres gives the sequence of an identity column.
func sequenceOf(table, key string) string { return table + "_" + key + "_seq" }
