package extract

import (
	"cmp"
	"context"
	"errors"
	"time"

	"freshet/core/disk"
	"freshet/core/extract/internal/catalog"
	"freshet/core/extract/internal/source"
	"freshet/core/fault"
	"freshet/core/geocoder"
	"freshet/core/osm/area"
	"freshet/core/osm/geofabrik"
)

// A polygon does not wait long for the index: its sources can be chosen later.
const polygonPatience, regionPatience = 3 * time.Second, time.Minute

// Planner finds the regions and places that a request names, and the sources that its area needs.
type Planner struct {
	Geocoder *geocoder.Geocoder

	regions *source.Regions
	budget  *source.Budget
	space   disk.Space
	local   bool // every extract is cut from the operator's file
}

// coverage is a Coverage with its outline found and widened, and its sources.
type coverage struct {
	shape
	region  string
	named   source.Set // by the user, as its sources
	sources source.Set
}

func (c coverage) choice() source.Choice {
	return source.Choice{All: c.sources, Named: catalog.Spec{Region: c.region, Margin: c.margin, NamedSources: c.named}.Named()}
}

// resolve finds a request's area and the sources that it names.
func (p *Planner) resolve(ctx context.Context, r Request) (c coverage, err error) {
	if r.Coverage == nil {
		return c, errNoCoverage
	}
	if c, err = p.resolveArea(ctx, *r.Coverage, valueOf(r.Margin)); err == nil {
		c.named, err = p.resolveSources(ctx, valueOf(r.Sources))
	}
	return c, err
}

// resolveArea finds the outline, unless it is given, and widens it.
func (p *Planner) resolveArea(ctx context.Context, asked Coverage, margin int) (c coverage, err error) {
	switch {
	case asked.Outline != nil:
	case asked.Relation != 0:
		asked.Outline, asked.Simplified, err = p.Geocoder.Outline(ctx, asked.Relation)
	default:
		asked.Region, asked.Outline, err = p.findRegion(ctx, asked.Region)
	}
	if err != nil {
		return c, blameCoverage(err)
	}
	c.region = asked.Region
	c.shape, err = widened(asked.Outline, asked.Simplified, margin)
	return c, err
}

// findRegion never asks the geocoder, so that a mistyped name cannot become some other place.
func (p *Planner) findRegion(ctx context.Context, name string) (id string, outline *area.Area, err error) {
	index, err := p.index(ctx)
	if err != nil {
		return "", nil, err
	}
	region, err := index.Find(name)
	if _, ambiguous := errors.AsType[*geofabrik.AmbiguousError](err); err != nil && !ambiguous && p.Geocoder.On() {
		return "", nil, fault.New(fault.Invalid, "%w (for any other place, use the form's Search or /api/places)", err)
	} else if err != nil {
		return "", nil, err
	}
	outline, err = region.Area()
	return region.ID, outline, err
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
	Area       *area.Area // set even beside an error, if the coverage could be read
	Original   *area.Area // the area without its margin
	Simplified float64    // metres by which the outline was simplified outwards
	Sources    []SourceNeed
	Download   int64 // of the sources whose size is known
	Disk       int64 // that those take at their peak
	Free       int64
	Refusal    string // why the download would be refused, if it would
}

// estimate says what a coverage needs, and downloads nothing. Only a source that mayTell accepts counts as being on disk.
func (p *Planner) estimate(ctx context.Context, r Request, mayTell func(id string) bool) (e Estimate, err error) {
	c, err := p.resolve(ctx, r)
	e.Area, e.Original, e.Simplified = c.area, c.original, c.simplified
	if err != nil {
		return e, err
	}
	if c.sources, err = p.regions.Choose(ctx, c.area, c.choice().Named); err != nil {
		return e, blameCoverage(err)
	}
	if e.Sources, err = p.budget.Needs(ctx, c.sources); err != nil {
		return e, err
	}
	for i, need := range e.Sources {
		if e.Sources[i].OnDisk = need.OnDisk && mayTell(need.ID); !e.Sources[i].OnDisk {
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
