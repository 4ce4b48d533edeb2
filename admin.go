package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"freshet/web"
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

type rotateCommand struct {
	KeepOld bool `help:"Let the present token work too, until the next rotation."`

	ServerConfig  `embed:"" group:"Server"`
	StorageConfig `embed:"" group:"Storage"`
}

// Run replaces the token in the data folder, and prints the new one.
func (c *rotateCommand) Run(command *kong.Context) error {
	if c.AdminToken != "" {
		return errors.New("the token comes from the setting admin-token; change that, and put the old one in admin-token-old while callers catch up")
	}
	token, err := web.RotateToken(filepath.Join(c.DataDir, tokenFile), c.KeepOld)
	if err == nil {
		_, err = fmt.Fprintln(command.Stdout, token)
	}
	return err
}

type healthCommand struct {
	ServerConfig `embed:"" group:"Server"`
}

// Run asks the server on this machine, for an image that has no curl.
func (c *healthCommand) Run(ctx context.Context) error {
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, urlOf(address).String()+"/healthz", http.NoBody)
	if err != nil {
		return err
	}
	reply, err := (&http.Client{Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the server is not ready: %s", reply.Status)
	}
	return nil
}
