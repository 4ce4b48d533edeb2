package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"time"

	"freshet/core/backup"
	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/core/ledger"
	"freshet/core/outbox"
	"freshet/core/store"
	"freshet/server"
)

// Config holds every setting. A field of one of its groups is a flag, a FRESHET_
// variable and a key of the config file, and needs a line in docs/settings.md
// and in freshet.example.toml.
//
// The tag "type" picks a parser from settings.Options, and "also" lists further
// variables, which count for less than the FRESHET_ one.
type Config struct {
	Server  ServerConfig  `embed:"" group:"Server"`
	Storage StorageConfig `embed:"" group:"Storage"`
	Log     LogConfig     `embed:"" group:"Log" prefix:"log-"`
	OSM     OSMConfig     `embed:"" group:"Extracts" prefix:"osm-"`
	Sync    SyncConfig    `embed:"" group:"Syncs"`
	Ledger  LedgerConfig  `embed:"" group:"Ledger"`
	Outbox  OutboxConfig  `embed:"" group:"Messages"`
}

// ServerConfig says where the server is and who may use it.
type ServerConfig struct {
	Listen      string   `type:"address" default:"127.0.0.1:1234" also:"SERVER_PORT HTTP_SERVER_PORT" help:"Address to serve on. Port 0 picks a free one."`
	PublicURL   *url.URL `type:"base-url" placeholder:"URL" help:"Base of every link. By default, the listen address."`
	AdminToken  string   `type:"line" placeholder:"TOKEN" help:"Token for guarded routes. By default one is made, unless only this machine can reach the server."`
	OldToken    string   `name:"admin-token-old" type:"line" placeholder:"TOKEN" help:"A second token that works while callers change to the new one."`
	VisitorRate int      `name:"rate-limit-visitors" type:"count" default:"6000" help:"Requests in a minute from one address that sends no key."`
	UserRate    int      `name:"rate-limit-users" type:"count" default:"12000" help:"Requests in a minute with one key, or by one signed-in user."`
	Tiles       string   `name:"map-tile-url" type:"tiles" default:"https://tile.openstreetmap.org/{z}/{x}/{y}.png" help:"Tiles for the pages' maps, or none."`
	Geocoder    string   `name:"geocoder-url" type:"url-or-none" default:"https://nominatim.openstreetmap.org" help:"Nominatim server for the places that a person searches for, or none."`
}

// StorageConfig says where Freshet keeps its state.
type StorageConfig struct {
	DataDir     string `type:"folder" default:"./data" help:"Folder for the SQLite database, sources and extracts."`
	DatabaseURL string `type:"line" placeholder:"URL" also:"PG_COMPONENT_PSQL_CONNECTION_STRING" help:"A postgres:// URL. By default, SQLite in the data folder."`
	MinFreeDisk int64  `type:"size" default:"256MB" help:"Free space to leave on the data folder's disk."`
}

// LogConfig shapes the log.
type LogConfig struct {
	Level  slog.Level `default:"info" also:"LOG_LEVEL" help:"debug, info, warn or error."`
	Format string     `type:"log-format" default:"text" help:"text or json."`
}

// OSMConfig is for extracts.
type OSMConfig struct {
	ClientConfig `embed:""`

	ReplicationURL string        `type:"url" default:"https://planet.openstreetmap.org/replication/minute" help:"Feed of the planet's changes."`
	Source         string        `type:"file" placeholder:"FILE" help:"Local PBF file to cut from instead of downloading."`
	Workers        int           `type:"workers" default:"${cpus}" help:"Extracts to update at once."`
	KeepVersions   int           `type:"count" default:"5" help:"Versions of each extract that are kept however old they are."`
	KeepDiffs      time.Duration `default:"30d" help:"How long an extract keeps its diffs and past versions."`
	FoldAfter      int           `type:"count" default:"4000000" help:"Changes to gather before folding them into a copy of a local source."`
	SourceCheck    time.Duration `default:"1h" help:"Time between checks for a source's daily diffs."`
	MaxDownload    int64         `type:"size" default:"6GB" help:"Most that Freshet downloads for a task by its own choice."`
	ExportCache    int64         `type:"size" default:"10GB" help:"Disk space for the GIS files of all tasks. The least recently used go first."`
}

// ClientConfig is the part of OSMConfig that a single cut needs too.
type ClientConfig struct {
	IndexURL string `type:"url" default:"https://download.geofabrik.de/index-v1.json" help:"Index of the regions that can be downloaded."`
	Contact  string `type:"line" placeholder:"TEXT" help:"Your email address or URL, sent to OSM servers in the User-Agent."`
}

// SyncConfig is for syncs.
type SyncConfig struct {
	Stores         map[string]store.Spec `type:"stores" placeholder:"NAME=URL,..." help:"Folders and buckets that requests may name."`
	Source         string                `name:"sync-source" type:"name" default:"inbox" help:"Store to copy from when a request names none."`
	Destination    string                `name:"sync-destination" type:"name" default:"synced" help:"Store to copy to when a request names none."`
	BatchNumber    int                   `name:"sync-batch-number" type:"batch" default:"100" also:"INGESTION_TASK_BATCHES TASK_BATCHES" help:"Paths in a task."`
	MaxConcurrency int                   `name:"sync-max-concurrency" type:"concurrency" default:"5" also:"MAX_CONCURRENCY" help:"Task-creation requests in flight."`
	Workers        int                   `name:"sync-workers" type:"workers" default:"4" help:"Workers that copy, each several files at once."`
	Keep           time.Duration         `name:"sync-keep" default:"90d" help:"How long a sync is remembered after it ends."`
	Blacklist      []string              `name:"sync-blacklist" type:"extensions" default:"tar,zip,rar,7z" also:"BLACK_LIST" help:"Extensions that Store Trigger's routes leave out."`
	OpenRoutes     bool                  `name:"sync-open-routes" help:"Let Store Trigger's routes be called without the token."`

	Manager ManagerConfig `embed:"" prefix:"job-manager-"`
}

// ManagerConfig is filesync.ManagerConfig with tags.
type ManagerConfig struct {
	URL        string `type:"url" placeholder:"URL" also:"JOB_MANAGER_URL" help:"Job Manager whose workers do the copying. By default Freshet does it."`
	CopyJob    string `type:"line" default:"Ingestion_New_3D" also:"JOB_INGESTION_TYPE JOB_TYPE" help:"Its type for a copy's job."`
	CopyTask   string `type:"line" default:"tilesCopying" also:"TASK_INGESTION_TYPE TASK_TYPE" help:"Its type for a copy's tasks."`
	DeleteJob  string `type:"line" default:"Delete_3D" also:"JOB_DELETE_TYPE" help:"Its type for a deletion's job."`
	DeleteTask string `type:"line" default:"deleteModel" also:"TASK_DELETE_TYPE" help:"Its type for a deletion's task."`
}

// LedgerConfig is for the ledger of deployments.
type LedgerConfig struct {
	Servers       []string      `name:"catalyst-urls" type:"servers" placeholder:"URL,..." also:"CONTENT_SERVER_URLS" help:"Catalysts to follow, each with its /content."`
	AllowedHosts  []string      `name:"ledger-allowed-hosts" type:"hosts" placeholder:"HOST,..." also:"ALLOWED_CONTENT_SERVER_HOSTS" help:"Hosts that the catalysts must be on. By default, any."`
	Store         string        `name:"ledger-store" type:"name" placeholder:"NAME" help:"Store for entities and their files. By default, a folder in the data folder."`
	Fallback      bool          `name:"ledger-fallback" default:"true" negatable:"" help:"Take an entity that is in the store and has no row as processed."`
	MaxAge        time.Duration `name:"ledger-max-age" type:"age" placeholder:"TIME" also:"ENTITY_MAX_AGE_IN_SECONDS" help:"Pass over new entities older than this."`
	Poll          time.Duration `name:"ledger-poll" default:"5s" help:"Time between requests for a catalyst's changes."`
	SnapshotCheck time.Duration `name:"ledger-snapshot-check" default:"1h" help:"Time between checks of a catalyst's snapshots."`
}

// OutboxConfig says where messages go.
type OutboxConfig struct {
	Topic        string                        `name:"sns-arn" type:"line" placeholder:"ARN" also:"SNS_ARN" help:"Topic for scenes, wearables and emotes."`
	EventsTopic  string                        `name:"events-sns-arn" type:"line" placeholder:"ARN" also:"EVENTS_SNS_ARN" help:"Topic for every deployment."`
	Endpoint     string                        `name:"sns-endpoint" type:"url" placeholder:"URL" also:"SNS_ENDPOINT" help:"SNS server. By default, AWS."`
	MaxBytes     int64                         `name:"sns-max-message-size" type:"size" default:"256KiB" help:"Largest message that those two topics take."`
	Destinations map[string]outbox.Destination `type:"destinations" placeholder:"TABLE" help:"Topics, queues and webhooks that hear of extracts and syncs."`
	Keep         time.Duration                 `name:"outbox-keep" default:"7d" help:"How long a sent message stays in the history."`
}

// firstBackoff is the wait before any second attempt.
const firstBackoff = time.Second

// forServer hands each setting to the part of the server that needs it.
func (c Config) forServer(stdout, stderr io.Writer) server.Config {
	dataDir, minFreeDisk, userAgent := c.Storage.DataDir, c.Storage.MinFreeDisk, c.OSM.userAgent()
	destinations, ledgerTopics := c.Outbox.destinations()
	return server.Config{
		Listen: c.Server.Listen, PublicURL: c.Server.PublicURL, AdminToken: c.Server.AdminToken, OldToken: c.Server.OldToken,
		DatabaseURL: c.Storage.DatabaseURL, DataDir: dataDir, Stores: c.Sync.Stores, LedgerStore: c.Ledger.Store,
		VisitorRate: c.Server.VisitorRate, UserRate: c.Server.UserRate,
		Tiles: c.Server.Tiles, OpenTrigger: c.Sync.OpenRoutes, Version: version(), Log: c.Log.logger(stderr), Stdout: stdout,
		Outbox: outbox.Config{Destinations: destinations, Keep: c.Outbox.Keep, Backoff: firstBackoff, UserAgent: userAgent},
		Extracts: extract.Config{
			DataDir: dataDir, MinFreeDisk: minFreeDisk, UserAgent: userAgent, MaxDownload: c.OSM.MaxDownload, ExportCache: c.OSM.ExportCache, Build: version(), GeocoderURL: c.Server.Geocoder,
			IndexURL: c.OSM.IndexURL, ReplicationURL: c.OSM.ReplicationURL, Source: c.OSM.Source, SourceCheck: c.OSM.SourceCheck,
			Workers: c.OSM.Workers, KeepVersions: c.OSM.KeepVersions, KeepDiffs: c.OSM.KeepDiffs, FoldAfter: int64(c.OSM.FoldAfter),
		},
		Syncs: filesync.Config{
			DataDir: dataDir, MinFreeDisk: minFreeDisk, Backoff: firstBackoff, Source: c.Sync.Source, Destination: c.Sync.Destination,
			BatchSize: c.Sync.BatchNumber, MaxConcurrency: c.Sync.MaxConcurrency, Workers: c.Sync.Workers, Keep: c.Sync.Keep,
			Blacklist: c.Sync.Blacklist, Manager: filesync.ManagerConfig(c.Sync.Manager),
		},
		Ledger: ledger.Config{
			DataDir: dataDir, MinFreeDisk: minFreeDisk, UserAgent: userAgent, Backoff: firstBackoff, Servers: c.Ledger.Servers, Topics: ledgerTopics,
			Fallback: c.Ledger.Fallback, MaxAge: c.Ledger.MaxAge, Poll: c.Ledger.Poll, SnapshotCheck: c.Ledger.SnapshotCheck,
		},
	}
}

// destinations returns them all, and the names of those that are the ledger's topics.
func (c OutboxConfig) destinations() (all []outbox.Destination, ledgerTopics []string) {
	for _, d := range []outbox.Destination{{Name: ledger.DeploymentTopic, SNS: c.Topic}, {Name: ledger.EventTopic, SNS: c.EventsTopic}} {
		if d.SNS != "" {
			d.Endpoint, d.MaxBytes = c.Endpoint, int(c.MaxBytes)
			all, ledgerTopics = append(all, d), append(ledgerTopics, d.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Destinations)) {
		d := c.Destinations[name]
		if d.SNS != "" {
			d.Endpoint = cmp.Or(d.Endpoint, c.Endpoint)
		}
		all = append(all, d)
	}
	return all, ledgerTopics
}

func (c StorageConfig) install() backup.Install {
	return backup.Install{DatabaseURL: c.DatabaseURL, DataDir: c.DataDir}
}

// userAgent tells the operators of other servers who is calling.
func (c ClientConfig) userAgent() string {
	if c.Contact == "" {
		return "freshet/" + version()
	}
	return fmt.Sprintf("freshet/%s (%s)", version(), c.Contact)
}

func (c LogConfig) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.Level}
	if c.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
