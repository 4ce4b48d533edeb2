// Freshet keeps OpenStreetMap extracts fresh at permanent URLs, copies models
// between stores, and keeps a ledger of Decentraland deployments.
//
// This package holds the commands, the settings and the wiring; the work is
// done in the packages under core.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// cli is the command line. Each command has a Run method, which may ask for a
// context.Context and a *kong.Context.
type cli struct {
	settingsFile

	Serve serveCommand `cmd:"" default:"withargs" help:"Run the server. This is the default."`
	Demo  demoCommand  `cmd:"" help:"Run the server on generated data, with no network."`
	Cut   cutCommand   `cmd:"" help:"Cut an area out of a PBF file, with no server."`

	Backup         backupCommand  `cmd:"" help:"Take a consistent backup, even while serving."`
	Restore        restoreCommand `cmd:"" help:"Fill an unused database and data folder from a backup."`
	MoveToPostgres moveCommand    `cmd:"" help:"Copy the SQLite database to an empty Postgres one."`
	RotateToken    rotateCommand  `cmd:"" help:"Replace the admin token in the data folder."`
	Health         healthCommand  `cmd:"" help:"Succeed if the server on this machine is ready."`
	Version        versionCommand `cmd:"" help:"Print the version."`
}

func main() {
	os.Exit(run(untilSignal(), os.Args[1:], os.Stdout, os.Stderr))
}

// run runs a command line and returns its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	command, err := newParser(&cli{}, stdout, stderr).Parse(args)
	if err != nil {
		return fail(stderr, exitUsage, err)
	}
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(); err != nil {
		return fail(stderr, exitFailure, err)
	}
	return 0
}

func newParser(commands any, stdout, stderr io.Writer) *kong.Kong {
	return kong.Must(commands, append(settingOptions(),
		kong.Name("freshet"),
		kong.Description("Keeps OpenStreetMap extracts fresh at permanent URLs."),
		kong.Writers(stdout, stderr),
	)...)
}

func fail(stderr io.Writer, status int, err error) int {
	fmt.Fprintln(stderr, "freshet:", strings.ReplaceAll(err.Error(), "\n", "; "))
	return status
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
