// Freshet keeps OpenStreetMap extracts fresh at permanent URLs, copies models
// between stores, and keeps a ledger of Decentraland deployments.
//
// This package holds the command line and the Config structs. Package server joins the
// features together, and the work is done in the packages under core.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"freshet/core/auth"
	"freshet/core/backup"
	"freshet/core/db"
	"freshet/core/demo"
	"freshet/core/demo/standin"
	"freshet/core/filesync"
	"freshet/core/oneshot"
	"freshet/core/realtimeosm"
	"freshet/core/settings"
	"freshet/core/units"
	"freshet/handlers"
	"freshet/server"
)

const (
	exitFailure    = 1
	exitUsage      = 2
	exitIncomplete = 3 // a sync copied all that the source has, and the model lacks files
)

// cli is the command line. Each command has a Run method, which may ask for a
// context.Context and a *kong.Context.
type cli struct {
	settings.FileFlag

	Serve serveCommand `cmd:"" default:"withargs" help:"Run the server. This is the default."`
	Demo  demoCommand  `cmd:"" help:"Run the server on generated data, with no network."`
	Cut   cutCommand   `cmd:"" help:"Cut an area out of a PBF file, with no server."`
	Sync  syncCommand  `cmd:"" help:"Copy or mirror a folder or a bucket's prefix, with no server."`

	Backup            backupCommand  `cmd:"" help:"Take a consistent backup, even while serving."`
	Restore           restoreCommand `cmd:"" help:"Fill an unused database and data folder from a backup."`
	MoveToPostgres    moveCommand    `cmd:"" help:"Copy the SQLite database to an empty Postgres one."`
	RotateToken       rotateCommand  `cmd:"" help:"Replace the admin token in the data folder."`
	ResetPassword     resetCommand   `cmd:"" help:"End a user's password, and print a link that sets a new one."`
	ImportRealtimeOSM importCommand  `cmd:"" name:"import-realtime-osm" help:"Take over the tasks, users and keys of Real-time OSM."`
	Health            healthCommand  `cmd:"" help:"Succeed if the server on this machine is ready."`
	Version           versionCommand `cmd:"" help:"Print the version."`
}

func main() {
	os.Exit(run(untilSignal(), os.Args[1:], os.Stdout, os.Stderr))
}

// run executes a command line and returns its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	command, err := newParser(&cli{}, stdout, stderr).Parse(args)
	if err != nil {
		return fail(stderr, exitUsage, err)
	}
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(); err != nil {
		if errors.Is(err, oneshot.ErrIncomplete) {
			return fail(stderr, exitIncomplete, err)
		}
		return fail(stderr, exitFailure, err)
	}
	return 0
}

func newParser(commands any, stdout, stderr io.Writer) *kong.Kong {
	return kong.Must(commands, append(settings.Options(),
		kong.Name("freshet"),
		kong.Description("Keeps OpenStreetMap extracts fresh at permanent URLs."),
		kong.Writers(stdout, stderr),
	)...)
}

func fail(stderr io.Writer, status int, err error) int {
	fmt.Fprintln(stderr, "freshet:", strings.ReplaceAll(err.Error(), "\n", "; "))
	return status
}

// report prints a line about a command's success, unless it failed with err.
func report(command *kong.Context, err error, format string, args ...any) error {
	if err == nil {
		_, err = fmt.Fprintf(command.Stdout, format+"\n", args...)
	}
	return err
}

// untilSignal returns a context that the first SIGINT or SIGTERM ends. The
// second ends the process.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		fmt.Fprintln(os.Stderr, "freshet: stopped at once by a second signal")
		os.Exit(exitFailure)
	}()
	return ctx
}

type serveCommand struct{ Config }

// Validate is called by kong, to check settings against one another.
func (c *serveCommand) Validate() error {
	return settings.CheckHosts(c.Ledger.Servers, c.Ledger.AllowedHosts)
}

func (c *serveCommand) Run(ctx context.Context, command *kong.Context) error {
	config := c.forServer(command.Stdout, command.Stderr)
	settings.Of(command.Model.Node).WarnOfMisspellings(config.Log)
	return server.Run(ctx, config)
}

// demoCommand takes no setting that could lead it to real data.
type demoCommand struct {
	Listen    string   `type:"address" default:"127.0.0.1:1234" help:"Address to serve on. Port 0 picks a free one."`
	PublicURL *url.URL `type:"base-url" placeholder:"URL" help:"Base of every link. By default, the listen address."`
}

func (c *demoCommand) Run(ctx context.Context, command *kong.Context) error {
	var defaults Config
	if err := kong.ApplyDefaults(&defaults, settings.Options()...); err != nil {
		return err
	}
	defaults.Server = ServerConfig{Listen: c.Listen, PublicURL: c.PublicURL}
	return demo.Run(ctx, func(d demo.Demo) error { return server.Run(ctx, demoConfig(ctx, defaults, d, command)) })
}

// demoConfig points a server at a demo's folder and stand-ins.
func demoConfig(ctx context.Context, c Config, d demo.Demo, command *kong.Context) server.Config {
	c.Storage.DataDir, c.Sync.Stores = d.Dir, d.Stores
	c.OSM.IndexURL, c.OSM.ReplicationURL = d.URL+standin.IndexPath, d.URL+standin.FeedPath
	c.Server.Geocoder = d.URL + standin.NominatimPath
	c.Ledger.Servers, c.Ledger.Store, c.Ledger.Poll = []string{d.URL + standin.CatalystPath}, settings.Content, time.Second
	c.Outbox.Topic, c.Outbox.EventsTopic, c.Outbox.Endpoint = d.DeploymentTopic, d.EventTopic, d.URL
	config := c.forServer(command.Stdout, command.Stderr)
	for i := range config.Outbox.Destinations {
		topic := &config.Outbox.Destinations[i]
		topic.AccessKeyID, topic.SecretAccessKey = "demo", "demo" // so that the AWS SDK looks for no real ones
	}
	config.Demo = &handlers.Demo{TopicOn: d.TopicOn, SetTopic: d.SetTopic}
	config.Prepare = func(f handlers.Overview) error {
		err := d.Seed(ctx, f.Extracts, f.Syncs)
		return report(command, err, "The demo is at %s. Its data is generated, and goes when you stop it with Ctrl-C.", f.PublicURL)
	}
	return config
}

type cutCommand struct {
	Source   string   `arg:"" help:"Sorted PBF file to cut from."`
	Coverage string   `required:"" placeholder:"FILE_OR_TEXT" help:"GeoJSON, WKT, KML, a zipped Shapefile, GeoPackage, .poly, west,south,east,north or a Geofabrik region."`
	Output   string   `required:"" short:"o" placeholder:"FILE" help:"File to write or replace, or - for standard output. Its ending picks the format: .osm.pbf, .osm, .osm.gz, .gpkg, .geojson or .parquet."`
	Format   string   `placeholder:"ENDING" help:"Format in place of the ending, such as geojson. Standard output is PBF by default."`
	Strategy string   `default:"smart" help:"complete_ways, smart or complete_boundaries."`
	Filter   []string `sep:"none" placeholder:"EXPRESSION" help:"Keep only what matches an expression of osmium tags-filter, or a theme such as roads. May be repeated."`
	Margin   float64  `placeholder:"METRES" help:"Widen the area by this much."`

	ClientConfig `embed:"" group:"Extracts" prefix:"osm-"`
}

func (c *cutCommand) Run(ctx context.Context, command *kong.Context) error {
	return oneshot.Cut{
		Source: c.Source, Coverage: c.Coverage, Output: c.Output, Format: c.Format,
		Strategy: c.Strategy, Filter: c.Filter, Margin: c.Margin,
		IndexURL: c.IndexURL, UserAgent: c.userAgent(), Stdout: command.Stdout, Warnings: command.Stderr,
	}.Run(ctx)
}

type syncCommand struct {
	From string `arg:"" help:"Folder, file or s3://bucket/prefix to copy."`
	To   string `arg:"" help:"Folder or s3://bucket/prefix that gets what is in it."`

	Mirror         bool     `help:"Also delete what the source no longer has."`
	MaxDelete      string   `placeholder:"FILES_OR_SHARE" help:"Most that a mirror may delete, such as 500 or 25%. By default, 10%."`
	DryRun         bool     `help:"Only list what would be copied and deleted."`
	Verify         bool     `help:"Compare the content of files that seem unchanged."`
	Include        []string `sep:"none" placeholder:"PATTERN" help:"Take only files that match, such as *.b3dm. May be repeated."`
	Exclude        []string `sep:"none" placeholder:"PATTERN" help:"Neither copy nor delete files that match. May be repeated."`
	BandwidthLimit string   `placeholder:"SIZE" help:"Bytes a second, such as 10MB."`

	sync oneshot.Sync
}

// Validate is called by kong, so that a wrong flag ends as a wrong command line does.
func (c *syncCommand) Validate() error {
	rate, err := units.ParseRate(c.BandwidthLimit)
	if err != nil {
		return fmt.Errorf("--bandwidth-limit: %w", err)
	}
	c.sync = oneshot.Sync{From: c.From, To: c.To, Backoff: firstBackoff, Request: filesync.Request{
		Mirror: c.Mirror, MaxDelete: c.MaxDelete, DryRun: c.DryRun, Verify: c.Verify, Include: c.Include, Exclude: c.Exclude, BandwidthLimit: rate,
	}}
	return c.sync.CheckFlags()
}

func (c *syncCommand) Run(ctx context.Context, command *kong.Context) error {
	c.sync.Stdout, c.sync.Stderr = command.Stdout, command.Stderr
	return c.sync.Run(ctx)
}

type backupCommand struct {
	Folder string `arg:"" type:"folder" help:"New folder to put it in."`

	StorageConfig `embed:"" group:"Storage"`
}

func (c *backupCommand) Run(ctx context.Context, command *kong.Context) error {
	return report(command, backup.Take(ctx, c.install(), c.Folder), "The backup is in %s", c.Folder)
}

type restoreCommand struct {
	Folder string `arg:"" type:"folder" help:"Folder that backup made."`

	StorageConfig `embed:"" group:"Storage"`
}

func (c *restoreCommand) Run(ctx context.Context, command *kong.Context) error {
	restored, err := backup.Restore(ctx, c.Folder, c.install())
	return report(command, err, "%s", restored)
}

type moveCommand struct {
	StorageConfig `embed:"" group:"Storage"`
}

func (c *moveCommand) Run(ctx context.Context, command *kong.Context) error {
	err := backup.MoveToPostgres(ctx, c.install())
	return report(command, err, "Moved. Serve with the same --data-dir and --database-url; the SQLite file is left as it was.")
}

type rotateCommand struct {
	KeepOld bool `help:"Let the present token work too, until the next rotation."`

	ServerConfig  `embed:"" group:"Server"`
	StorageConfig `embed:"" group:"Storage"`
}

func (c *rotateCommand) Run(command *kong.Context) error {
	if c.AdminToken != "" {
		return errors.New("the token comes from the setting admin-token; change that, and put the old one in admin-token-old while callers catch up")
	}
	token, err := auth.RotateToken(filepath.Join(c.DataDir, auth.TokenFile), c.KeepOld)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds no token; give the --data-dir of a server that has made one", c.DataDir)
	}
	return report(command, err, "%s", token)
}

type resetCommand struct {
	Name string `arg:"" help:"The user's name."`

	ServerConfig  `embed:"" group:"Server"`
	StorageConfig `embed:"" group:"Storage"`
}

func (c *resetCommand) Run(ctx context.Context, command *kong.Context) error {
	base, err := server.PublicURL(c.PublicURL, c.Listen)
	if err != nil {
		return err
	}
	database, err := db.OpenBeside(ctx, c.DatabaseURL, c.DataDir)
	if err != nil {
		return err
	}
	defer database.Close()
	code, err := auth.New(database).Passwords.Reset(ctx, c.Name, auth.Caller{Via: auth.ViaCommandLine}.Did("reset the password of "+c.Name, auth.Done))
	return report(command, err, "%s", auth.InvitationURL(base, code))
}

type importCommand struct {
	Database string `arg:"" type:"file" help:"Its SQLite file, usually realtimeosm.db."`
	DryRun   bool   `help:"Only say what would be taken."`

	StorageConfig `embed:"" group:"Storage"`
	ClientConfig  `embed:"" group:"Extracts" prefix:"osm-"`
}

func (c *importCommand) Run(ctx context.Context, command *kong.Context) error {
	return realtimeosm.Import{
		File: c.Database, DryRun: c.DryRun, DatabaseURL: c.DatabaseURL, DataDir: c.DataDir,
		IndexURL: c.IndexURL, UserAgent: c.userAgent(), Report: command.Stdout,
	}.Run(ctx)
}

// healthCommand is for an image that has no curl.
type healthCommand struct {
	ServerConfig `embed:"" group:"Server"`
}

func (c *healthCommand) Run(ctx context.Context) error { return server.CheckHealth(ctx, c.Listen) }

type versionCommand struct{}

func (versionCommand) Run(command *kong.Context) error {
	return report(command, nil, "freshet %s %s %s/%s", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// buildVersion is set by a build that has no git history beside it.
var buildVersion string

func version() string {
	if info, ok := debug.ReadBuildInfo(); buildVersion == "" && ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return cmp.Or(buildVersion, "dev")
}
