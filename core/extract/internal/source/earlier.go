package source

import (
	"slices"

	"freshet/core/osm/layer"
	"freshet/core/osm/replication"
)

// Earlier returns the snapshot's layers without the planet's changes after a state. They are not
// whole if a layer has changes from both sides of it.
func (s *Snapshot) Earlier(state replication.State) (layers []*layer.Layer, whole bool) {
	later := s.changes.After(state)
	layers = slices.DeleteFunc(slices.Clone(s.Layers), func(l *layer.Layer) bool { return slices.Contains(later.Layers, l) })
	return layers, later.Start == state.Sequence
}
