package oneshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"freshet/core/fetch"
	"freshet/core/osm/area"
	"freshet/core/osm/geofabrik"
)

func (c Cut) area(ctx context.Context) (*area.Area, error) {
	if info, err := os.Stat(c.Coverage); err == nil && !info.IsDir() {
		return readArea(c.Coverage)
	}
	coverage, err := area.Parse([]byte(c.Coverage))
	if !errors.Is(err, area.ErrNoGeometry) {
		return coverage, err
	}
	if strings.Contains(c.Coverage, ".") {
		return nil, fmt.Errorf("there is no file %s", c.Coverage)
	}
	index, _, err := geofabrik.FetchIndex(ctx, fetch.New(c.UserAgent), c.IndexURL)
	if err != nil {
		return nil, fmt.Errorf("%q is no file and no geometry, and the region index is unreachable: %w", c.Coverage, err)
	}
	region, err := index.Find(c.Coverage)
	if err != nil {
		return nil, err
	}
	return region.Area()
}

func readArea(path string) (*area.Area, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, area.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	return area.Parse(text)
}
