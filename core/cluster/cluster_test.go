package cluster_test

import (
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"freshet/core/cluster"
	"freshet/core/cluster/clustertest"
	"freshet/core/db"
	"freshet/core/db/dbtest"
	"freshet/core/fault"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSQLiteHasOneProcessAtATime(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new", "data")
	first := clustertest.Open(t, "", dir)
	_, err := first.DB.Exec(t.Context(), `CREATE TABLE kept AS SELECT 7 AS n`)
	check(t, err)
	if _, err := cluster.Open(t.Context(), "", dir); fault.CodeOf(err) != fault.Conflict || !strings.Contains(err.Error(), "another Freshet process") {
		t.Errorf("a second process got %v", err)
	}
	check(t, first.Close())
	if n, err := db.One[int](t.Context(), clustertest.Open(t, "", dir).DB, `SELECT n FROM kept`); n != 7 {
		t.Errorf("read %d, %v", n, err)
	}
}

func TestNodesTakeTheFirstFreeFolder(t *testing.T) {
	t.Parallel()
	url, dir := dbtest.PostgresURL(t), t.TempDir()
	first, second, stranger := clustertest.Open(t, url, dir), clustertest.Open(t, url, dir), clustertest.Open(t, url, t.TempDir())
	if d := second.Dir; d.Number != 2 || !d.Sees(first.Dir) || d.Sees(stranger.Dir) {
		t.Errorf("the folders are %v, %v and %v", first.Dir, d, stranger.Dir)
	}
	check(t, first.Close())
	if d := clustertest.Open(t, url, dir).Dir; d != first.Dir || !slices.Equal(d.Tags("x"), []string{"1-x", "2-x"}) {
		t.Errorf("a restart has the folder %v, not %v", d, first.Dir)
	}
}

func TestANodeThatWasGivenUpCanOnlyRead(t *testing.T) {
	t.Parallel()
	node := clustertest.Open(t, dbtest.PostgresURL(t), t.TempDir())
	membership, err := node.Join(t.Context(), slog.New(slog.DiscardHandler))
	check(t, err)
	d, ctx := node.DB, membership.Fence(t.Context())
	_, err = d.Exec(ctx, `DELETE FROM nodes`)
	check(t, err)

	const write = `UPDATE outbox_sequence SET used = 7 RETURNING used`
	_, execErr := d.Exec(ctx, write)
	_, queryErr := db.All[int](ctx, d, write)
	txErr := d.Tx(ctx, func(tx *db.Tx) error { _, err := tx.Exec(ctx, write); return err })
	if !errors.Is(execErr, cluster.ErrStale) || !errors.Is(txErr, cluster.ErrStale) || queryErr == nil {
		t.Errorf("Exec gave %v, Tx %v and Query %v", execErr, txErr, queryErr)
	}
	if used, err := db.One[int](ctx, d, `SELECT used FROM outbox_sequence`); used != 0 || err != nil {
		t.Errorf("read %d, %v", used, err)
	}
}
