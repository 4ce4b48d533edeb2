package db_test

import (
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/db/dbtest"
)

func TestACopyHasNoSessions(t *testing.T) {
	ctx, from := t.Context(), dbtest.Open(t, "", t.TempDir())
	if _, err := from.Exec(ctx, `INSERT INTO sessions (id, credential, expires_at) VALUES ('a', 'b', $1)`, time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	dbtest.Each(t, func(t *testing.T, to *db.DB) {
		err := to.Tx(ctx, func(tx *db.Tx) error {
			return from.Snapshot(ctx, func(snapshot *db.Tx) error { return db.Copy(ctx, snapshot, tx) })
		})
		if err != nil {
			t.Fatal(err)
		}
		if sessions, err := db.One[int](ctx, to, `SELECT COUNT(*) FROM sessions`); err != nil || sessions != 0 {
			t.Errorf("the copy has %d sessions, %v", sessions, err)
		}
	})
}
