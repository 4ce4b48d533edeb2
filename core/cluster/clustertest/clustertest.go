// Package clustertest gives a test a node, on SQLite and on Postgres.
package clustertest

import (
	"testing"

	"freshet/core/cluster"
	"freshet/core/db/dbtest"
)

// Each runs test as the subtests "sqlite" and "postgres", in a fresh data folder and database.
func Each(t *testing.T, test func(t *testing.T, node *cluster.Node)) {
	t.Helper()
	dbtest.EachURL(t, func(t *testing.T, databaseURL string) { test(t, Open(t, databaseURL, t.TempDir())) })
}

// Open opens a node, and closes it when the test ends.
func Open(tb testing.TB, databaseURL, dataDir string) *cluster.Node {
	tb.Helper()
	node, err := cluster.Open(tb.Context(), databaseURL, dataDir)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := node.Close(); err != nil {
			tb.Error(err)
		}
	})
	return node
}
