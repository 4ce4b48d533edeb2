package web

import (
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

// checkTokens reports whether any of the offers is right, and counts those that are not.
func (s *Server) checkTokens(c echo.Context, offers ...string) (right bool, err error) {
	ip, _ := netip.ParseAddr(c.RealIP()) // those that have none count as one
	address, _ := ip.Unmap().Prefix(min(ip.Unmap().BitLen(), 64))
	for _, offer := range offers {
		is := s.isToken(offer)
		if err := s.guesses.check(address, offer, is); err != nil {
			return false, err
		}
		right = right || is
	}
	return right, nil
}
