package realtimeosm

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"freshet/core/extract"
	"freshet/core/fetch"
	"freshet/core/osm/geofabrik"
)

// outlines finds the areas of tasks. It fetches Geofabrik's index only for one that is still just a region's name.
type outlines struct {
	index func() (*geofabrik.Index, error)
}

func newOutlines(ctx context.Context, indexURL, userAgent string) outlines {
	return outlines{sync.OnceValues(func() (*geofabrik.Index, error) {
		index, _, err := geofabrik.FetchIndex(ctx, fetch.New(userAgent), indexURL)
		if err != nil {
			return nil, fmt.Errorf("the region index is unreachable: %w", err)
		}
		return index, nil
	})}
}

func (o outlines) of(text string) (c extract.Coverage, err error) {
	var inner string
	if json.Unmarshal([]byte(text), &inner) == nil { // it was stored as a string of JSON
		text = inner
	}
	var named struct{ GeofabrikRegion string }
	if json.Unmarshal([]byte(text), &named) == nil && named.GeofabrikRegion != "" {
		c.Region = named.GeofabrikRegion
	} else if c, err = extract.ParseCoverage(text); err != nil || c.Outline != nil {
		return c, err
	}
	index, err := o.index()
	if err != nil {
		return c, err
	}
	region, err := index.Find(c.Region)
	if err != nil {
		return c, err
	}
	c.Region = region.ID
	c.Outline, err = region.Area()
	return c, err
}
