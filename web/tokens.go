package web

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/fault"
	"freshet/core/retry"
	"freshet/handlers"
)

// A token as long as those that Freshet makes needs no limit on guesses to protect it.
const longToken = 26

// tokens checks what callers send against the admin tokens.
type tokens struct {
	valid   atomic.Pointer[[]string] // the current one, and then any old ones
	guesses guesses
}

// follow reloads a file of tokens until ctx ends. Requests never read the file
// themselves, so that a dead NFS server cannot hold them up.
func (t *tokens) follow(ctx context.Context, path string, log *slog.Logger) {
	for retry.Sleep(ctx, time.Second) {
		if read, err := auth.ReadTokens(path); err == nil && !slices.Equal(read, *t.valid.Swap(&read)) {
			log.Info("the admin token has changed")
		}
	}
}

// sentTokens returns what the request gives as the token, in any place.
func sentTokens(c echo.Context) []string {
	sent := []string{c.QueryParam(handlers.TokenField), handlers.BodyText(c, handlers.TokenField)}
	scheme, bearer, _ := strings.Cut(c.Request().Header.Get(echo.HeaderAuthorization), " ")
	if strings.EqualFold(scheme, "Bearer") {
		sent = append(sent, bearer)
	}
	return slices.DeleteFunc(sent, func(token string) bool { return token == "" })
}

// check returns the valid token that is among those sent, or "", and counts the wrong ones.
func (t *tokens) check(c echo.Context, sent []string) (token string, err error) {
	ip, _ := netip.ParseAddr(c.RealIP()) // callers with no address count as one
	ip = ip.Unmap()
	address, _ := ip.Prefix(min(ip.BitLen(), 64))
	// A proxy that does not name its clients gives them all its own address, and one
	// of them must not lock out the others.
	shared := ip.IsLoopback() || ip.IsPrivate() && isProxied(c.Request())
	for _, guess := range sent {
		match := t.match(guess)
		if match != "" && (shared || len(match) >= longToken) {
			return match, nil
		}
		if err := t.guesses.check(address, guess, match != ""); err != nil {
			return "", err
		}
		token = cmp.Or(token, match)
	}
	return token, nil
}

// match returns the token that a guess stands for, or "". It allows for spaces
// pasted around the token, and for a base64 token put in a URL unescaped, whose plus
// signs arrive as spaces.
func (t *tokens) match(guess string) string {
	for _, token := range *t.valid.Load() {
		if sameSecret(strings.TrimSpace(guess), token) || sameSecret(strings.ReplaceAll(guess, " ", "+"), token) {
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

const (
	maxGuesses  = 20
	guessWindow = 10 * time.Minute
	maxGuessers = 10_000 // any further ones count as one
)

var errTooManyGuesses = fault.New(fault.TooMany, "%d wrong tokens have come from this address; try again in ten minutes", maxGuesses)

// guesses holds the different wrong tokens of each address. A script that repeats
// an old token therefore locks nobody out.
type guesses struct {
	mu    sync.Mutex
	began time.Time
	wrong map[netip.Prefix][][sha256.Size]byte
}

// check refuses an address that has used up its guesses, even if this one is right.
func (g *guesses) check(address netip.Prefix, guess string, right bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.began) > guessWindow {
		g.began, g.wrong = time.Now(), map[netip.Prefix][][sha256.Size]byte{}
	}
	if g.wrong[address] == nil && len(g.wrong) >= maxGuessers {
		address = netip.Prefix{}
	}
	if len(g.wrong[address]) >= maxGuesses {
		return errTooManyGuesses
	}
	if digest := sha256.Sum256([]byte(guess)); !right && !slices.Contains(g.wrong[address], digest) {
		g.wrong[address] = append(g.wrong[address], digest)
	}
	return nil
}
