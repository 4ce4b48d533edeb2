package crs

import (
	"math"
	"math/cmplx"
)

// The WGS 84 ellipsoid. GRS 80 differs from it by a tenth of a millimetre.
const (
	equatorRadius = 6_378_137
	flattening    = 1 / 298.257223563
)

const degree = math.Pi / 180

func webMercator(x, y float64) (lon, lat float64) {
	return x / equatorRadius / degree, math.Atan(math.Sinh(y/equatorRadius)) / degree
}

func utm(zone int, south bool) System {
	p := transverseMercator{meridian: float64(6*zone - 183), scale: 0.9996, falseEasting: 500_000}
	if south {
		p.falseNorthing = 10_000_000
	}
	return p.inverse
}

// transverseMercator is a projection whose origin lies on the equator.
type transverseMercator struct{ meridian, scale, falseEasting, falseNorthing float64 }

// inverse is Krüger's series in the third flattening, which is right to about a
// millimetre within 3,000 km of the meridian. Positions far beyond give NaN.
func (p transverseMercator) inverse(x, y float64) (lon, lat float64) {
	const (
		n      = flattening / (2 - flattening)
		radius = equatorRadius / (1 + n) * (1 + n*n/4 + n*n*n*n/64)
	)
	plane := complex((y-p.falseNorthing)/(p.scale*radius), (x-p.falseEasting)/(p.scale*radius))
	if math.Abs(real(plane)) > math.Pi/2 || math.Abs(imag(plane)) > 1 {
		return math.NaN(), math.NaN()
	}
	sphere := plane - (n/2-2*n*n/3+37*n*n*n/96)*cmplx.Sin(2*plane) -
		(n*n/48+n*n*n/15)*cmplx.Sin(4*plane) - 17*n*n*n/480*cmplx.Sin(6*plane)
	conformal := math.Asin(math.Sin(real(sphere)) / math.Cosh(imag(sphere)))
	lat = conformal + (2*n-2*n*n/3-2*n*n*n)*math.Sin(2*conformal) +
		(7*n*n/3-8*n*n*n/5)*math.Sin(4*conformal) + 56*n*n*n/15*math.Sin(6*conformal)
	return p.meridian + math.Atan2(math.Sinh(imag(sphere)), math.Cos(real(sphere)))/degree, lat / degree
}
