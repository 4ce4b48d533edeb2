package web

import (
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

// keyFinder returns the user whom a secret stands for, or a visitor.
type keyFinder func(ctx context.Context, secret string) (auth.Caller, error)

func noKeys(context.Context, string) (auth.Caller, error) { return auth.Caller{}, nil }

// addressOf takes an IPv6 network for one caller. Callers with no address count as one.
func addressOf(c echo.Context) netip.Prefix {
	ip, _ := netip.ParseAddr(c.RealIP())
	address, _ := ip.Unmap().Prefix(min(ip.Unmap().BitLen(), 64))
	return address
}

// check returns the first of the secrets sent that is a token or a key, with whom it stands for. It counts the wrong ones.
func (t *tokens) check(c echo.Context, sent []string, findKey keyFinder) (caller auth.Caller, secret string, err error) {
	ip, _ := netip.ParseAddr(c.RealIP())
	// A proxy that does not name its clients gives them all its own address, and one
	// of them must not lock out the others.
	shared := ip.Unmap().IsLoopback() || ip.Unmap().IsPrivate() && isProxied(c.Request())
	for _, guess := range sent {
		found, match, err := t.match(c.Request().Context(), guess, findKey)
		if err != nil || match != "" && (shared || len(match) >= longToken) {
			return found, match, err
		}
		if err := t.guesses.check(addressOf(c), guess, match != ""); err != nil {
			setRetryAfter(c, guessWindow)
			return auth.Caller{}, "", err
		}
		if secret == "" {
			caller, secret = found, match
		}
	}
	return caller, secret, nil
}

// match returns the secret that a guess stands for, or "". It allows for spaces pasted around
// it, and for one in base64 put in a URL unescaped, whose plus signs arrive as spaces.
func (t *tokens) match(ctx context.Context, guess string, findKey keyFinder) (auth.Caller, string, error) {
	for _, secret := range slices.Compact([]string{strings.TrimSpace(guess), strings.ReplaceAll(guess, " ", "+")}) {
		if slices.ContainsFunc(*t.valid.Load(), func(token string) bool { return sameSecret(secret, token) }) {
			return auth.Caller{Role: auth.RoleAdmin, Via: auth.ViaToken}, secret, nil
		} else if caller, err := findKey(ctx, secret); err != nil || !caller.IsGuest() {
			return caller, secret, err
		}
	}
	return auth.Caller{}, "", nil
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
