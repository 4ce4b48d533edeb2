package export

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"freshet/core/osm"
	"freshet/core/osm/model"
	"freshet/core/osm/osmtest"
	"freshet/core/osm/pbf"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shops returns a file of tagged nodes in many blocks.
func shops(t *testing.T) *pbf.File {
	world := model.World{}
	for id := range int32(200) {
		o := model.Object{Head: osm.Head{ID: int64(id) + 1, Version: 1, Point: osm.Point{Lon: id * 1000}}, Tags: [][2]string{{"shop", "a\xffb"}, {"x\xff", "\x00"}}}
		world[o.Key()] = o
	}
	var data bytes.Buffer
	whole, err := pbf.Open(osmtest.Write(t, world, pbf.Header{}))
	must(t, err)
	defer whole.Close()
	_, err = pbf.Write(&data, pbf.Header{BlockObjects: 10}, func(out *pbf.Writer) error {
		return whole.Scan(t.Context(), osm.Node, pbf.Whole, nil, func(b *osm.Block) func() error {
			kept := osm.Spans{b.All()}.Gather(osm.Node)
			return func() error { return out.Add(kept) }
		})
	})
	must(t, err)
	file, err := pbf.NewFile("shops", bytes.NewReader(data.Bytes()), int64(data.Len()))
	must(t, err)
	return file
}

func TestTheSameInputGivesTheSameBytes(t *testing.T) {
	source := shops(t)
	for _, format := range Formats {
		path := filepath.Join(t.TempDir(), "a?b #%20"+format.Ending())
		var files [2][]byte
		for i := range files {
			report, err := Write(t.Context(), path, source, format, Options{Workers: 1 + 3*i})
			if err != nil || report.Features != 200 {
				t.Fatalf("%s: got %v and %v", format.Name(), report, err)
			}
			files[i], err = os.ReadFile(path)
			must(t, err)
		}
		if !bytes.Equal(files[0], files[1]) || !bytes.Contains(files[0], []byte(osm.Credit)) {
			t.Errorf("the %s files differ, or lack the credit", format.Name())
		}
		if bytes.Contains(files[0], []byte("a\xffb")) || !bytes.Contains(files[0], []byte("a\uFFFDb")) {
			t.Errorf("the %s file has not replaced bad UTF-8", format.Name())
		}
	}
}

func TestACancelledWriteLeavesNoFile(t *testing.T) {
	for _, format := range Formats {
		ctx, cancel := context.WithCancel(t.Context())
		dir := t.TempDir()
		_, err := Write(ctx, filepath.Join(dir, "out"), shops(t), format, Options{Progress: func(float64) { cancel() }})
		if left, _ := os.ReadDir(dir); !errors.Is(err, context.Canceled) || len(left) > 0 {
			t.Errorf("%s: got %v, and it left %v", format.Name(), err, left)
		}
		cancel()
	}
}

func TestSQLiteAcceptsAndSearchesThePackedTree(t *testing.T) {
	for _, c := range []struct{ features, run int }{{0, 99}, {1, 99}, {51, 99}, {52, 99}, {60, 60}, {61, 60}, {3000, 3000}, {3001, 500}} {
		path := filepath.Join(t.TempDir(), "tree")
		db, err := openDatabase(path)
		must(t, err)
		db.script("BEGIN")
		tree, random, want := newRTree(db, "tree"), rand.New(rand.NewPCG(1, 2)), 0
		tree.runCells = c.run
		for id := 1; id <= c.features; id++ {
			p := osm.Point{Lon: random.Int32N(20*osm.Degree) - 10*osm.Degree, Lat: random.Int32N(20 * osm.Degree)}
			if tree.add(osm.Box{Min: p, Max: p}); p.Lon <= 0 && p.Lat >= 5*osm.Degree {
				want += id
			}
		}
		tree.finish()
		db.script("COMMIT")
		must(t, errors.Join(db.err, db.close()))

		reader, err := sql.Open("sqlite3", path)
		must(t, err)
		verdict, got := "", 0
		row := reader.QueryRowContext(t.Context(), "SELECT rtreecheck('tree'), (SELECT coalesce(sum(id), 0) FROM tree WHERE minx <= 0 AND maxy >= 5)")
		must(t, errors.Join(row.Scan(&verdict, &got), reader.Close()))
		if verdict != "ok" || got != want {
			t.Errorf("%v: the check says %q, and the ids found add up to %d, want %d", c, verdict, got, want)
		}
	}
}
