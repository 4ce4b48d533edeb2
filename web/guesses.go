package web

import (
	"crypto/sha256"
	"net/netip"
	"slices"
	"sync"
	"time"

	"freshet/core/fault"
)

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
