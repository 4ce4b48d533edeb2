package web

import (
	"cmp"
	"crypto/sha256"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
)

const (
	maxGuesses  = 20
	guessWindow = 10 * time.Minute
	maxGuessers = 10_000 // any further ones count as one

	// A token as long as those that Freshet makes needs no limit to protect it.
	longToken = 26
)

var errTooManyGuesses = fault.New(fault.TooMany, "%d wrong tokens have come from this address; try again in ten minutes", maxGuesses)

// guesses holds the different wrong tokens of each address. A script that repeats
// an old token therefore shuts out nobody.
type guesses struct {
	mu    sync.Mutex
	began time.Time
	wrong map[netip.Prefix][][sha256.Size]byte
}

// check refuses an address that has used up its guesses, even if this one is right.
func (g *guesses) check(address netip.Prefix, offer string, right bool) error {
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
	if digest := sha256.Sum256([]byte(offer)); !right && !slices.Contains(g.wrong[address], digest) {
		g.wrong[address] = append(g.wrong[address], digest)
	}
	return nil
}

// checkTokens returns the token that one of the offers stands for, or "", and counts
// those that are wrong.
func (s *Server) checkTokens(c echo.Context, offers ...string) (token string, err error) {
	ip, _ := netip.ParseAddr(c.RealIP()) // those that have none count as one
	ip = ip.Unmap()
	address, _ := ip.Prefix(min(ip.BitLen(), 64))
	// A proxy that does not name its clients gives them all its own address, and one
	// of them must not lock out the others.
	shared := ip.IsLoopback() || ip.IsPrivate() && isProxied(c.Request())
	for _, offer := range offers {
		match := s.matchToken(offer)
		if match != "" && (shared || len(match) >= longToken) {
			return match, nil
		}
		if err := s.guesses.check(address, offer, match != ""); err != nil {
			return "", err
		}
		token = cmp.Or(token, match)
	}
	return token, nil
}
