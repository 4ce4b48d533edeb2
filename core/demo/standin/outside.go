package standin

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"freshet/core/osm"
	"freshet/core/retry"
)

// The regions of an Outside.
const (
	TownRegion  = "generated-town"
	WorldRegion = "generated-world"
)

// Outside is every server that Freshet talks to, on one address. Run makes its data change.
type Outside struct {
	http.Handler
	// The ARNs of the ledger's topics.
	DeploymentTopic, EventTopic string

	town     *Town
	planet   *Planet
	catalyst *Catalyst
	topicOff atomic.Bool
}

// NewOutside starts with a town and a snapshot of deployments.
func NewOutside() *Outside {
	o, sns := &Outside{town: NewTown(), catalyst: NewCatalyst()}, NewSNS()
	o.planet = NewPlanet(o.town.World, time.Now())
	o.planet.CommitNow()
	o.planet.AddRegion(TownRegion, TownBox)
	o.planet.AddRegion(WorldRegion, osm.Globe)
	o.catalyst.Snapshot(madeNow(0, firstEntities)...)
	o.DeploymentTopic, o.EventTopic = sns.CreateTopic("deployments"), sns.CreateTopic("events")
	sns.CountOnly()
	sns.Intercept(SNSHooks{Request: func(arn string, _ []SNSMessage) (fault SNSFault) {
		if arn == o.DeploymentTopic && o.topicOff.Load() {
			fault = SNSFault{Status: http.StatusNotFound, Code: "NotFound", Text: "Topic does not exist"}
		}
		return fault
	}})
	hosts := http.NewServeMux()
	hosts.Handle("/", o.planet)
	hosts.Handle(CatalystPath+"/", o.catalyst)
	hosts.Handle(NominatimPath+"/", &Nominatim{Places: townPlaces, Gap: time.Second})
	hosts.Handle("POST /{$}", sns)
	o.Handler = hosts
	return o
}

const (
	firstEntities = 120
	secondsPerDay = 120 // between the regions' daily diffs
)

func madeNow(first, count int) []*Entity {
	entities := NewEntities(first, count, 2, 500)
	for i, e := range entities {
		entities[i] = e.At(time.Now())
	}
	return entities
}

// TopicOn reports whether the deployment topic takes messages.
func (o *Outside) TopicOn() bool { return !o.topicOff.Load() }

// SetTopic switches the deployment topic on or off.
func (o *Outside) SetTopic(on bool) { o.topicOff.Store(!on) }

// Deploy deploys an entity every second, until ctx ends.
func (o *Outside) Deploy(ctx context.Context) {
	for second := 1; retry.Sleep(ctx, time.Second); second++ {
		o.catalyst.Deploy(madeNow(firstEntities+second, 1)...)
	}
}

// EditTown begins with an act of vandalism, so that there is something to see at once.
// Then it edits the town every third second, until ctx ends.
func (o *Outside) EditTown(ctx context.Context) {
	o.planet.CommitNow(slices.Concat(o.town.Vandalize(), o.town.Edit(), o.town.Edit(), o.town.Edit())...)
	for second := 1; retry.Sleep(ctx, time.Second); second++ {
		if second%3 == 0 {
			o.planet.CommitNow(o.town.Edit()...)
		}
		if second%secondsPerDay == 0 {
			o.planet.CutRegion(TownRegion)
			o.planet.CutRegion(WorldRegion)
		}
	}
}
