// Package dbtest runs a test on SQLite and on Postgres, each time in a fresh
// database. FRESHET_TEST_POSTGRES_URL names the server, and a user who may
// create databases on it.
package dbtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"freshet/core/db"
	"freshet/core/testenv"
)

// Each runs test as the subtests "sqlite" and "postgres", on a migrated database.
func Each(t *testing.T, test func(t *testing.T, database *db.DB)) {
	t.Helper()
	EachURL(t, func(t *testing.T, databaseURL string) { test(t, Open(t, databaseURL, t.TempDir())) })
}

// EachURL is Each for tests that open the database themselves. The URL names an
// empty database, and is "" for SQLite.
func EachURL(t *testing.T, test func(t *testing.T, databaseURL string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, "") })
	t.Run("postgres", func(t *testing.T) { test(t, PostgresURL(t)) })
}

// Open opens a database, and closes it when the test ends.
func Open(tb testing.TB, databaseURL, dataDir string) *db.DB {
	tb.Helper()
	database, err := db.Open(tb.Context(), databaseURL, dataDir)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := database.Close(); err != nil {
			tb.Error(err)
		}
	})
	return database
}

// PostgresURL creates an empty database that is dropped when the test ends.
func PostgresURL(tb testing.TB) string {
	tb.Helper()
	testenv.Integration(tb)
	server := os.Getenv("FRESHET_TEST_POSTGRES_URL")
	if server == "" {
		testenv.Lacks(tb, "a Postgres server (FRESHET_TEST_POSTGRES_URL)")
	}
	u, err := url.Parse(server)
	if err != nil {
		tb.Fatal("FRESHET_TEST_POSTGRES_URL is not a URL")
	}
	name := "freshet_test_" + strings.ToLower(rand.Text())
	administer(tb, server, "CREATE DATABASE "+name)
	tb.Cleanup(func() { administer(tb, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	u.Path = "/" + name
	return u.String()
}

func administer(tb testing.TB, server, statement string) {
	tb.Helper()
	ctx := context.WithoutCancel(tb.Context()) // clean-ups run after it ends
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		tb.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		tb.Fatal(err)
	}
}
