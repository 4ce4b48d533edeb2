package auth

import (
	"testing"
	"time"

	"freshet/core/db"
	"freshet/core/db/dbtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestASessionEndsWithItsCredentialItsTimeOrASignOut(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, sessions := t.Context(), New(database).Sessions
		kept, ended, expired := must(sessions.Start(ctx, TokenCredential("a"))), must(sessions.Start(ctx, TokenCredential("a"))), must(sessions.Start(ctx, TokenCredential("a")))
		must(0, sessions.End(ctx, ended))
		must(database.Exec(ctx, `UPDATE sessions SET expires_at = $2 WHERE id = $1`, hash(expired), time.Now()))
		for secret, want := range map[string]bool{kept: true, ended: false, expired: false, hash(kept): false, "": false} {
			if must(sessions.Find(ctx, secret, []string{"b", "a"})).IsAdmin() != want {
				t.Errorf("%q should be valid: %v", secret, want)
			}
		}
		if !must(sessions.Find(ctx, kept, []string{"b"})).IsGuest() {
			t.Error("a session outlasts its credential")
		}
		must(sessions.Start(ctx, TokenCredential("a")))
		if rows := must(db.One[int](ctx, database, `SELECT count(DISTINCT credential) FROM sessions`)); rows != 2 {
			t.Errorf("want the two live sessions, with nothing in common; got %d", rows)
		}
	})
}
