package extract_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"freshet/core/extract"
	"freshet/core/store"
)

// hookedStore calls a function before each copy.
type hookedStore struct {
	store.Store
	hook func()
}

func (s hookedStore) Begin(ctx context.Context, tag string) (store.FileSet, error) {
	s.hook()
	return s.Store.Begin(ctx, tag)
}

func TestAFormatAddedDuringACopyReachesTheStore(t *testing.T) {
	each(t, func(r *rig) {
		folder := r.TempDir()
		addFormat := sync.OnceFunc(func() { r.change(1, extract.Request{Formats: &[]string{"geojson"}}) })
		r.cfg.Stores = map[string]store.Store{"site": hookedStore{must(store.Open(store.Spec{URL: folder})), addFormat}}
		r.planet.AddRegion("land", land)
		r.start()
		id := r.create(extract.Request{Coverage: coverage(town), Store: new("site")})
		r.await(id, "the announcement", func(e extract.Extract) bool { return e.Announced > 0 })
		_, err := os.Stat(filepath.Join(folder, "1_test.geojson"))
		r.check(err)
	})
}
