package db_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"freshet/core/db"
	"freshet/core/db/dbtest"
	"freshet/core/fault"
)

func wantConflict(t *testing.T, err error, text string) {
	t.Helper()
	if fault.CodeOf(err) != fault.Conflict || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a conflict about %q", err, text)
	}
}

func TestSQLiteLivesInTheDataFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "50% of #1?")
	if err := os.Mkdir(dir, 0o750); err != nil {
		t.Fatal(err)
	}
	d := dbtest.Open(t, "", dir)
	if _, err := os.Stat(filepath.Join(dir, "freshet.db")); err != nil {
		t.Error(err)
	}
	err := d.Tx(t.Context(), func(tx *db.Tx) error {
		want(t, tx, []string{"wal"}, `PRAGMA journal_mode`)
		want(t, tx, []int{2}, `PRAGMA synchronous`) // FULL
		want(t, tx, []int{1}, `PRAGMA foreign_keys`)
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestDamagedSQLiteFileIsNamed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "freshet.db")
	if err := os.WriteFile(file, []byte(strings.Repeat("not a database", 100)), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := db.Open(t.Context(), "", filepath.Dir(file)); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("got %v, want an error that names the file", err)
	}
}

func TestErrorsHideThePassword(t *testing.T) {
	for url, text := range map[string]string{
		"mysql://u:hunter2@127.0.0.1/x":                         "must start with postgres://",
		"postgres://u:hunter2%zz@127.0.0.1/x":                   "percent-encode",
		"postgres://localhost:1/hunter2@127.0.0.1/x":            "percent-encode",
		"postgres://u@127.0.0.1/x?password=hunter2&sslmode=yes": "sslmode",
		"postgresql://u:hunter2@/x?host=" + t.TempDir():         "connect to Postgres",
	} {
		_, err := db.Open(t.Context(), url, t.TempDir())
		if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no password", url, err, text)
		}
	}
}

func withMigration(name, statement string, files fstest.MapFS) fstest.MapFS {
	for _, folder := range []string{"sqlite", "postgres"} {
		files["migrations/"+folder+"/"+name] = &fstest.MapFile{Data: []byte("-- +goose Up\n" + statement)}
	}
	return files
}

func TestMigrations(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, d *db.DB) {
		exec(t, d, `DROP TABLE IF EXISTS freshet_migrations`)
		older := func() fstest.MapFS {
			return withMigration("00001_a.sql", `CREATE TABLE a (n INTEGER);`, fstest.MapFS{})
		}
		broken := withMigration("00002_b.sql", "INSERT INTO a VALUES (9);\nnonsense;", older())
		newer := withMigration("00002_b.sql", `INSERT INTO a VALUES (1);`, older())

		if err := d.Migrate(t.Context(), broken); err == nil {
			t.Error("a broken migration succeeded")
		}
		for range 2 {
			if err := d.Migrate(t.Context(), newer); err != nil {
				t.Fatal(err)
			}
		}
		want(t, d, []int{1}, `SELECT n FROM a`)
		wantConflict(t, d.Migrate(t.Context(), older()), "newer Freshet (schema 2; this one knows 1)")
	})
}

func TestBothDatabasesHaveTheSameMigrations(t *testing.T) {
	names := func(folder string) []string {
		files, err := fs.Glob(db.Migrations, "migrations/"+folder+"/*.sql")
		if err != nil {
			t.Fatal(err)
		}
		for i, file := range files {
			files[i] = path.Base(file)
		}
		return files
	}
	if sqlite, postgres := names("sqlite"), names("postgres"); !slices.Equal(sqlite, postgres) {
		t.Errorf("SQLite has %v, Postgres %v", sqlite, postgres)
	}
}
