package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"freshet/core/demo/standin"
)

// tree is the content of files by path.
type tree map[string]string

// named makes files that hold their own paths.
func named(paths ...string) tree {
	files := tree{}
	for _, path := range paths {
		files[path] = path
	}
	return files
}

// numbered fills a format with the numbers below count.
func numbered(format string, count int) (paths []string) {
	for n := range count {
		paths = append(paths, fmt.Sprintf(format, n))
	}
	return paths
}

func (files tree) paths() []string { return slices.Sorted(maps.Keys(files)) }

func (files tree) size() (size int64) {
	for _, content := range files {
		size += int64(len(content))
	}
	return size
}

// copied returns the counters of a job that has copied all the files.
func (files tree) copied(batchNumber int) counters {
	tasks := (len(files) + batchNumber - 1) / batchNumber
	return counters{
		Percentage: 100, TaskCount: tasks, CompletedTasks: tasks,
		FilesTotal: len(files), FilesCopied: len(files), BytesTotal: files.size(), BytesCopied: files.size(),
	}
}

func (files tree) write(tb testing.TB, dir string) tree {
	tb.Helper()
	for path, content := range files {
		check(tb, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
		check(tb, os.WriteFile(filepath.Join(dir, path), []byte(content), 0o644))
	}
	return files
}

// writeModel puts a model in the folder m, and returns all that dir then holds.
func writeModel(tb testing.TB, dir string, files int) tree {
	tb.Helper()
	check(tb, standin.WriteModel(filepath.Join(dir, "m"), files))
	return readTree(tb, dir)
}

// readTree includes hidden files, so that a temporary one would show.
func readTree(tb testing.TB, dir string) tree {
	tb.Helper()
	files := tree{}
	check(tb, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
		case entry.Type().IsRegular():
			files[filepath.ToSlash(path[len(dir)+1:])] = string(readFile(tb, path))
		default:
			err = fmt.Errorf("%s is no regular file", path)
		}
		return err
	}))
	return files
}

func (files tree) mustEqual(tb testing.TB, want tree) {
	tb.Helper()
	mustList(tb, "the files", files.paths(), want.paths())
	for path, content := range files {
		if wanted, ok := want[path]; ok && content != wanted {
			tb.Fatalf("%s holds %d bytes, %.40q; want %d, %.40q", path, len(content), content, len(wanted), wanted)
		}
	}
}

// mustHold fails unless the default destination has these files and no others.
func (s *site) mustHold(want tree) {
	s.tb.Helper()
	readTree(s.tb, s.synced).mustEqual(s.tb, want)
}
