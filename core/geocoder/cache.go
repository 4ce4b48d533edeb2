package geocoder

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"freshet/core/db"
)

const cacheLife, cacheRows = 7 * 24 * time.Hour, 1000

// cache keeps results in the database, so that nodes share them and a restart keeps them.
type cache struct{ db *db.DB }

// keyOf hashes an address, since it may hold the operator's key.
func keyOf(address string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(address))) }

func (c cache) get(ctx context.Context, address string, result any) (found bool, err error) {
	rows, err := db.All[string](ctx, c.db, `SELECT result FROM geocoder_cache WHERE request = $1 AND fetched_at > $2`, keyOf(address), time.Now().Add(-cacheLife))
	if len(rows) == 0 {
		return false, err
	}
	return json.Unmarshal([]byte(rows[0]), result) == nil, nil // a result of another release's shape is fetched again
}

// put also drops the oldest results past the limit.
func (c cache) put(ctx context.Context, address string, result any) error {
	text, err := json.Marshal(result)
	if err != nil {
		return err
	}
	_, err = c.db.Exec(ctx, `INSERT INTO geocoder_cache (request, result, fetched_at) VALUES ($1, $2, $3)
		ON CONFLICT (request) DO UPDATE SET result = excluded.result, fetched_at = excluded.fetched_at`, keyOf(address), string(text), time.Now())
	if err != nil {
		return err
	}
	_, err = c.db.Exec(ctx, `DELETE FROM geocoder_cache WHERE request NOT IN (SELECT request FROM geocoder_cache ORDER BY fetched_at DESC LIMIT $1)`, cacheRows)
	return err
}
