package cut

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Strategy says what a cut holds for completeness.
type Strategy string

// The first two strategies have osmium's names. The third is its smart one with
// the option types=multipolygon,boundary.
const (
	CompleteWays       Strategy = "complete_ways"
	Smart              Strategy = "smart"
	CompleteBoundaries Strategy = "complete_boundaries"
)

// Strategies lists them from the one that holds least to the one that holds most.
var Strategies = []Strategy{CompleteWays, Smart, CompleteBoundaries}

// ParseStrategy reads a strategy's name. None means Smart.
func ParseStrategy(name string) (Strategy, error) {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(name, "-", " ")))
	if strategy := cmp.Or(Strategy(strings.Join(words, "_")), Smart); slices.Contains(Strategies, strategy) {
		return strategy, nil
	}
	return "", fmt.Errorf("must be %s, %s or %s, not %.40q", CompleteWays, Smart, CompleteBoundaries, name)
}

// CompletedTypes returns the types of the relations whose member nodes and ways a cut holds.
func (s Strategy) CompletedTypes() []string {
	switch s {
	case Smart:
		return []string{"multipolygon"}
	case CompleteBoundaries:
		return []string{"multipolygon", "boundary"}
	default:
		return nil
	}
}
