package extract

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"freshet/core/disk"
	"freshet/core/extract/internal/source"
	"freshet/core/fault"
	"freshet/core/osm/area"
	"freshet/core/osm/geofabrik"
)

// A polygon does not wait long for the index: its sources can be chosen later.
const polygonPatience, regionPatience = 3 * time.Second, time.Minute

// Coverage is an area as a request gives it: an outline, or else the name of a region.
type Coverage struct {
	Outline *area.Area
	Region  string
}

// ParseCoverage reads an outline, and takes any other text for a region's name.
func ParseCoverage(text string) (Coverage, error) {
	if strings.TrimSpace(text) == "" {
		return Coverage{}, errNoCoverage
	}
	outline, err := area.Parse([]byte(text))
	if errors.Is(err, area.ErrNoGeometry) {
		return Coverage{Region: strings.TrimSpace(text)}, nil
	}
	return Coverage{Outline: outline}, blameCoverage(err)
}

var errNoCoverage = fault.Field("coverage", "is required: a polygon, a bounding box or a Geofabrik region")

// Planner finds the regions that a request names, and the sources that its area needs.
type Planner struct {
	regions *source.Regions
	budget  *source.Budget
	space   disk.Space
	local   bool // every extract is cut from the operator's file
}

// coverage is a Coverage with its region found, and its sources.
type coverage struct {
	area    *area.Area
	region  string
	named   source.Set // by the user, as its sources
	sources source.Set
}

// sketch has enough detail for a map of many areas.
func (c coverage) sketch() string {
	text, _ := json.Marshal(c.area.Sketch(60)) // finite numbers
	return string(text)
}

// box returns the area's text if WKT cannot stand for it.
func (c coverage) box() string {
	if text := c.area.String(); text != c.area.WKT() {
		return text
	}
	return ""
}

func (c coverage) choice() source.Choice {
	return source.Choice{All: c.sources, Named: cmp.Or(c.named, source.Set(c.region))}
}

// resolve finds a request's area and the sources that it names.
func (p *Planner) resolve(ctx context.Context, r Request) (c coverage, err error) {
	if c, err = p.resolveArea(ctx, r.Coverage); err == nil {
		c.named, err = p.resolveSources(ctx, valueOf(r.Sources))
	}
	return c, err
}

func (p *Planner) resolveArea(ctx context.Context, asked *Coverage) (c coverage, err error) {
	if asked == nil {
		return c, errNoCoverage
	} else if asked.Outline != nil {
		return coverage{area: asked.Outline}, nil
	}
	index, err := p.index(ctx)
	if err != nil {
		return c, err
	}
	region, err := index.Find(asked.Region)
	if err == nil {
		c.region = region.ID
		c.area, err = region.Area()
	}
	return c, blameCoverage(err)
}

func (p *Planner) resolveSources(ctx context.Context, names []string) (named source.Set, err error) {
	if len(names) == 0 {
		return "", nil
	} else if p.local {
		return "", fault.Field("sources", "cannot be chosen, because this server cuts every task from its osm-source")
	}
	index, err := p.index(ctx)
	if err != nil {
		return "", err
	}
	for _, name := range names {
		region, err := index.Find(name)
		if err != nil {
			return "", fault.Field("sources", "%w", err)
		}
		named = named.With(region.ID)
	}
	return named, nil
}

func blameCoverage(err error) error {
	if cause, ok := errors.AsType[*fault.Error](err); ok && cause.Code == fault.Invalid && cause.Field == "" {
		return fault.Field("coverage", "%w", err)
	}
	return err
}

func (p *Planner) index(ctx context.Context) (*geofabrik.Index, error) {
	ctx, cancel := context.WithTimeout(ctx, regionPatience)
	defer cancel()
	return p.regions.Index(ctx)
}

// chooseEarly refuses an area that no source covers, or whose sources are past the
// budget. It leaves both to later rounds while the servers are unreachable.
func (p *Planner) chooseEarly(ctx context.Context, c *coverage) (err error) {
	ctx, cancel := context.WithTimeout(ctx, polygonPatience)
	defer cancel()
	if c.sources, err = p.regions.Choose(ctx, c.area, c.choice().Named); fault.CodeOf(err) == fault.Unavailable {
		return nil
	} else if err == nil {
		err = p.budget.Afford(ctx, c.choice())
	}
	return blameCoverage(err)
}

// Regions searches Geofabrik's regions, best match first.
func (p *Planner) Regions(ctx context.Context, query string) ([]*geofabrik.Region, error) {
	index, err := p.index(ctx)
	if err != nil {
		return nil, err
	}
	return index.Search(query), nil
}

// Estimate is what adding an extract would take, in bytes.
type Estimate struct {
	Area     *area.Area // set even beside an error, if the coverage could be read
	Sources  []SourceNeed
	Download int64 // of the sources whose size is known
	Disk     int64 // that those take at their peak
	Free     int64
	Refusal  string // why the download would be refused, if it would
}

// Estimate says what a coverage needs, and downloads nothing.
func (p *Planner) Estimate(ctx context.Context, r Request) (e Estimate, err error) {
	c, err := p.resolve(ctx, r)
	e.Area = c.area
	if err != nil {
		return e, err
	}
	if c.sources, err = p.regions.Choose(ctx, c.area, c.choice().Named); err != nil {
		return e, blameCoverage(err)
	}
	if e.Sources, err = p.budget.Needs(ctx, c.sources); err != nil {
		return e, err
	}
	for _, need := range e.Sources {
		if !need.OnDisk {
			e.Download += max(0, need.Size)
		}
	}
	e.Disk = source.Room(e.Download)
	if err := cmp.Or(p.budget.Afford(ctx, c.choice()), p.space.Check(e.Disk)); err != nil {
		e.Refusal = err.Error()
	}
	e.Free, err = disk.Free(p.space.Dir)
	return e, err
}
