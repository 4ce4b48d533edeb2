package e2e

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

// box is west, south, east and north, in degrees.
type box [4]float64

func (b box) union(other box) box {
	return box{min(b[0], other[0]), min(b[1], other[1]), max(b[2], other[2]), max(b[3], other[3])}
}

type ring [][2]float64

// shape is an outer ring and its holes.
type shape []ring

// wavy returns a ring of 500 points around the middle of a box, which reaches
// about the given share of the way to its edges.
func wavy(b box, share, phase float64) ring {
	r := make(ring, 500)
	for i := range r {
		angle := 2 * math.Pi * float64(i) / float64(len(r))
		reach := share * (1 + 0.08*math.Sin(7*angle+phase) + 0.03*math.Sin(41*angle))
		r[i] = [2]float64{
			(b[0] + b[2] + (b[2]-b[0])*reach*math.Cos(angle)) / 2,
			(b[1] + b[3] + (b[3]-b[1])*reach*math.Sin(angle)) / 2,
		}
	}
	return r
}

// poly returns the shape in the format that Freshet and both peers read.
func (s shape) poly() string {
	var text strings.Builder
	text.WriteString("shape\n")
	for i, r := range s {
		fmt.Fprintf(&text, "%s%d\n", strings.Repeat("!", min(i, 1)), i+1)
		for n := range len(r) + 1 {
			fmt.Fprintf(&text, "  %.7f %.7f\n", r[n%len(r)][0], r[n%len(r)][1])
		}
		text.WriteString("END\n")
	}
	return text.String() + "END\n"
}

func (s shape) file(tb testing.TB) string {
	tb.Helper()
	return tempFile(tb, "shape.poly", []byte(s.poly()))
}

func (s shape) bounds() box {
	b := box{180, 90, -180, -90}
	for _, p := range s[0] {
		b = b.union(box{p[0], p[1], p[0], p[1]})
	}
	return b
}
