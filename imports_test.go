package main

import (
	"go/build"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers runs from the top down. A package may import those in its own folder's tree,
// and those of later layers, but no other of its own layer.
var layers = [][]string{
	{"."},
	{"server"},
	{"web"},
	{"handlers"},
	{"views", "static"},
	{"core/backup", "core/demo", "core/oneshot", "core/realtimeosm"},
	{"core/settings", "core/health"},
	{"core/extract", "core/filesync", "core/ledger"},
	{"core/outbox", "core/store", "core/catalyst", "core/jobmanager", "core/auth", "core/submission", "core/geocoder"},
	{"core/jobs"},
	{"core/cluster"},
	{"core/db", "core/osm"},
	{"core/fetch", "core/awsconfig"},
	{"core/disk"},
	{"core/fault", "core/testenv", "core/retry", "core/deadline", "core/textio", "core/units"},
}

func layerOf(t *testing.T, path string) (depth int, tree string) {
	for depth, trees := range layers {
		if i := slices.IndexFunc(trees, func(tree string) bool { return strings.HasPrefix(path+"/", tree+"/") }); i >= 0 {
			return depth, trees[i]
		}
	}
	t.Fatalf("%s is in no layer", path)
	return 0, ""
}

func TestImportsRunOneWay(t *testing.T) {
	checked := 0
	_ = fs.WalkDir(os.DirFS("."), ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() && slices.Contains([]string{".git", "data", "dist", "e2e", "node_modules"}, entry.Name()) {
			return fs.SkipDir
		}
		pkg, err := build.ImportDir(path, 0)
		if err != nil {
			return nil // it holds no Go
		}
		if pkg.Doc == "" {
			t.Errorf("%s does not say what it holds", path)
		}
		depth, tree := layerOf(t, path)
		for _, imported := range pkg.Imports {
			if imported, ours := strings.CutPrefix(imported, "freshet/"); ours {
				checked++
				if below, other := layerOf(t, imported); other != tree && below <= depth {
					t.Errorf("%s imports %s, which is not below it", path, imported)
				}
			}
		}
		return nil
	})
	if checked < 100 {
		t.Errorf("only %d imports were found", checked)
	}
}

func TestTheRootHasTwoSources(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if got := slices.Concat(pkg.GoFiles, pkg.CgoFiles, pkg.IgnoredGoFiles); err != nil || !slices.Equal(got, []string{"config.go", "main.go"}) {
		t.Errorf("the root has %q, %v", got, err)
	}
}

func TestTheBinaryLinksNoTestPackage(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	linked := strings.Fields(string(out))
	if err != nil || !slices.Contains(linked, "net/http") {
		t.Fatalf("go list gave %q, %v", out, err)
	}
	for _, name := range []string{"testing", "net/http/httptest"} {
		if slices.Contains(linked, name) {
			t.Errorf("the binary links %s", name)
		}
	}
}
