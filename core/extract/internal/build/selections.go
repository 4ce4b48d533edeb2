package build

import (
	"context"
	"sync"

	"freshet/core/extract/internal/artifact"
	"freshet/core/extract/internal/catalog"
	"freshet/core/osm/cut"
	"freshet/core/osm/replication"
)

// cachedSelection is the selection of an extract's current file.
type cachedSelection struct {
	selection *cut.Selection

	// Cache key: valid only for this version, fingerprint and planet diff.
	version     string
	fingerprint string
	state       replication.State
}

// selections keeps each extract's selection between rounds. If one is lost, the file gives it
// back; a filtered file cannot, so that extract is cut again.
type selections struct {
	catalog *catalog.Catalog
	writer  *artifact.Writer
	byID    sync.Map
}

// take removes an extract's selection from the cache, since an update that fails spoils it.
func (s *selections) take(ctx context.Context, e catalog.Extract) (*cut.Selection, error) {
	if held, ok := s.byID.LoadAndDelete(e.ID); ok {
		c := held.(cachedSelection)
		if c.version == e.Current.Name && c.fingerprint == e.Fingerprint && c.state.Sequence == e.Sequence && c.state.Time.Equal(e.DataTime) {
			return c.selection, nil
		}
	}
	if e.Filter != "" {
		return nil, errCutAgain
	}
	a, err := s.catalog.Area(ctx, e.ID)
	if err != nil {
		return nil, err
	}
	file, err := s.writer.OpenPBF(ctx, e.ID, e.Current)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	selection := cut.NewSelection(a, e.Strategy)
	return selection, selection.Restore(ctx, file)
}

// put takes an extract as it is with that selection.
func (s *selections) put(e catalog.Extract, selection *cut.Selection) {
	s.byID.Store(e.ID, cachedSelection{selection, e.Current.Name, e.Fingerprint, replication.State{Sequence: e.Sequence, Time: e.DataTime}})
}

// forget frees the selections of the extracts that keep does not accept.
func (s *selections) forget(keep func(id int64) bool) {
	for id := range s.byID.Range {
		if !keep(id.(int64)) {
			s.byID.Delete(id)
		}
	}
}
