package layer

import (
	"context"
	"slices"
	"sync"

	"freshet/core/osm"
	"freshet/core/osm/internal/parallel"
	"freshet/core/osm/pbf"
)

const cacheBytes = 96 << 20

// View is a stack of layers in which objects can be looked up. It is safe for
// concurrent use, and its users share the blocks that it has decoded.
type View struct {
	layers []*Layer

	mu     sync.Mutex
	cache  map[blockKey]func() (*osm.Block, error)
	cached int // bytes
}

type blockKey struct {
	layer  *Layer
	kind   osm.Kind
	number int
}

// NewView stacks layers, lowest first.
func NewView(layers ...*Layer) *View {
	return &View{layers: layers, cache: map[blockKey]func() (*osm.Block, error){}}
}

// Shows reports whether the view is of exactly these layers.
func (v *View) Shows(layers []*Layer) bool { return slices.Equal(v.layers, layers) }

// Files returns the layers' files, for scanning.
func Files(layers []*Layer) Stack {
	stack := make(Stack, len(layers))
	for i, layer := range layers {
		stack[i] = layer.File
	}
	return stack
}

// Lookup returns those of the objects that are live. The ids must be sorted.
func (v *View) Lookup(ctx context.Context, kind osm.Kind, ids []int64) (*osm.Block, error) {
	return v.lookup(ctx, v.layers, kind, ids, false)
}

// LookupAll is Lookup with the tombstones.
func (v *View) LookupAll(ctx context.Context, kind osm.Kind, ids []int64) (*osm.Block, error) {
	return v.lookup(ctx, v.layers, kind, ids, true)
}

// LookupIn is Lookup in some of the view's layers alone.
func (v *View) LookupIn(ctx context.Context, layers []*Layer, kind osm.Kind, ids []int64) (*osm.Block, error) {
	return v.lookup(ctx, layers, kind, ids, false)
}

func (v *View) lookup(ctx context.Context, layers []*Layer, kind osm.Kind, ids []int64, tombstones bool) (*osm.Block, error) {
	keys, err := find(ctx, layers, kind, itself(kind), ids)
	if len(keys) == 0 {
		return &osm.Block{Kind: kind}, err
	}
	found := map[*Layer]osm.Spans{}
	err = v.visit(ctx, keys, func(key blockKey, block *osm.Block) func() {
		var spans osm.Spans
		block.All().Find(ids, func(i int) { spans.Add(block, i, i+1) })
		copied := spans.Gather(kind) // lets the cache drop the block
		return func() { found[key.layer] = append(found[key.layer], copied.All()) }
	})
	parts := Files(layers).parts(func(i int) osm.Span { return found[layers[i]].Gather(kind).All() })
	return newest(parts, tombstones).Gather(kind), err
}

// Parents returns the ids of the ways or relations of which some version names
// any of the objects. The winning version may not. The ids must be sorted.
func (v *View) Parents(ctx context.Context, of, kind osm.Kind, ids []int64) ([]int64, error) {
	keys, err := find(ctx, v.layers, of, member(of, kind), ids)
	if err != nil {
		return nil, err
	}
	return v.match(ctx, keys, func(block *osm.Block, i int) bool {
		return block.AnyRef(i, func(refKind osm.Kind, ref int64) bool {
			_, named := slices.BinarySearch(ids, ref)
			return named && refKind == kind
		})
	})
}

// Match returns the ids of the objects, tombstones too, that accept takes from
// some of the view's layers. It calls accept from several goroutines.
func (v *View) Match(ctx context.Context, layers []*Layer, kind osm.Kind, accept func(*osm.Block, int) bool) ([]int64, error) {
	var keys []blockKey
	for _, layer := range layers {
		for number := range layer.File.Layout()[kind] {
			keys = append(keys, blockKey{layer, kind, number})
		}
	}
	return v.match(ctx, keys, accept)
}

func (v *View) match(ctx context.Context, keys []blockKey, accept func(*osm.Block, int) bool) ([]int64, error) {
	var all []int64
	err := v.visit(ctx, keys, func(_ blockKey, block *osm.Block) func() {
		var ids []int64
		for i, id := range block.IDs {
			if accept(block, i) {
				ids = append(ids, id)
			}
		}
		return func() { all = append(all, ids...) }
	})
	return distinct(all), err
}

// find returns the blocks of a kind that may hold any of the ids in the role.
func find(ctx context.Context, layers []*Layer, kind osm.Kind, r role, ids []int64) ([]blockKey, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var keys []blockKey
	for _, layer := range layers {
		numbers, err := layer.blocks(ctx, r, ids)
		if err != nil {
			return nil, err
		}
		for _, number := range numbers {
			keys = append(keys, blockKey{layer, kind, number})
		}
	}
	return keys, nil
}

func (v *View) visit(ctx context.Context, keys []blockKey, visit func(blockKey, *osm.Block) (inOrder func())) error {
	return parallel.Run(ctx, len(keys), func() parallel.Work {
		return func(i int) (parallel.Finish, error) {
			block, err := v.block(keys[i])
			if err != nil {
				return nil, err
			}
			inOrder := visit(keys[i], block)
			return func() error { inOrder(); return nil }, nil
		}
	})
}

// block decodes a block once. A view lives for one round of updates, so a full
// cache is simply emptied.
func (v *View) block(key blockKey) (*osm.Block, error) {
	v.mu.Lock()
	if v.cached > cacheBytes {
		clear(v.cache)
		v.cached = 0
	}
	load, ok := v.cache[key]
	if !ok {
		load = sync.OnceValues(func() (*osm.Block, error) { return v.decode(key) })
		v.cache[key] = load
	}
	v.mu.Unlock()
	return load()
}

func (v *View) decode(key blockKey) (*osm.Block, error) {
	block := new(osm.Block)
	err := key.layer.File.Read(key.kind, key.layer.File.Layout()[key.kind][key.number].Frame, pbf.Whole, block)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cached += block.Footprint()
	return block, err
}
