package web

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"golang.org/x/sys/unix"

	"freshet/core/disk"
	"freshet/core/retry"
	"freshet/handlers"
)

const tokenParameter = handlers.TokenField

// LoadTokens returns those in the file at path: the current one, and then any old
// ones that still work. If there is no such file it makes a token.
func LoadTokens(path string) (tokens []string, made bool, err error) {
	if tokens, err = readTokens(path); errors.Is(err, os.ErrNotExist) {
		tokens = []string{rand.Text()}
		return tokens, true, saveTokens(path, tokens)
	}
	return tokens, false, err
}

// RotateToken puts a new token in the file, which running servers notice.
func RotateToken(path string, keepOld bool) (string, error) {
	old, err := readTokens(path)
	if err != nil {
		return "", err
	}
	tokens := []string{rand.Text()}
	if keepOld {
		tokens = append(tokens, old[0])
	}
	return tokens[0], saveTokens(path, tokens)
}

func readTokens(path string) (tokens []string, err error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the admin token: %w", err)
	}
	for line := range strings.Lines(strings.TrimPrefix(string(saved), "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" {
			tokens = append(tokens, line)
		}
	}
	if len(tokens) == 0 {
		return nil, fmt.Errorf("%s holds no token; delete it to get a new one", path)
	}
	return tokens, nil
}

// saveTokens is for the folder's owner's eyes only, even if root runs it.
func saveTokens(path string, tokens []string) error {
	err := disk.Write(path, func(file *os.File) error {
		var folder unix.Stat_t
		if unix.Stat(filepath.Dir(path), &folder) == nil {
			_ = file.Chown(int(folder.Uid), -1) // only root can, and only root needs to
		}
		if err := file.Chmod(0o600); err != nil {
			return err
		}
		_, err := fmt.Fprintln(file, strings.Join(tokens, "\n"))
		return err
	})
	if err != nil {
		return fmt.Errorf("save the admin token: %w", err)
	}
	return nil
}

// followTokenFile reads apart from requests, which a dead NFS server must not hold up.
func (s *Server) followTokenFile(ctx context.Context) {
	for retry.Sleep(ctx, time.Second) {
		if tokens, err := readTokens(s.opts.TokenFile); err == nil && !slices.Equal(tokens, *s.tokens.Swap(&tokens)) {
			s.opts.Log.Info("the admin token has changed")
		}
	}
}

func (s *Server) isOpen() bool { return len(s.opts.Tokens) == 0 }

// offeredTokens returns what the request gives as the token, in any place.
func offeredTokens(c echo.Context) []string {
	offers := []string{c.QueryParam(tokenParameter), bodyField(c, tokenParameter)}
	scheme, bearer, _ := strings.Cut(c.Request().Header.Get(echo.HeaderAuthorization), " ")
	if strings.EqualFold(scheme, "Bearer") {
		offers = append(offers, bearer)
	}
	return slices.DeleteFunc(offers, func(offer string) bool { return offer == "" })
}

// matchToken returns the token that an offer stands for, or "". It allows for spaces
// pasted around the token, and for a base64 token put in a URL unescaped, whose plus
// signs arrive as spaces.
func (s *Server) matchToken(offer string) string {
	for _, token := range *s.tokens.Load() {
		if sameSecret(strings.TrimSpace(offer), token) || sameSecret(strings.ReplaceAll(offer, " ", "+"), token) {
			return token
		}
	}
	return ""
}

// sameSecret compares digests, so that its time reveals not even a length.
func sameSecret(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}
