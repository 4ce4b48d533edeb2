package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/alecthomas/kong"

	"freshet/core/auth"
	"freshet/web"
)

const tokenFile = "admin-token"

// adminTokens returns none for a server that may stay open, and names the file if
// they come from one. A new token goes to standard output, never to the log.
func (a *app) adminTokens(ctx context.Context) (tokens []string, path string, err error) {
	switch c := a.config.Server; {
	case c.AdminToken != "":
		return slices.DeleteFunc([]string{c.AdminToken, c.OldToken}, func(token string) bool { return token == "" }), "", nil
	case c.OldToken != "":
		return nil, "", errors.New("admin-token-old needs admin-token beside it")
	case !web.NeedsToken(a.listener.Addr(), a.publicURL):
		return nil, "", nil
	}
	path = filepath.Join(a.config.Storage.DataDir, tokenFile)
	err = a.db.Exclusively(ctx, func() (err error) {
		var made bool
		if tokens, made, err = auth.LoadTokens(path); made && err == nil {
			fmt.Fprintf(a.stdout, "Admin token, shown only this once: %s\n", tokens[0])
		}
		return err
	})
	a.log.Info("guarded routes need the admin token", "file", path)
	return tokens, path, err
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
	token, err := auth.RotateToken(filepath.Join(c.DataDir, tokenFile), c.KeepOld)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds no token; give the --data-dir of a server that has made one", c.DataDir)
	} else if err == nil {
		_, err = fmt.Fprintln(command.Stdout, token)
	}
	return err
}
