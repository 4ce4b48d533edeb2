package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/alecthomas/kong"
)

// buildVersion is set by a build that has no git history beside it.
var buildVersion string

func version() string {
	if info, ok := debug.ReadBuildInfo(); buildVersion == "" && ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return cmp.Or(buildVersion, "dev")
}

type versionCommand struct{}

// Run prints the version.
func (versionCommand) Run(command *kong.Context) error {
	_, err := fmt.Fprintln(command.Stdout, "freshet", version(), runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
	return err
}
