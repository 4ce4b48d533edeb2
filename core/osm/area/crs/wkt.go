package crs

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// node is a keyword of well-known text with what its brackets hold.
type node struct {
	keyword  string
	values   []string
	children []*node
}

const maxDefinition = 20_000 // bytes; real ones have one or two thousand

var (
	token     = regexp.MustCompile(`"[^"]*"|\w+\s*[\[(]|[\])]|[-+.\w]+`)
	notLetter = regexp.MustCompile(`[^a-z0-9]`)

	// These match names in EPSG's and Esri's spelling, once they are folded.
	modernDatum = regexp.MustCompile(`^d?(wgs(19)?84|worldgeodeticsystem1984|etrs(19)?89|europeanterrestrialreferencesystem1989|` +
		`rgf(19)?93|reseaugeodesiquefrancais1993|sweref99|nad(19)?83|northamerican(datum)?1983|sirgas2000|` +
		`sistemadereferenciageocentricoparalasamericas2000|magna|marcogeocentriconacional|gda(19)?94|gda2020|geocentricdatumofaustralia|` +
		`nzgd2000|newzealandgeodeticdatum2000|jgd20|japanesegeodeticdatum20|china2000|korea2000|geocentricdatumofkorea|` +
		`datumgeodesinasional1995|hartebeesthoek(19)?94|itrf|internationalterrestrialreferenceframe)`)
	webMercatorName = regexp.MustCompile(`pseudomercator|webmercator|googlemaps|popularvisualisation`)
)

// FromWKT returns the system that a .prj file or a GeoPackage defines.
func FromWKT(definition string) (System, error) {
	definition = definition[:min(len(definition), maxDefinition)]
	root := parse(definition)
	if root.keyword == "" {
		return FromName(definition)
	}
	if root.keyword == "COMPD_CS" && len(root.children) > 0 {
		root = root.children[0] // the other part is the height
	}
	if id := root.child("AUTHORITY", "ID"); strings.EqualFold(id.value(0), "EPSG") {
		if system, err := FromName(id.value(1)); err == nil {
			return system, nil
		}
	}
	if system := root.system(); system != nil {
		return system, nil
	}
	return nil, unsupported(root.value(0))
}

// parse returns the first node of the text, which is blank unless its brackets close.
func parse(text string) *node {
	path := []*node{{}}
	for _, word := range token.FindAllString(text, -1) {
		switch top := path[len(path)-1]; {
		case strings.HasSuffix(word, "[") || strings.HasSuffix(word, "("):
			child := &node{keyword: strings.ToUpper(strings.TrimSpace(word[:len(word)-1]))}
			top.children, path = append(top.children, child), append(path, child)
		case word != "]" && word != ")":
			top.values = append(top.values, strings.Trim(word, `"`))
		case len(path) <= 2:
			return top
		default:
			path = path[:len(path)-1]
		}
	}
	return &node{}
}

// system reads a definition that has no known code. It is nil if that is not supported.
func (n *node) system() System {
	if n.keyword == "GEOGCS" && n.isWGS84() {
		return Degrees
	}
	if n.keyword != "PROJCS" || !n.child("GEOGCS").isWGS84() || n.child("UNIT").number() != 1 {
		return nil
	}
	p := transverseMercator{n.parameter("centralmeridian"), n.parameter("scalefactor"), n.parameter("falseeasting"), n.parameter("falsenorthing")}
	switch projection := fold(n.child("PROJECTION").value(0)); {
	case projection == "mercatorauxiliarysphere" || webMercatorName.MatchString(fold(n.value(0))):
		if p.meridian == 0 && p.falseEasting == 0 && p.falseNorthing == 0 && n.parameter("standardparallel1") == 0 {
			return webMercator
		}
	case projection == "transversemercator" || projection == "gausskruger":
		if p.scale > 0 && n.parameter("latitudeoforigin") == 0 {
			return p.inverse
		}
	}
	return nil
}

func (n *node) isWGS84() bool {
	return modernDatum.MatchString(fold(n.child("DATUM").value(0))) &&
		n.child("PRIMEM").number() == 0 && math.Abs(n.child("UNIT").number()-degree) < 1e-9
}

// child returns a blank node if there is none with one of the keywords.
func (n *node) child(keywords ...string) *node {
	for _, child := range n.children {
		if slices.Contains(keywords, child.keyword) {
			return child
		}
	}
	return &node{}
}

func (n *node) parameter(name string) float64 {
	for _, child := range n.children {
		if child.keyword == "PARAMETER" && fold(child.value(0)) == name {
			return child.number()
		}
	}
	return 0
}

func (n *node) value(index int) string {
	if index >= len(n.values) {
		return ""
	}
	return n.values[index]
}

// number returns the value that follows a node's name. It is NaN, which equals nothing, if that is no number.
func (n *node) number() float64 {
	number, err := strconv.ParseFloat(n.value(1), 64)
	if err != nil {
		return math.NaN()
	}
	return number
}

func fold(name string) string { return notLetter.ReplaceAllString(strings.ToLower(name), "") }
