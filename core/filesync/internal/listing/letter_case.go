package listing

import (
	"hash/maphash"
	"slices"
	"strings"

	"freshet/core/store"
)

// CaseClashes finds the wanted files whose paths differ only in letter case, among about so many.
// It maps the path of each to that of another.
func (s Source) CaseClashes(spool Spool, files int64) (map[string]string, error) {
	seed := maphash.MakeSeed()
	each := func(visit func(path string, hash uint64)) error {
		return spool.Read(func(f File) error {
			if f.Type == store.RegularFile && s.Wants(f) {
				visit(f.Path, maphash.String(seed, strings.ToLower(f.Path)))
			}
			return nil
		})
	}
	// Hashes come first, since they take 8 bytes a file and nearly always show that there is no clash.
	hashes := make([]uint64, 0, files)
	if err := each(func(_ string, hash uint64) { hashes = append(hashes, hash) }); err != nil {
		return nil, err
	}
	slices.Sort(hashes)
	firstPaths := map[uint64]string{} // of the hashes that repeat
	for i := 1; i < len(hashes); i++ {
		if hashes[i] == hashes[i-1] {
			firstPaths[hashes[i]] = ""
		}
	}
	if len(firstPaths) == 0 {
		return nil, nil
	}
	clashes := map[string]string{}
	err := each(func(path string, hash uint64) {
		switch first, repeats := firstPaths[hash]; {
		case repeats && first == "":
			firstPaths[hash] = path
		case repeats && first != path && strings.EqualFold(first, path):
			clashes[first], clashes[path] = path, first
		}
	})
	return clashes, err
}
