package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/core/ledger"
	"freshet/core/outbox"
	"freshet/core/store"
)

// LedgerConfig is for the ledger of deployments.
type LedgerConfig struct {
	Servers       []string      `name:"catalyst-urls" type:"servers" placeholder:"URL,..." also:"CONTENT_SERVER_URLS" help:"Catalysts to follow, each with its /content."`
	AllowedHosts  []string      `name:"ledger-allowed-hosts" type:"hosts" placeholder:"HOST,..." also:"ALLOWED_CONTENT_SERVER_HOSTS" help:"Hosts that the catalysts must be on. By default, any."`
	Store         string        `name:"ledger-store" type:"name" placeholder:"NAME" help:"Store for entities and their files. By default, a folder in the data folder."`
	Fallback      bool          `name:"ledger-fallback" default:"true" negatable:"" help:"Take an entity that is in the store and has no row as processed."`
	MaxAge        time.Duration `name:"ledger-max-age" type:"age" placeholder:"TIME" also:"ENTITY_MAX_AGE_IN_SECONDS" help:"Pass over new entities older than this."`
	Poll          time.Duration `name:"ledger-poll" default:"5s" help:"Time between requests for a catalyst's changes."`
	SnapshotCheck time.Duration `name:"ledger-snapshot-check" default:"1h" help:"Time between looks at a catalyst's snapshots."`
}

// OutboxConfig says where messages go.
type OutboxConfig struct {
	Topic        string        `name:"sns-arn" type:"line" placeholder:"ARN" also:"SNS_ARN" help:"Topic for scenes, wearables and emotes."`
	EventsTopic  string        `name:"events-sns-arn" type:"line" placeholder:"ARN" also:"EVENTS_SNS_ARN" help:"Topic for every deployment."`
	Endpoint     string        `name:"sns-endpoint" type:"url" placeholder:"URL" also:"SNS_ENDPOINT" help:"SNS server. By default, AWS."`
	MaxBytes     int64         `name:"sns-max-message-size" type:"size" default:"256KiB" help:"Largest message that those two topics take."`
	Destinations destinations  `placeholder:"TABLE" help:"Topics, queues and webhooks that hear of extracts and syncs."`
	Keep         time.Duration `name:"outbox-keep" default:"7d" help:"How long a sent message stays in the history."`

	key string // for a demo, which must not look for real ones
}

// destinations is the setting of that name.
type destinations map[string]outbox.Destination

// Decode takes a TOML table, or the text of an inline one.
func (d *destinations) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("destinations")
	if err != nil {
		return err
	}
	table, isTable := token.Value.(map[string]any)
	if !isTable {
		file, err := parseTOML([]byte("table = " + cmp.Or(token.String(), "{}")))
		if table, isTable = file["table"].(map[string]any); err != nil || !isTable {
			return errors.New("must be a TOML table with a table for each name, such as [destinations.router]")
		}
	}
	*d, err = decodeNamed(table, destinationEntry.destination)
	return err
}

type destinationEntry struct {
	SNS             string `toml:"sns"`
	SQS             string `toml:"sqs"`
	Webhook         string `toml:"webhook"`
	Secret          string `toml:"secret"`
	Events          any    `toml:"events"`
	Endpoint        string `toml:"endpoint"`
	Region          string `toml:"region"`
	AccessKeyID     string `toml:"access-key-id"`
	SecretAccessKey string `toml:"secret-access-key"`
	MaxBytes        int    `toml:"max-message-size"`
}

func (e destinationEntry) destination(name string) (outbox.Destination, error) {
	trim := strings.TrimSpace
	d := outbox.Destination{
		Name: name, SNS: trim(e.SNS), SQS: trim(e.SQS), Webhook: trim(e.Webhook), Secret: trim(e.Secret), MaxBytes: e.MaxBytes,
		Endpoint: trim(e.Endpoint), Region: trim(e.Region), AccessKeyID: trim(e.AccessKeyID), SecretAccessKey: trim(e.SecretAccessKey),
	}
	if name == ledger.DeploymentTopic || name == ledger.EventTopic {
		return d, errors.New("that name belongs to one of the ledger's topics")
	}
	known := []string{extract.Changed, filesync.Finished}
	if e.Events == nil {
		e.Events = known
	}
	// "Extract changed" and extract_changed are extract.changed.
	spelling := strings.NewReplacer("extract ", "extract.", "sync ", "sync.", "_", ".", "-", ".")
	for _, event := range parseList(spelling.Replace(strings.ToLower(fmt.Sprint(e.Events)))) {
		if !slices.Contains(known, event) {
			return d, fmt.Errorf("there is no event %q; the events are %s", event, strings.Join(known, " and "))
		}
		d.Events = append(d.Events, event)
	}
	return d, d.Check()
}

// topics returns those of the ledger's that are set.
func (c OutboxConfig) topics() (names []string, all []outbox.Destination) {
	for _, d := range []outbox.Destination{{Name: ledger.DeploymentTopic, SNS: c.Topic}, {Name: ledger.EventTopic, SNS: c.EventsTopic}} {
		d.AccessKeyID, d.SecretAccessKey = c.key, c.key
		if d.Endpoint, d.MaxBytes = c.Endpoint, int(c.MaxBytes); d.SNS != "" {
			names, all = append(names, d.Name), append(all, d)
		}
	}
	return names, all
}

func (c OutboxConfig) all() []outbox.Destination {
	_, all := c.topics()
	for _, name := range slices.Sorted(maps.Keys(c.Destinations)) {
		d := c.Destinations[name]
		if d.SNS != "" {
			d.Endpoint = cmp.Or(d.Endpoint, c.Endpoint)
		}
		all = append(all, d)
	}
	return all
}

// openStore also reads BUCKET, as deployments-to-sqs does.
func (c LedgerConfig) openStore(stores map[string]store.Store, dataDir string) (store.Store, error) {
	if c.Store != "" {
		if stores[c.Store] == nil {
			return nil, fmt.Errorf("ledger-store: there is no store %q; add it to stores", c.Store)
		}
		return stores[c.Store], nil
	}
	if bucket := strings.TrimSpace(os.Getenv("BUCKET")); bucket != "" && len(c.Servers) > 0 {
		return store.Open(store.Spec{URL: "s3://" + bucket})
	}
	return store.Open(folderSpec(filepath.Join(dataDir, contentFolder)))
}

func (c LedgerConfig) checkHosts() error {
	for _, server := range c.Servers {
		if host := hostOf(server); len(c.AllowedHosts) > 0 && !slices.Contains(c.AllowedHosts, host) {
			return fmt.Errorf("catalyst-urls: %s is not among ledger-allowed-hosts", host)
		}
	}
	return nil
}

// parseServers refuses credentials, because the URLs go into every message.
func parseServers(text string) (servers []string, err error) {
	for _, item := range parseList(text) {
		if _, err := parseBaseURL(item); err != nil {
			return nil, fmt.Errorf("each item %w", err)
		}
		if item = strings.TrimRight(item, "/"); !slices.Contains(servers, item) {
			servers = append(servers, item)
		}
	}
	return servers, nil
}

func parseHosts(text string) (hosts []string, err error) {
	for _, item := range parseList(text) {
		if hostOf(item) == "" {
			return nil, fmt.Errorf("%q is not a host or a URL", item)
		}
		hosts = append(hosts, hostOf(item))
	}
	return hosts, nil
}

// hostOf takes a URL, or a host with or without a port.
func hostOf(text string) string {
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}

// parseAge takes a bare number as seconds, and one that is not above 0 as no limit.
func parseAge(text string) (time.Duration, error) {
	if seconds, err := strconv.ParseInt(text, 10, 33); err == nil {
		return time.Duration(max(0, seconds)) * time.Second, nil
	}
	return parseDuration(text)
}
