package listing

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"freshet/core/store"
)

// randomFiles has names that sort on both sides of a slash, and no file in the place of a folder.
func randomFiles(random *rand.Rand) (paths []string) {
	names := []string{"a", "a-", "a0", "b", "x.bak"}
	for range random.IntN(30) {
		path := names[random.IntN(len(names))]
		for range random.IntN(3) {
			path += "/" + names[random.IntN(len(names))]
		}
		if !slices.ContainsFunc(paths, func(other string) bool { return Within(other, path) || Within(path, other) }) {
			paths = append(paths, path)
		}
	}
	return paths
}

func foldersOf(paths []string) map[string]bool {
	folders := map[string]bool{}
	for _, path := range paths {
		for end := strings.LastIndexByte(path, '/'); end > 0; end = strings.LastIndexByte(path[:end], '/') {
			folders[path[:end]] = true
		}
	}
	return folders
}

func TestCompareAgreesWithSets(t *testing.T) {
	dir := t.TempDir()
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		source, there := randomFiles(random), randomFiles(random)
		m := Mirror{Source: Sorter{Folder: "m", Dir: dir, runFiles: 2}, Destination: Sorter{Dir: dir, runFiles: 5}, Filter: Filter{Exclude: []string{"**/*.bak"}}}
		m.Source.MinFree.Dir, m.Destination.MinFree.Dir = dir, dir
		for _, path := range source {
			must(0, m.Source.Add(File{Path: "m/" + path}))
		}
		for _, path := range slices.Concat(there, there[:len(there)/2]) { // a changing folder can list a file twice
			must(0, m.Destination.Add(File{Path: path, Size: int64(len(path))}))
		}
		for path := range foldersOf(there) {
			must(0, m.Destination.Add(File{Path: path, Type: store.Folder}))
		}
		must(0, m.Source.Finish())
		must(0, m.Destination.Finish())

		var visited, extra []string
		filesThere := must(m.Compare(func(f File) error {
			path := f.Path[len("m/"):]
			visited = append(visited, path)
			blocked := m.Filter.Wants(path) && slices.ContainsFunc(there, func(other string) bool {
				return other != path && (Within(other, path) || Within(path, other))
			})
			if found := slices.Contains(there, path); f.Absent == found || found && f.There.Size != int64(len(path)) || f.Blocked != blocked {
				t.Errorf("seed %d: got %+v, with %q there", seed, f, there)
			}
			return nil
		}, func(e Extra) error {
			inTheWay := slices.ContainsFunc(source, func(other string) bool { return Within(other, e.Path) || Within(e.Path, other) })
			if e.InTheWay != inTheWay || slices.ContainsFunc(extra, func(earlier string) bool { return Within(earlier, e.Path) }) {
				t.Errorf("seed %d: got %+v after %q, with the source %q", seed, e, extra, source)
			}
			extra = append(extra, e.Path)
			return nil
		}))
		m.Close()

		unwanted := func(path string) bool { return !m.Filter.Wants(path) }
		wanted := slices.DeleteFunc(slices.Clone(there), unwanted)
		want := slices.DeleteFunc(slices.Clone(wanted), func(path string) bool { return slices.Contains(source, path) })
		want = append(want, slices.DeleteFunc(slices.Collect(maps.Keys(foldersOf(there))), func(path string) bool { return foldersOf(source)[path] || unwanted(path) })...)
		for _, list := range [][]string{visited, source, extra, want} {
			slices.Sort(list)
		}
		if !slices.Equal(visited, source) || !slices.Equal(extra, want) || filesThere != int64(len(wanted)) {
			t.Fatalf("seed %d: visited %q of %q; extra are %q, want %q; %d files are there, want %d", seed, visited, source, extra, want, filesThere, len(wanted))
		}
	}
}

func TestADamagedListingIsNotTakenForAShortOne(t *testing.T) {
	dir := t.TempDir()
	m := Mirror{Source: Sorter{Dir: dir, MinFree: store.MinFree{Dir: dir}}, Destination: Sorter{Dir: dir, MinFree: store.MinFree{Dir: dir}}}
	defer m.Close()
	for _, side := range []*Sorter{&m.Source, &m.Destination} {
		for i := range 2 * chunkFiles {
			must(0, side.Add(File{Path: strconv.Itoa(i)}))
		}
		must(0, side.Finish())
	}
	run := m.Source.tiers[0][0]
	must(0, run.Truncate(must(run.Stat()).Size()*3/4))
	_, err := m.Compare(func(File) error { return nil }, func(e Extra) error {
		t.Fatalf("%s would be deleted", e.Path)
		return nil
	})
	if err == nil {
		t.Error("there was no error")
	}
}
