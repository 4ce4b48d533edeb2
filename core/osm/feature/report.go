package feature

import (
	"fmt"

	"freshet/core/osm"
)

// MaxProblems is the most problems that a Report lists.
const MaxProblems = 1000

// Report says what came of a file.
type Report struct {
	Features    int64
	Unassembled int64     // objects that lack a feature that they stand for
	Problems    []Problem // the first of those
}

// Problem is an object whose geometry could not be made.
type Problem struct {
	Kind   osm.Kind
	ID     int64
	Reason string
}

func (p Problem) String() string { return fmt.Sprintf("%v %d: %s", p.Kind, p.ID, p.Reason) }

func (r *Report) add(more Report) {
	r.Features += more.Features
	r.Unassembled += more.Unassembled
	r.Problems = append(r.Problems, more.Problems[:min(len(more.Problems), MaxProblems-len(r.Problems))]...)
}
